# The demo's stand-in for real data. It too is rendered: countryside under cloud, through a poor camera.
scenario: drones
seed: 1
frames: 120
val_fraction: 0.4
width: 320
height: 256
scenes: {grass: 2, mountain_lake: 1}
weather: {cloudy: 2, overcast: 1}
drones: {targets: [10, 20], distractors: [1, 4], size_px: [16, 36]}
sensor: {blur_px: [0.4, 0.8], noise: [2, 5], colour_cast: 0.06, jpeg_quality: [55, 75]}
