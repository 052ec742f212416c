"""A headless ray tracer, on NVIDIA Warp's CPU build."""
