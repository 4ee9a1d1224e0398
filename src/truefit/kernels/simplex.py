"""The nearest point whose entries are shares: not negative, and summing to one."""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel, part


@part
def onto_simplex(point: Array) -> None:
    """Raise a level until what stands above it sums to one (Michelot, 1986)."""
    level, before = point[0] - 1, -1
    for value in point:
        level = max(level, value - 1)
    for _ in range(len(point)):
        total, count = -1.0, 0
        for value in point:
            total += value if value > level else 0.0
            count += value > level
        if count == before:
            break
        level, before = total / count, count
    for k in range(len(point)):
        point[k] = max(point[k] - level, 0.0)


@kernel
def columns_onto_simplex(points: Array) -> None:
    point = np.empty(len(points))
    for column in range(points.shape[1]):
        for k in range(len(point)):
            point[k] = points[k, column]
        onto_simplex(point)
        for k in range(len(point)):
            points[k, column] = point[k]
