# The default recipe, sized for a laptop.
model:
  size: n
  strides: [4, 8, 16]
data:
  image_size: 224
  batch_size: 8
  augment:
    scale: [0.75, 1.3] # a short run has no steps to spare for sizes that the data does not have
trainer:
  max_time: "00:00:15:00"
