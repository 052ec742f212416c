# Archangel, Figures 7 to 11: how much synthetic data to put beside the real.
# It takes YOLOv5's release files from the current folder. To train from scratch instead, pass
# --model.init_from null --model.transfer full.
base: conf/paper/archangel.yaml
seeds: [0, 1, 2]
trials:
  - data.synthetic_ratio: 1 # synthetic only
  - grid:
      data.real.fraction: &subsets [0.054, 0.135, 0.27, 0.541, 1.0] # 2, 5, 10, 20 and 37 in 37
      data.synthetic_ratio: [0, null, 0.25, 0.5, 0.75] # real only, merged, and set shares
  - data.synthetic_ratio: null
    data.synthetic.count: match_real # balanced
    grid: {data.real.fraction: *subsets}
grid:
  model:
    - {size: n, init_from: yolov5n6.pt}
    - {size: s, init_from: yolov5s6.pt}
    - {size: m, init_from: yolov5m6.pt}
baseline: {data.synthetic_ratio: 0}
