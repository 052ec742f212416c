"""Options round the ordinary training step, for NVIDIA GPUs: graph capture, fused kernels and overlapped copies."""
