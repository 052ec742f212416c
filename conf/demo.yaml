# Needs no data and no account. It renders two differing domains and trains on their mixture.
# One of them only stands in for real data: it is rendered too.
extends: cpu.yaml
render:
  real: {extends: conf/sim/demo_real.yaml}
  synthetic: {extends: conf/sim/demo_synthetic.yaml}
trainer:
  max_time: "00:00:01:30"
