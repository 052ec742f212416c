# AF-YOLO, Table 3 and Figure 8: pre-train on synthetic data, then fine-tune the neck and head (TL1) or all (TL2).
base: conf/paper/yolov5.yaml
metric: ap50_11pt
seeds: [0, 1, 2]
pretrain:
  grid: {data.synthetic.fraction: [0.3, 0.7, 1.0]}
grid:
  model.transfer: [frozen_backbone, full]
  data.real.fraction: [0.3, 0.7, 1.0]
baseline: {pretrain: null}
