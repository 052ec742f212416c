"""Plots, pictures and the HTML report."""
