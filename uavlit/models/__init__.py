"""The detector: blocks, backbones, the fusion neck, heads and losses."""
