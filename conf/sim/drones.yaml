# Drones seen from the ground, made to transfer to real images. Add --backgrounds PATH to match your own frames.
scenario: drones
background_share: 0.5
