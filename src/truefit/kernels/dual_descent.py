"""One sweep of coordinate ascent over the dual variables, one to a row."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, kernel, part
from truefit.kernels.lanes import (
    LANES,
    add,
    load_double,
    multiply,
    prefetch,
    spread_double,
    store_some,
)
from truefit.kernels.layouts import Rows, entry, span
from truefit.kernels.order import AHEAD, fetch
from truefit.kernels.rules import RowRule, dual_step, evaluate
from truefit.kernels.simplex import onto_simplex


class DualState(NamedTuple):
    """`coefs` = −`ease` · X'S `duals`, with the intercept last and a column for each output.

    The last ones are from before the latest glide. `reach` is each row's x·ease·x.
    """

    duals: Array
    coefs: Array
    last_duals: Array
    last_coefs: Array
    ease: Array
    reach: Array


@kernel
def glide(
    order: Array, duals: Array, coefs: Array, last_duals: Array, last_coefs: Array, share: float
) -> None:
    """Go on by a share of the last move, which only the rows in `order` took part in."""
    for row in order:
        for k in range(duals.shape[1]):
            now = duals[row, k]
            duals[row, k], last_duals[row, k] = now + share * (now - last_duals[row, k]), now
    flat, last = coefs.reshape(-1), last_coefs.reshape(-1)
    for at in range(len(flat)):
        flat[at], last[at] = flat[at] + share * (flat[at] - last[at]), flat[at]


@part
def _fetch_ahead(
    rows: Rows, y: Array, weights: Array, order: Array, state: DualState, place: int
) -> None:
    last = len(order) - 1
    soon = order[min(place + AHEAD, last)]
    fetch(rows, soon, order[min(place + 2 * AHEAD, last)], 0, 1)
    prefetch(y, (soon,))
    prefetch(weights, (soon,))
    prefetch(state.reach, (soon,))
    prefetch(state.duals, (soon, 0))
    prefetch(state.last_duals, (soon, 0))


@bare_kernel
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
    rows: Rows,
    y: Array,
    weights: Array,
    order: Array,
    state: DualState,
    leeway: float,
    rule: RowRule,
    uniform: bool,
) -> tuple[float, float, int, float]:
    """Returns about the objective and the gap, as rows went by, and the largest move in a score.

    Rows that would not move even if their score changed by `leeway` are dropped from `order`, and
    the third result counts the rest.
    """
    dual, coef, last = state.duals.reshape(-1), state.coefs.reshape(-1), state.last_duals
    ease, reach = state.ease, state.reach
    objective = gap = largest = 0.0
    kept = 0
    for place in range(len(order)):
        _fetch_ahead(rows, y, weights, order, state, place)
        row = order[place]
        start, stop = span(rows, row)
        score = coef[-1]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            score += value * coef[column]
        weight, held = weights[row], dual[row]
        moved, loss, slack = dual_step(rule, score, y[row], held, weight * reach[row])
        objective += weight * (loss - 0.5 * moved * score)  # the penalty is −½ Σ u·z
        gap += weight * abs(slack)
        order[kept] = row
        if moved == held == last[row, 0]:
            slope_below = evaluate(rule, score - leeway, y[row])[1]
            kept += slope_below != held or evaluate(rule, score + leeway, y[row])[1] != held
            continue
        kept += 1
        push = weight * (held - moved)
        largest = max(largest, abs(push) * reach[row])
        dual[row] = moved
        coef[-1] += push * ease[-1]
        if uniform:
            push *= ease[0]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            coef[column] += push * value if uniform else push * value * ease[column]
    return objective, gap, kept, largest


@kernel
def joint_sweep(
    rows: Rows, y: Array, weights: Array, order: Array, state: DualState, leeway: float
) -> tuple[float, float, int, float]:
    """As `sweep`, for the Crammer–Singer loss."""
    dual, coef, last, _, ease, reach = state
    classes = coef.shape[1]
    gains, shares = np.empty(classes), np.empty(classes)
    objective = gap = largest = 0.0
    kept = 0
    for place in range(len(order)):
        _fetch_ahead(rows, y, weights, order, state, place)
        row = order[place]
        start, stop = span(rows, row)
        own, weight = int(y[row]), weights[row]
        for k in range(0, classes, LANES):
            sums = load_double(coef, (len(coef) - 1, k), classes - k)
            for at in range(start, stop):
                column, value = entry(rows, row, at)
                more = load_double(coef, (np.intp(column), k), classes - k)
                sums = add(sums, multiply(spread_double(value), more))
            store_some(gains, (k,), classes - k, sums)
        gains[own] -= 1
        best, earned, rivals = gains[0], 0.0, 0
        for k in range(classes):
            best = max(best, gains[k])
        give = 1 / max(weight * reach[row], 1e-100)
        for k in range(classes):
            held = dual[row, k]
            earned += held * gains[k]
            rivals += (gains[k] >= best - 2 * leeway) | (held + (k == own) > 0)
            rivals += 2 * (held != last[row, k])
            shares[k] = held + (k == own) + (gains[k] - best) * give
        objective += weight * (best - gains[own] - 0.5 * (earned + dual[row, own]))
        gap += weight * abs(best - gains[own] - earned)
        order[kept] = row
        if rivals <= 1:
            continue
        kept += 1
        onto_simplex(shares)
        shares[own] -= 1
        for k in range(classes):
            push = weight * (dual[row, k] - shares[k])
            if push == 0:
                continue
            largest = max(largest, abs(push) * reach[row])
            dual[row, k] = shares[k]
            coef[-1, k] += push * ease[-1]
            for at in range(start, stop):
                column, value = entry(rows, row, at)
                coef[column, k] += push * value * ease[column]
    return objective, gap, kept, largest
