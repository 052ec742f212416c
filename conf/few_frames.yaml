# From one small real set, given with --data.real.path: renders data to match it, pre-trains on the mixture, then
# fine-tunes mostly on the real frames. docs/simulation.md has its gains.
render:
  synthetic: {extends: conf/sim/match.yaml, backgrounds: real}
pretrain:
  data: {synthetic_ratio: 0.6}
  model: {fusion: {init: 1.0}}
  optimizer: {lr: 0.004}
  trainer: {max_steps: 2240}
model:
  size: n
  strides: [4, 8, 16]
  fusion: {init: null}
data:
  image_size: 160
  batch_size: 32
  zoom: 1
  synthetic_ratio: 0.25
optimizer:
  lr: 0.001
trainer:
  max_steps: 560
