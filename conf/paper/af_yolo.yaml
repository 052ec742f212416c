# AF-YOLO: YOLOv5s with a learned weight on each top-down join.
extends: yolov5.yaml
model:
  fusion: {init: 1.0, learn: true}
