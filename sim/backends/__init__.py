"""Renderers: each turns a `Shot` into a `Capture`."""
