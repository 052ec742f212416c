# AF-YOLO, Table 4: fixed fusion weights against learned ones, on the smallest real subset.
base: conf/paper/af_yolo.yaml
metric: ap50_11pt
set: {data.real.fraction: 0.3, data.synthetic_ratio: 0}
seeds: [0, 1, 2]
trials:
  - model.fusion.learn: false
    grid: {model.fusion.init: [0.0, 0.25, 0.5, 0.75, 1.0]}
  - model.fusion.learn: true
    grid: {model.fusion.init: [0.0, 0.5, 1.0]}
baseline: {model.fusion.learn: false, model.fusion.init: 1.0}
