"""Coordinate descent on a quadratic model whose Hessian is never formed."""

from typing import NamedTuple

from truefit.arrays import Array
from truefit.kernels.coordinates import Terms, proximal
from truefit.kernels.jit import bare_kernel, kernel
from truefit.kernels.layouts import Rows, entry, span


class Model(NamedTuple):
    """The Hessian is X'(diag(diagonal) − coupling·coupling')X − ties·ties'.

    A coordinate is one of the `outputs` and one of the `columns`. `slope` is its gradient at the
    start, and `bend` its second derivative. With one output, `coupling` is empty.
    """

    outputs: Array
    columns: Array
    slope: Array
    bend: Array
    ties: Array
    diagonal: Array
    coupling: Array


@bare_kernel
def measure(transposed: Rows, model: Model, own: Array) -> None:
    """Add up each coordinate's `bend`, and as its `ties` the Hessian's entries for intercepts."""
    for at in range(len(model.bend)):
        output, column, ties = model.outputs[at], model.columns[at], model.ties[at]
        bends, total, squares = own[output], 0.0, 0.0
        start, stop = span(transposed, column)
        for stored in range(start, stop):
            row, value = entry(transposed, column, stored)
            total += value * bends[row]
            squares += value * value * bends[row]
        model.bend[at] += squares
        for k in range(len(ties)):
            tie = total if k == output else 0.0
            if k != output and len(model.coupling):
                left, right = model.coupling[output], model.coupling[k]
                for stored in range(start, stop):
                    row, value = entry(transposed, column, stored)
                    tie -= value * left[row] * right[row]
            ties[k] = tie


@kernel
def sweeps(
    transposed: Rows,
    model: Model,
    terms: Terms,
    order: Array,
    coef: Array,
    pushed: Array,
    guess: Array,
    history: Array,
) -> bool:
    """Move to `guess`, if there is one and it is better, then fill `history` sweep by sweep.

    Returns as soon as all coordinates are near enough. `pushed` holds, one after the other: the
    diagonal times the change in each output's scores; if they are coupled, the coupling times that
    change, summed over the outputs; and the ties times the change in `coef`.
    """
    if len(guess):
        before = coef.copy(), pushed.copy()
        if _sweep(transposed, model, terms, order, coef, pushed, guess, True)[1] > 0:
            _copy(before[0], coef)
            _copy(before[1], pushed)
    everyone = True
    for turn in range(len(history)):
        settled = _sweep(transposed, model, terms, order, coef, pushed, guess[:0], everyone)[0]
        if settled and everyone:
            return True
        everyone = settled or turn == 0
        _copy(coef, history[turn])
    return False


@bare_kernel
def _copy(values: Array, out: Array) -> None:
    for at in range(len(values)):  # a slice assignment takes seconds to compile
        out[at] = values[at]


@bare_kernel
def _sweep(
    transposed: Rows,
    model: Model,
    terms: Terms,
    order: Array,
    coef: Array,
    pushed: Array,
    goals: Array,
    zeros_too: bool,
) -> tuple[bool, float]:
    """Move each coordinate to its goal or, with none, to its best value.

    Returns whether all were near enough to that value, and the change in the objective.
    """
    outputs, rows = model.diagonal.shape
    coupled = len(model.coupling) > 0
    shared, tied = pushed[outputs * rows :], pushed[len(pushed) - model.ties.shape[1] :]
    settled, rise = True, 0.0
    for at in order:
        now = coef[at]
        if goals[at] == now if len(goals) else not zeros_too and now == 0 and terms.l1[at] > 0:
            continue
        output, column, ties = model.outputs[at], model.columns[at], model.ties[at]
        own, diagonal = pushed[output * rows :], model.diagonal[output]
        coupling = model.coupling[output] if coupled else diagonal
        start, stop = span(transposed, column)
        slope = model.slope[at]
        for stored in range(start, stop):
            row, value = entry(transposed, column, stored)
            slope += value * (own[row] - coupling[row] * shared[row] if coupled else own[row])
        for k in range(len(ties)):
            slope -= ties[k] * tied[k]
        best, far = proximal(terms, at, now, slope, model.bend[at])
        best = goals[at] if len(goals) else best
        change = best - now
        if change == 0:
            continue
        coef[at] = best
        settled &= not far
        rise += change * (slope + 0.5 * (change * model.bend[at] + terms.l2[at] * (best + now)))
        rise += terms.l1[at] * (abs(best) - abs(now))
        for stored in range(start, stop):
            row, value = entry(transposed, column, stored)
            own[row] += change * value * diagonal[row]
            if coupled:
                shared[row] += change * value * coupling[row]
        for k in range(len(ties)):
            tied[k] += change * ties[k]
    return settled, rise
