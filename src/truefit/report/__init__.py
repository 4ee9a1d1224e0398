"""Ways to look at a fitted model."""
