# Needs no data and no account. It renders two differing domains and trains on their mixture.
# One of them only stands in for real data: it is rendered too.
extends: cpu.yaml
render:
  real: {extends: conf/sim/demo_real.yaml}
  synthetic: {extends: conf/sim/demo_synthetic.yaml}
data:
  image_size: 160
  batch_size: 16
  augment: {scale: [0.5, 1.5]}
trainer:
  max_time: "00:00:02:30"
