"""Gradient steps, a row or a batch at a time."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.cumulative import pay
from truefit.kernels.jit import bare_kernel, part
from truefit.kernels.lanes import (
    LANES,
    add,
    divide,
    load,
    maximum,
    multiply,
    prefetch,
    spread_double,
    store,
)
from truefit.kernels.layouts import Rows, span
from truefit.kernels.order import fetch
from truefit.kernels.rules import LOGISTIC, RowRule, evaluate, evaluate_jointly
from truefit.kernels.weights import (
    DECAY,
    INVERSE,
    SHRUNK,
    SUMMED,
    Weights,
    fold,
    push,
    read,
    score,
)

# The stages of a step. A batch too large to hold goes through them one by one, in pieces.
SCORE, SHRINK, PUSH, PAY, COUNT = STAGES = 1, 2, 4, 8, 16
ALL = sum(STAGES)

INTERCEPTS, THEIR_SUMS, SLOPES, CLOCK = range(4)  # the rows of `outputs`
TAKEN, OWED = range(2)  # on the clock: the steps so far, and the L1 penalty that they have run up

_LEAST_FACTOR = 1e-5  # below it, the factors would cost the sums their digits


class Examples(NamedTuple):
    """`signs` (outputs × classes) turns a class into each output's y. If empty, y is used as is."""

    y: Array
    weights: Array
    signs: Array
    joint: bool


class Steps(NamedTuple):
    """Step t has the size  first / (1 + t / horizon)^power,  times each column's ease.

    With `damping`, the loss's curvature, no row can make the step overshoot.
    """

    first: float
    horizon: float
    power: float
    damping: float
    usual: float  # the damping of a typical row, which the penalty's step must share
    batch: int
    average_from: int
    l1: float
    intercept_ease: float
    fastest: int  # the group that shrinks most, or −1 if none does


@bare_kernel
def descend(
    rows: Rows,
    order: Array,
    places: Array,
    steps: Steps,
    stages: int,
    pushes: Array,
    examples: Examples,
    rule: RowRule,
    held: Weights,
    outputs: Array,
) -> tuple[float, int]:
    """Step through the rows in `order`, whose targets are at `places`.

    `pushes` has room for what each row of a batch does to each output.
    Returns the sum of the weighted losses, each met before its step, and how many called for one.
    """
    width, last, alone = pushes.shape[1], len(order) - 1, steps.batch == 1 and stages == ALL
    ahead = 1 + 256 // (16 + int(np.intp(span(rows, order[0])[1] - span(rows, order[0])[0])))
    loss, pushed, count = 0.0, 0, 0
    for begin in range(0, len(order), steps.batch):
        size, t = min(steps.batch, len(order) - begin), outputs[CLOCK, TAKEN]
        step, before, averaged = _step_size(steps, t), pushed, t > steps.average_from
        for member in range(size if stages & SCORE else 0):
            count, reach, first = read(held, rows, order[begin + member])
            soon, later = min(begin + member + ahead, last), min(begin + member + 2 * ahead, last)
            prefetch(examples.y, (places[soon],))
            prefetch(examples.weights, (places[soon],))
            for k in range(width):
                fetch(rows, order[soon], order[later], k, width)
                own = score(held, count, k) if k else first
                outputs[SLOPES, k] = own + outputs[INTERCEPTS, k]
            place = np.uint64(places[begin + member])
            value, wrong = _slopes(examples, rule, examples.y[place], outputs[SLOPES, :width])
            loss, pushed = loss + examples.weights[place] * value, pushed + wrong
            share = examples.weights[place] * step / (size if stages == ALL else steps.batch)
            share /= 1 + share * steps.damping * (reach + steps.intercept_ease)
            for k in range(width):
                pushes[member, k] = -outputs[SLOPES, k] * share
        if stages == SCORE:
            continue
        if stages & SHRINK:
            step /= 1 + step * steps.usual
            outputs[CLOCK, OWED] += step * steps.l1
            if steps.fastest >= 0:
                _shrink(held, step, steps.fastest)
        moves = pushed > before or stages != ALL
        if steps.fastest >= 0 and (moves or steps.l1):
            _invert(held.factors)
        pushing, paying = (
            size * (moves and stages & PUSH > 0),
            size * (steps.l1 * (stages & PAY) > 0),
        )
        for turn in range(pushing + paying):  # the whole batch pushes before any of it pays
            member = turn if turn < pushing else turn - pushing
            if not alone:
                count = read(held, rows, order[begin + member])[0]
            if turn < pushing:
                push(held, count, pushes[member], averaged)
            for k in range(width):
                if turn < pushing:
                    outputs[INTERCEPTS, k] += pushes[member, k] * steps.intercept_ease
                else:
                    pay(held, count, k, outputs[CLOCK, OWED], averaged)
        if stages & COUNT:
            outputs[CLOCK, TAKEN] += 1
            if t >= steps.average_from:
                _count(held.factors, outputs, width)
    return loss, pushed


@part
def _step_size(steps: Steps, t: float) -> float:
    age, power = 1 + t / steps.horizon, steps.power
    if power == 0 or power == 1:
        return steps.first / (age if power else 1.0)
    return steps.first / (np.sqrt(age) if power == 0.5 else age**power)


@part
def _slopes(examples: Examples, rule: RowRule, target: float, scores: Array) -> tuple[float, int]:
    """Turn the scores into the loss's slopes. Returns the loss, and how many ask for a step."""
    loss, wrong = 0.0, 0
    for score_ in scores:
        loss += 0.0 * score_  # a hinge would pass over NaN in silence
    if examples.joint:
        value = evaluate_jointly(rule, scores, int(target))
        return loss + value, int(value > 0 or rule.kind == LOGISTIC)
    for k in range(len(scores)):
        own = examples.signs[k, np.uint64(target)] if examples.signs.size else target
        value, scores[k] = evaluate(rule, scores[k], own)
        loss, wrong = loss + value, wrong + (scores[k] != 0)
    return loss, wrong


@part
def _shrink(held: Weights, step: float, fastest: int) -> None:
    factors, back = held.factors, spread_double(-step)
    for at in range(0, factors.shape[1], LANES):
        left = add(spread_double(1.0), multiply(back, load(factors, (DECAY, at))))
        shrunk = multiply(load(factors, (SHRUNK, at)), maximum(left, spread_double(0.0)))
        store(factors, (SHRUNK, at), shrunk)
    if factors[SHRUNK, fastest] < _LEAST_FACTOR:
        fold(held)


@part
def _invert(factors: Array) -> None:
    for at in range(0, factors.shape[1], LANES):
        store(factors, (INVERSE, at), divide(spread_double(1.0), load(factors, (SHRUNK, at))))


@part
def _count(factors: Array, outputs: Array, width: int) -> None:
    """Add the present weights to their sums."""
    for at in range(0, factors.shape[1], LANES):
        store(factors, (SUMMED, at), add(load(factors, (SUMMED, at)), load(factors, (SHRUNK, at))))
    for k in range(width):
        outputs[THEIR_SUMS, k] += outputs[INTERCEPTS, k]
