# The papers' claims about fusion, transfer and balance, each against plain YOLOv5 on the real frames alone.
base: short.yaml
metric: ap50_11pt
seeds: [0, 1, 2]
pretrain: {}
trials:
  - {pretrain: null, model.fusion.init: 0.0}
  - {pretrain: null, model.fusion.learn: true}
  - grid: {model.transfer: [frozen_backbone, full]}
  - {pretrain: null, data.synthetic_ratio: null} # Archangel's merged set
  - {pretrain: null, data.synthetic_ratio: null, data.synthetic.count: match_real} # and its balanced one
baseline: {pretrain: null, model.fusion.init: 1.0, model.fusion.learn: false, data.synthetic_ratio: 0}
