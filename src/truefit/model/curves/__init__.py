"""The search for curves and interactions worth adding to a linear model."""
