"""Synthetic data: a scenario says what to capture, a backend renders it, one writer stores it."""
