# AF-YOLO, Table 5: transfer learning together with adaptive fusion, on the smallest real subset.
base: conf/paper/af_yolo.yaml
metric: ap50_11pt
set:
  data.real.fraction: 0.3
  model.fusion.init: null # fine-tuning keeps the weights that pre-training left
seeds: [0, 1, 2]
pretrain: {}
trials:
  - {pretrain.model.fusion.learn: false, model.fusion.learn: false}
  - {pretrain: null, model.fusion.learn: true}
  # The paper does not say whether its pre-training learned the fusion too.
  - {pretrain.model.fusion.learn: false, model.fusion.learn: true}
  - {pretrain.model.fusion.learn: true, model.fusion.learn: true}
baseline: {pretrain: null, model.fusion.learn: false}
