# For a laptop. docs/benchmarks.md has the ablations behind it.
model:
  size: n
  backbone: plain
  strides: [8, 16, 32]
data:
  image_size: 224
  batch_size: 8
  augment:
    scale: [0.6, 1.45]
    photometric:
      - class_path: albumentations.ColorJitter
        init_args: {brightness: 0.4, contrast: 0.3, saturation: 0.7, hue: 0.1, p: 1.0}
optimizer:
  momentum: 0.85
  weight_decay: 0.1
trainer:
  max_time: "00:00:15:00"
