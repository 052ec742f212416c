# The best recipe we know, for a GPU.
model:
  size: s
  strides: [4, 8, 16]
data:
  image_size: 320
  batch_size: 32
trainer:
  max_steps: 10000
