"""The vector work of conjugate gradients, in one reading of each vector."""

from typing import NamedTuple

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel


class Search(NamedTuple):
    """All are K × p. The preconditioner centres the columns on `means`, with the intercept last,
    and multiplies by `inverse`. `smoothed` is its result for the residual."""

    change: Array
    residual: Array
    direction: Array
    smoothed: Array
    means: Array
    inverse: Array


@bare_kernel
def advance(search: Search, pushed: Array, size: float) -> float:
    """Go to the lowest point along the direction, whose product with the Hessian is `pushed`.

    Returns the fall, or zero if the direction has no curvature.
    """
    bend = 0.0
    for k in range(len(pushed)):
        for j in range(pushed.shape[1]):
            bend += search.direction[k, j] * pushed[k, j]
    if not bend > 0:
        return 0.0
    length = size / bend
    for k in range(len(pushed)):
        for j in range(pushed.shape[1]):
            search.change[k, j] += length * search.direction[k, j]
            search.residual[k, j] += length * pushed[k, j]
    return 0.5 * length * size


@bare_kernel
def turn(search: Search, before: float, ease: Array, gauge: bool) -> tuple[float, float]:
    """Set the next direction. With `gauge`, it does not move all the outputs together.

    Returns the residual's squared size under the preconditioner, of which `before` was the last,
    and under `ease`.
    """
    _, residual, direction, smoothed, means, inverse = search
    outputs, width = residual.shape
    for k in range(outputs):
        level, tied = residual[k, width - 1], 0.0
        for j in range(width):
            smoothed[k, j] = (residual[k, j] - means[k, j] * level) * inverse[k, j]
            tied += means[k, j] * smoothed[k, j]
        smoothed[k, width - 1] -= tied
    if gauge:
        for j in range(width):
            total = 0.0
            for k in range(outputs):
                total += smoothed[k, j]
            for k in range(outputs):
                smoothed[k, j] -= total / outputs
    size = eased = 0.0
    for k in range(outputs):
        for j in range(width):
            size += residual[k, j] * smoothed[k, j]
            eased += residual[k, j] * residual[k, j] * ease[j]
    for k in range(outputs):
        for j in range(width):
            direction[k, j] = size / before * direction[k, j] - smoothed[k, j]
    return size, eased
