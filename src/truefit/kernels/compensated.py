"""The least-squares gradient in twice the working precision.

A number is held as a rounded value and its rounding error, after Ogita, Rump and Oishi,
"Accurate sum and dot product" (2005).
"""

from typing import Any

from numba import float64
from numba.extending import intrinsic

from truefit.arrays import Array
from truefit.kernels.jit import strict_kernel


@intrinsic
def _fused(_context: Any, _a: Any, _b: Any, _c: Any) -> Any:
    """a·b + c, rounded once."""
    return float64(float64, float64, float64), lambda _c, builder, _s, args: builder.fma(*args)


@strict_kernel
def _add_product(high: float, low: float, a: float, b: float) -> tuple[float, float]:
    product = a * b
    total = high + product
    part = total - high
    lost = (high - (total - part)) + (product - part)
    return total, low + (lost + _fused(a, b, -product))  # type: ignore[call-arg]


@strict_kernel
def gradient(X: Array, y: Array, weights: Array, coef: Array, high: Array, low: Array) -> float:
    """Add X'S(X·coef − y) to `high + low`, and return the loss."""
    loss = 0.0
    for row in range(len(X)):
        residual, error = -y[row], 0.0
        for j in range(len(coef)):
            residual, error = _add_product(residual, error, X[row, j], coef[j])
        residual, error = _add_product(residual, 0.0, error, 1.0)
        loss += 0.5 * weights[row] * residual * residual
        residual, error = _add_product(0.0, weights[row] * error, weights[row], residual)
        for j in range(len(coef)):
            high[j], low[j] = _add_product(high[j], low[j] + error * X[row, j], residual, X[row, j])
    return loss
