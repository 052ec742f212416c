# The demo's synthetic data: other places in sunshine, through a clean camera.
scenario: drones
seed: 2
frames: 160
width: 320
height: 256
scenes: {pool: 1, seaside_temple: 1, desert: 1, palace: 1}
weather: {clear: 1}
drones: {targets: [14, 26], distractors: [1, 4], size_px: [16, 36]}
sensor: {blur_px: [0, 0.4], noise: [0, 1], jpeg_quality: [88, 95]}
