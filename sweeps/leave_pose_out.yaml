# Archangel, Figure 12: balanced fine-tuning with one pose left out of the synthetic data.
# It takes YOLOv5's release files from the current folder. To train from scratch instead, pass
# --model.init_from null --model.transfer full.
base: conf/paper/archangel.yaml
set: {model.init_from: yolov5n6.pt, data.synthetic.count: match_real}
seeds: [0, 1, 2]
grid:
  data.synthetic.exclude_poses: [[], [stand], [squat], [prone]]
  data.real.fraction: [0.054, 0.135, 0.27, 0.541, 1.0] # 2, 5, 10, 20 and 37 in 37
baseline: {data.synthetic.exclude_poses: []}
