"""Heads: from feature maps to a box and class scores for each cell."""
