"""Choosing the penalty: grids, folds, scores and the cross-validation that joins them."""
