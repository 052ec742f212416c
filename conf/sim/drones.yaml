# Drones seen from the ground, made to transfer to real images. Add --backgrounds PATH to match your own frames.
scenario: drones
frames: 480
background_share: 0.4
