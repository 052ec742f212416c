# Rebuilds the weights that ship in the package, from rendered frames alone. docs/model_card.md has the commands.
extends: cpu.yaml
render:
  synthetic:
    - scenario: people
      seed: 101
      margin_px: 0.5
      frames: 2560
      people: {size_px: [7.5, 42], targets: [35, 100], distractors: [6, 30], vehicles: [0, 4]}
      sensor: &colour
        blur_px: [0, 0.85]
        motion_px: [0, 1.7]
        sharpen: [0, 1.2]
        gain: [0.6, 1.15]
        gamma: [0.7, 1.25]
        colour_cast: 0.04
        noise: [0, 3]
        jpeg_quality: [55, 95]
    - scenario: people
      seed: 102
      margin_px: 1.8
      frames: 1280
      people: {size_px: [6, 30], targets: [20, 70], vehicles: [0, 4], pitch_deg: [25, 90], riders: 0.08}
      sensor: &thermal
        thermal: true
        black_hot: 0.1
        blur_px: [0, 0.8]
        motion_px: [0, 2]
        sharpen: [0, 1.5]
        noise: [0, 4]
        jpeg_quality: [55, 95]
    - scenario: drones
      seed: 103
      margin_px: 1.5
      frames: 640
      drones: {size_px: [5, 48]}
      sensor: {<<: *colour, jpeg_quality: [35, 90]}
    - scenario: drones
      seed: 104
      margin_px: 1.8
      frames: 160
      drones: {size_px: [5, 40]}
      sensor: *thermal
model:
  init_from: null
  fusion: {learn: false} # so that a recipe's usual `fusion.init: 1.0` leaves these weights as they are
data:
  val: none
  zoom: 1 # the scales below stand in for it, and the frames then fit in memory
  batch_size: 16
  augment:
    scale: [0.9, 2.1]
    mosaic: 0.7
optimizer:
  lr: 0.005
  momentum: 0.9
  weight_decay: 0.06
  warmup_fraction: 0.01
trainer:
  max_steps: 24000
