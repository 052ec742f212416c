# The papers' YOLOv5, cut down to a few seconds on a GPU: size n, 1,000 steps, a tenth of the real frames.
extends: conf/paper/yolov5.yaml
model: {size: n}
data:
  real: {fraction: 0.1}
optimizer: {accumulate_to: null}
trainer: {max_steps: 1000, limit_val_batches: 0}
