"""Labelled frames: reading, selecting, mixing and sampling them."""
