"""Compiled loops. This is the only package that imports Numba."""
