# People seen from a drone, made to transfer to real images. Add --backgrounds PATH to match your own frames.
scenario: people
frames: 480
background_share: 0.4
