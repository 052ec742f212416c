# The default recipe, sized for a laptop.
model:
  size: n
  strides: [4, 8, 16]
data:
  image_size: 160
  batch_size: 16
trainer:
  max_time: "00:00:15:00"
