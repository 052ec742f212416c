# Archangel's fine-tuning: YOLOv5n6 from COCO weights at 1280 px, 20 epochs, freeze=10.
# Give the weights with --model.init_from yolov5n6.pt; for s6 or m6, also --model.size.
extends: yolov5.yaml
model:
  size: n
  strides: [8, 16, 32, 64]
  transfer: frozen_backbone
  # What freeze=10 really does: in a P6 model the last C3 and the pooling still learn, and all statistics drift.
  frozen_layers: 10
  frozen_statistics: false
data:
  image_size: 1280
optimizer:
  warmup_steps: 1000 # v6.1, which the paper cites
eval:
  conf: 0.05
  reference_size: null
  max_size: null
trainer:
  max_epochs: 20
