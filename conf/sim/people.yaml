# People seen from a drone, made to transfer to real images. Add --backgrounds PATH to match your own frames.
scenario: people
background_share: 0.5
