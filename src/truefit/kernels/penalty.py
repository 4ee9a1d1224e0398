"""How far coefficients are from the optimum that a penalty and a pull on them would give."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, part


class Columns(NamedTuple):
    """Each column's penalty. A term that no column has is empty."""

    l1: Array
    l2: Array
    lower: Array
    upper: Array


Term = tuple[float, float, float, float]


@part
def _term(columns: Columns, at: int) -> Term:
    l1 = columns.l1[at] if len(columns.l1) else 0.0
    if len(columns.lower):
        return l1, columns.l2[at], columns.lower[at], columns.upper[at]
    return l1, columns.l2[at], -np.inf, np.inf


@part
def _excess(term: Term, coef: float, pull: float) -> float:
    l1, l2, lower, upper = term
    beyond = pull - l2 * coef
    least = -np.inf if coef <= lower else l1 if coef > 0 else -l1
    most = np.inf if coef >= upper else -l1 if coef < 0 else l1
    return beyond - min(max(beyond, least), most)


@part
def _unlimited(term: Term, pull: float) -> bool:
    """Whether nothing but the L1 term resists this pull."""
    return term[1] == 0 and np.isinf(term[3] if pull > 0 else term[2])


@bare_kernel
def excess(columns: Columns, coef: Array, pull: Array, out: Array) -> None:
    for k in range(len(coef)):
        for at in range(coef.shape[1]):
            out[k, at] = _excess(_term(columns, at), coef[k, at], pull[k, at])


@bare_kernel
def slack(
    columns: Columns, coef: Array, pull: Array, rounding: Array, together: bool, out: Array
) -> None:
    """Fill `out` with each output's scale and its slack. One row of `rounding` may serve all."""
    least = 1.0
    for k in range(len(coef)):
        noise, scale = rounding[min(k, len(rounding) - 1)], 1.0
        for at in range(coef.shape[1]):
            term, force = _term(columns, at), pull[k, at]
            if _unlimited(term, force) and abs(force) * scale > term[0]:  # noqa: SIM102
                if abs(_excess(term, coef[k, at], force)) > noise[at]:
                    scale = term[0] / abs(force)
        out[0, k], least = scale, min(least, scale)
    for k in range(len(coef)):
        noise, total = rounding[min(k, len(rounding) - 1)], 0.0
        scale = out[0, k] = least if together else out[0, k]
        for at in range(coef.shape[1]):
            total += _slack(_term(columns, at), coef[k, at], pull[k, at], noise[at], scale)
        out[1, k] = total


@part
def _slack(term: Term, coef: float, pull: float, noise: float, scale: float) -> float:
    l1, l2, lower, upper = term
    over = _excess(term, coef, pull)
    if scale == 1 and l1 == 0 and l2 > 0 and lower == -np.inf and upper == np.inf:
        beyond = abs(over) - noise
        return 0.0 if beyond < 0 else 0.5 * beyond * beyond / l2  # in which nothing cancels
    if abs(over) <= noise:
        if scale == 1:
            return 0.0
        pull -= over
    pull *= scale
    # The conjugate is attained at the proximal point of a step of infinite length.
    shrunk = 0.0 if _unlimited(term, pull) else max(abs(pull) - l1, 0.0)
    best = min(max(np.copysign(shrunk, pull) / l2 if shrunk else 0.0, lower), upper)
    return l1 * (abs(coef) - abs(best)) + (coef - best) * (0.5 * l2 * (coef + best) - pull)
