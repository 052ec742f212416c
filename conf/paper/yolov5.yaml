# Plain YOLOv5s v6.1 as AF-YOLO trains its baseline: 640 px, 200 epochs, batch 16, low augmentation.
model:
  size: s
  strides: [8, 16, 32]
  head: anchor
  fit_anchors: true
  init_from: null
  fusion: {init: 1.0, learn: false}
data:
  sampling: resize
  image_size: 640
  batch_size: 16
  synthetic_ratio: null
  augment:
    photometric:
      - class_path: albumentations.ColorJitter
        init_args: {brightness: 0.4, contrast: 0.0, saturation: 0.7, hue: 0.015, p: 1.0}
optimizer:
  name: sgd
  lr: 0.01
  momentum: 0.937
  weight_decay: 0.0005
  clip_norm: null
  accumulate_to: 64
  warmup_fraction: 0
  warmup_epochs: 3
  warmup_steps: 100 # as in v7.0. With v6.1's 1000, a small set never leaves the warm-up
  warmup_bias_lr: 0.1
  warmup_momentum: 0.8
  average: yolov5
eval:
  reference_size: 640
  max_size: 32 # the paper scores small targets only; its AP is ap50_11pt
trainer:
  max_epochs: 200
