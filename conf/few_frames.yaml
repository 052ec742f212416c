# From one small real set, given with --data.real.path: renders targets into its training frames, pre-trains on
# those, then fine-tunes.
extends: cpu.yaml
render:
  synthetic: {extends: conf/sim/match.yaml, backgrounds: real}
pretrain:
  trainer: {max_steps: 1000}
model:
  fusion: {init: null}
data:
  synthetic_ratio: 0
trainer:
  max_steps: 1000
