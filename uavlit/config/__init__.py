"""The schema of a recipe, its loader, and the model card."""
