"""The hard margin: the soft margin's solution, once C is so large that no row pays for an error.

If the classes overlap that never happens. The dual solution then exhibits a point in each class's
convex hull, and the two points come as close together as rounding allows.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from truefit.errors import InputError

Result = TypeVar("Result")

NARROWEST = 1e-5  # margin, relative to the spread of the data


class Margins(NamedTuple):
    capped: bool  # whether any dual variable has reached its limit
    dual_sum: float
    norm_squared: float  # of the coefficients


def hard_margin(solve: Callable[[float], tuple[Result, Margins]], spread_squared: float) -> Result:
    """`solve` fits the soft margin for a given C."""
    C = 100 / spread_squared
    while True:
        result, (capped, dual_sum, norm_squared) = solve(C)
        if not capped:
            return result
        if norm_squared / dual_sum**2 <= NARROWEST**2 * spread_squared or C * spread_squared > 1e14:
            raise InputError(
                "C=inf asks for a hard margin, but the classes cannot be separated: they overlap, "
                "or all but touch. Use a finite C."
            )
        C *= 100
