# The demo's stand-in for real data. It too is rendered: countryside under cloud, through a poor camera.
scenario: drones
seed: 1
frames: 120
val_fraction: 0.4
width: 320
height: 256
scenes: {grass: 3, desert: 1}
weather: {cloudy: 1, overcast: 1, dust: 1}
drones: {targets: [10, 20], distractors: [0, 3], structures: [0, 0], size_px: [18, 38]}
sensor: {blur_px: [0.4, 0.8], noise: [2, 5], colour_cast: 0.06, jpeg_quality: [55, 75]}
