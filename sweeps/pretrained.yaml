# Archangel, Figure 5: the COCO detectors as they are. These trials only evaluate.
# It takes YOLOv5's release files from the current folder.
base: conf/paper/archangel.yaml
set: {trainer.max_steps: 0, data.synthetic_ratio: 0}
grid:
  model:
    - {size: n, init_from: yolov5n6.pt}
    - {size: s, init_from: yolov5s6.pt}
    - {size: m, init_from: yolov5m6.pt}
