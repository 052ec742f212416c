# The demo's synthetic data: other places in sunshine, through a clean camera.
scenario: drones
seed: 2
frames: 160
width: 320
height: 256
scenes: {pool: 1, seaside_temple: 1, mountain_lake: 1}
weather: {clear: 1}
drones: {targets: [14, 26], distractors: [0, 3], structures: [0, 0], size_px: [18, 38]}
sensor: {blur_px: [0, 0.4], noise: [0, 1], jpeg_quality: [88, 95]}
