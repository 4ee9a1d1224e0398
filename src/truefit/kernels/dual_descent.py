"""One sweep of coordinate ascent over the dual variables, one to a row."""

from typing import NamedTuple

from truefit.arrays import Array
from truefit.kernels.jit import kernel
from truefit.kernels.layouts import Rows, entry, span
from truefit.kernels.rules import dual_step


class DualState(NamedTuple):
    """`coef` = −`ease` · X'S `dual`, with the intercept last. `reach` is each row's x·ease·x."""

    dual: Array
    coef: Array
    ease: Array
    reach: Array


@kernel
def row_norms(rows: Rows, ease: Array, uniform: bool, out: Array) -> None:
    for row in range(len(out)):
        start, stop = span(rows, row)
        total = 0.0
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            total += value * value * (ease[0] if uniform else ease[column])
        out[row] = total


@kernel
def sweep(
    rows: Rows, rule: int, y: Array, weights: Array, order: Array, uniform: bool, state: DualState
) -> tuple[float, float]:
    """Returns about the objective and the gap, summed as the rows went by."""
    dual, coef, ease, reach = state
    objective = gap = 0.0
    for row in order:
        start, stop = span(rows, row)
        score = coef[-1]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            score += value * coef[column]
        weight = weights[row]
        moved, row_loss, slack = dual_step(rule, score, y[row], dual[row], weight * reach[row])
        objective += weight * (row_loss - 0.5 * moved * score)  # the penalty is −½ Σ u·z
        gap += weight * slack
        push = weight * (dual[row] - moved)
        if push == 0:
            continue
        dual[row] = moved
        coef[-1] += push * ease[-1]
        if uniform:
            push *= ease[0]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            coef[column] += push * value if uniform else push * value * ease[column]
    return objective, gap
