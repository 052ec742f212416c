"""Necks: they mix the maps of the strides."""
