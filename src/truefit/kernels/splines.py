"""Sums over the linear spline bases of one column, which are never built."""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel


@bare_kernel
def spline_sums(
    x: Array, knots: Array, pieces: Array, slope: Array, curvature: Array, out: Array
) -> None:
    """For a `Spline` with each number of `pieces`, add a row of `out` for each feature: its
    products with the columns of `slope`, and last that of its square with `curvature`."""
    gaps, outputs = len(knots) - 1, slope.shape[1]
    for row in range(len(x)):
        gap, left = np.uint64(0), np.uint64(gaps)
        while left > 1:  # by arithmetic, as a branch would be a guess
            half = left >> np.uint64(1)
            gap += half * np.uint64(knots[gap + half] <= x[row])
            left -= half
        within = (x[row] - knots[gap]) / (knots[gap + np.uint64(1)] - knots[gap])
        rank, first = (gap + min(max(within, 0.0), 1.0)) / gaps, 0
        for basis in range(len(pieces)):
            place = rank * pieces[basis]
            piece = min(int(place), pieces[basis] - 1)
            along, low, high = place - piece, np.uint64(first + piece), np.uint64(first + piece + 1)
            for k in range(outputs):
                out[low, k] += (1 - along) * slope[row, k]
                out[high, k] += along * slope[row, k]
            out[low, outputs] += (1 - along) * (1 - along) * curvature[row]
            out[high, outputs] += along * along * curvature[row]
            first += pieces[basis] + 1
