# AF-YOLO, Table 2: plain YOLOv5 trained on subsets of the real or of the synthetic data, always scored on real frames.
base: conf/paper/yolov5.yaml
metric: ap50_11pt
seeds: [0, 1, 2]
trials:
  - data.synthetic_ratio: 0
    grid: {data.real.fraction: [0.3, 0.7, 1.0]}
  - data.synthetic_ratio: 1
    grid: {data.synthetic.fraction: [0.3, 0.7, 1.0]}
baseline: {data.synthetic_ratio: 0, data.real.fraction: 1.0}
