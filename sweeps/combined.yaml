# AF-YOLO, Table 5: transfer learning together with adaptive fusion, pre-trained with and without it.
base: conf/paper/af_yolo.yaml
metric: ap50_11pt
set: {model.fusion.init: null} # fine-tuning keeps the weights that pre-training left
seeds: [0, 1, 2]
pretrain: {}
trials:
  - {pretrain.model.fusion.learn: false, model.fusion.learn: false}
  - {pretrain.model.fusion.learn: false, model.fusion.learn: true}
  - {pretrain.model.fusion.learn: true, model.fusion.learn: true}
grid:
  data.real.fraction: [0.3, 0.7, 1.0]
baseline: {pretrain: null, model.fusion.learn: false}
