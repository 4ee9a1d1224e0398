"""Coordinate descent on a quadratic model of the loss, with an L1 term and bounds."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel
from truefit.kernels.layouts import Rows, entry, span


class Terms(NamedTuple):
    """Each coordinate's penalty, and the error in its optimality condition that is allowed."""

    l1: Array
    l2: Array
    lower: Array
    upper: Array
    allowed: Array


@kernel
def proximal(terms: Terms, at: int, coef: float, slope: float, bend: float) -> tuple[float, bool]:
    """The best value of one coordinate, and whether it was further from that than allowed."""
    stiffness = bend + terms.l2[at]
    if not stiffness > 0:
        return coef, False
    pull = bend * coef - slope
    best = np.copysign(max(abs(pull) - terms.l1[at], 0.0), pull) / stiffness + 0.0
    best = min(max(best, terms.lower[at]), terms.upper[at])
    return best, abs(best - coef) * stiffness > terms.allowed[at] + 4e-16 * abs(pull)


@kernel
def add_scaled(out: Array, factor: float, values: Array) -> None:
    for at in range(len(out)):
        out[at] += factor * values[at]


@kernel
def gram_sweeps(gram: Array, terms: Terms, coef: Array, slope: Array, budget: float) -> bool:
    """Sweep until all are near enough, or `budget` updates are spent. `slope` follows `coef`."""
    while budget > 0:
        unsettled = False
        for at in range(len(coef)):
            best, far = proximal(terms, at, coef[at], slope[at], gram[at, at])
            if best != coef[at]:
                add_scaled(slope, best - coef[at], gram[at])
                coef[at] = best
                unsettled |= far
                budget -= 1
        if not unsettled:
            return True
    return False


class ColumnModel(NamedTuple):
    """The model's Hessian is X'(diag(diagonal) − coupling·coupling')X, and is never formed.

    A coordinate is one of the `outputs` and one of the `columns`. `slope` is its gradient at the
    start, and `bend` its second derivative. With one output, `coupling` is empty.
    """

    outputs: Array
    columns: Array
    slope: Array
    bend: Array
    diagonal: Array
    coupling: Array


@kernel
def column_sweep(
    transposed: Rows, model: ColumnModel, terms: Terms, order: Array, coef: Array, pushed: Array
) -> bool:
    """One sweep; returns whether all were near enough.

    `pushed` holds the diagonal times the change in each output's scores, and in its last row the
    coupling times that change, summed over the outputs.
    """
    coupled = len(model.coupling) > 0
    shared = pushed[-1]
    settled = True
    for at in order:
        output, column = model.outputs[at], model.columns[at]
        own, diagonal = pushed[output], model.diagonal[output]
        coupling = model.coupling[output] if coupled else diagonal
        start, stop = span(transposed, column)
        slope = model.slope[at]
        for stored in range(start, stop):
            row, value = entry(transposed, column, stored)
            slope += value * (own[row] - coupling[row] * shared[row] if coupled else own[row])
        best, far = proximal(terms, at, coef[at], slope, model.bend[at])
        change = best - coef[at]
        if change == 0:
            continue
        coef[at] = best
        settled &= not far
        for stored in range(start, stop):
            row, value = entry(transposed, column, stored)
            own[row] += change * value * diagonal[row]
            if coupled:
                shared[row] += change * value * coupling[row]
    return settled
