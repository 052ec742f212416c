# Needs --backgrounds PATH. Those frames decide between people and drones and between colour and thermal,
# and give the class name and the size and looseness of the boxes.
scenario: match
frames: 480
background_share: 0.4
