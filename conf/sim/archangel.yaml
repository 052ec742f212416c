# Archangel-Synthetic (section III-B), as the 4,608-image subset that the paper fine-tunes on.
# For the full grid of 4,423,680, add:
#   --archangel.azimuth_step_deg 2 --archangel.every_sun true --archangel.characters [0,1,2,3,4,5,6,7]
scenario: archangel
width: 512
height: 512
fov_deg: 22.5
