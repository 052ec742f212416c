# SimUAV, from AF-YOLO (section 3.1.2): multirotors filmed from the ground.
scenario: simuav
classes: [drone] # as in the paper. Add bird to have the birds labelled too
frames: 29568
width: 1920
height: 1920
fov_deg: 60 # the paper does not give one
hours: [6.5, 17.5]
