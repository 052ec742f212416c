# Archangel's claim that prone people are missed unless the synthetic data has them. All frames are rendered.
base: short.yaml
set: {data.synthetic_ratio: 1, data.image_size: 512, eval.max_size: null}
seeds: [0, 1, 2]
grid:
  data.synthetic.exclude_poses: [[], [prone]]
baseline: {data.synthetic.exclude_poses: []}
