# The laptop recipe with a neck of one's own, whose module lies beside this file.
extends: conf/cpu.yaml
model:
  neck: {class_path: attention_neck.AttentionNeck, init_args: {width: 48}}
