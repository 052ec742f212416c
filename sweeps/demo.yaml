# Needs no data: it renders a stand-in for real frames, and a differing synthetic set.
base: conf/demo.yaml
set:
  model.init_from: null # the study is of what pre-training gives
  data.synthetic_ratio: 0
  data.image_size: 96
  trainer.max_steps: 120
  trainer.limit_val_batches: 0
seeds: [0, 1]
pretrain:
  set: {trainer.max_steps: 300}
grid:
  model.transfer: [frozen_backbone, full]
  model.fusion.init: [0.5, 1.0]
  data.real.fraction: [0.3, 1.0]
baseline: {pretrain: null}
