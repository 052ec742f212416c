# That neck against AF-YOLO's.
base: conf/cpu.yaml
seeds: [0, 1, 2]
grid:
  model.neck:
    - pan
    - {class_path: attention_neck.AttentionNeck, init_args: {width: 48}}
baseline: {model.neck: pan}
