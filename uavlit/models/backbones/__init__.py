"""Backbones: from pixels to a feature map at each stride."""
