"""Losses, with the assignment of boxes to cells."""
