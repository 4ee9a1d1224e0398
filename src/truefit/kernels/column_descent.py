"""Coordinate descent on a quadratic model whose Hessian is never formed."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.coordinates import Terms, add_scaled, proximal
from truefit.kernels.jit import bare_kernel, kernel
from truefit.kernels.layouts import Rows, entry, span

DEPTH = 5  # sweeps between extrapolations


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
def descend(
    transposed: Rows,
    model: Model,
    terms: Terms,
    order: Array,
    coef: Array,
    pushed: Array,
    guess: Array,
    rounds: int,
) -> tuple[bool, int]:
    """In each round: move to `guess` if it is better, sweep a few times, and guess again.

    Returns whether all coordinates are near enough, and how many visits were paid to them.
    `pushed` holds, one after the other: the diagonal times the change in each output's scores; if
    they are coupled, the coupling times that change, summed over the outputs; and the ties times
    the change in `coef`.
    """
    history, before, visits = np.empty((DEPTH + 1, len(coef))), np.empty(len(pushed)), 0
    for _ in range(rounds):
        _copy(coef, history[0])
        _copy(pushed, before)
        _, rise, paid = _sweep(transposed, model, terms, order, coef, pushed, guess, True)
        if rise > 0:
            _copy(history[0], coef)
            _copy(before, pushed)
        everyone, visits = True, visits + paid
        for turn in range(DEPTH + 1):
            settled, _, paid = _sweep(
                transposed, model, terms, order, coef, pushed, guess[:0], everyone
            )
            visits += paid
            if settled and everyone:
                return True, visits
            everyone = settled or turn == 0
            _copy(coef, history[turn])
        _extrapolate(history, terms, model.bend, np.empty((DEPTH, DEPTH + 1)), guess)
    return False, visits


@bare_kernel
def _extrapolate(history: Array, terms: Terms, bend: Array, system: Array, guess: Array) -> None:
    """The mix of these points whose moves most nearly cancel, with the last one's signs."""
    for one in range(DEPTH):
        for other in range(one + 1):
            product = 0.0
            for at in range(len(guess)):
                move = history[one + 1, at] - history[one, at]
                move *= history[other + 1, at] - history[other, at]
                product += move * (bend[at] + terms.l2[at])
            system[one, other] = system[other, one] = product
        system[one, one] += 1e-12 * system[0, 0] + 1e-150
        system[one, DEPTH] = 1
    for pivot in range(DEPTH):  # Gauss and Jordan's elimination
        for row in range(DEPTH):
            if row != pivot:
                add_scaled(system[row], -system[row, pivot] / system[pivot, pivot], system[pivot])
    total = 0.0
    for one in range(DEPTH):
        system[one, DEPTH] /= system[one, one]
        total += system[one, DEPTH]
    for at in range(len(guess)):
        last = mix = history[DEPTH, at]
        for one in range(DEPTH):
            mix += system[one, DEPTH] / total * (history[one + 1, at] - last)
        mix = 0.0 if mix * last <= 0 and terms.l1[at] > 0 else mix
        guess[at] = min(max(mix, terms.lower[at]), terms.upper[at]) if np.isfinite(mix) else last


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
) -> tuple[bool, float, int]:
    """Move each coordinate to its goal or, with none, to its best value.

    Returns whether all were near enough to that value, the change in the objective, and how many
    were visited.
    """
    outputs, rows = model.diagonal.shape
    coupled = len(model.coupling) > 0
    shared, tied = pushed[outputs * rows :], pushed[len(pushed) - model.ties.shape[1] :]
    settled, rise, visits = True, 0.0, 0
    for at in order:
        now = coef[at]
        if goals[at] == now if len(goals) else not zeros_too and now == 0 and terms.l1[at] > 0:
            continue
        visits += 1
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
    return settled, rise, visits
