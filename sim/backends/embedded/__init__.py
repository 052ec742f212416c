"""A headless rasteriser, on NVIDIA Warp's CPU build."""
