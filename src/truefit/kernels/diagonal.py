"""A symmetric matrix made ready for Cholesky's method."""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel


@kernel
def penalise(matrix: Array, l2: Array, shift: Array, intercept: bool, sizes: Array) -> bool:
    """Add `l2` to each output's diagonal, and give the norms of the unshifted columns.

    Returns whether the matrix is finite, as it is if its diagonal is.
    """
    width, total = len(l2), 0.0
    for first in range(0, len(matrix), width):
        last = first + width - 1
        ones = np.sqrt(matrix[last, last]) if intercept else 0.0
        for column in range(width):
            at = first + column
            sizes[at] = np.sqrt(matrix[at, at]) + abs(shift[column]) * ones
            total += matrix[at, at]
            matrix[at, at] += l2[column]
    return np.isfinite(total)


@kernel
def to_unit_diagonal(matrix: Array, live: Array, scale: Array, out: Array) -> None:
    """The rows and columns `live`, each divided by its scale."""
    inverse = np.empty(len(live))
    for at in range(len(live)):
        inverse[at] = 1 / scale[live[at]]
    for down in range(len(live)):
        row = matrix[live[down]]
        for across in range(down, len(live)):  # LAPACK reads one triangle
            out[down, across] = row[np.uint64(live[across])] * inverse[across] * inverse[down]
