# From one small real set, given with --data.real.path: renders frames that match it, and fine-tunes the shipped weights
# on both, so that they do not forget what the few frames do not show. About three minutes on a laptop.
extends: cpu.yaml
render:
  synthetic: {extends: conf/sim/match.yaml, backgrounds: real, frames: 120}
data:
  synthetic_ratio: auto
trainer:
  limit_val_batches: 0
