# Archangel, Figure 6: fine-tuning on more and more real data.
# It takes YOLOv5's release files from the current folder. To train from scratch instead, pass
# --model.init_from null --model.transfer full.
base: conf/paper/archangel.yaml
set: {data.synthetic_ratio: 0}
seeds: [0, 1, 2]
grid:
  model:
    - {size: n, init_from: yolov5n6.pt}
    - {size: s, init_from: yolov5s6.pt}
    - {size: m, init_from: yolov5m6.pt}
  data.real.fraction: [0.054, 0.135, 0.27, 0.541, 1.0] # 2, 5, 10, 20 and 37 in 37
baseline: {data.real.fraction: 1.0}
