"""From pixels to boxes, with a trained network."""
