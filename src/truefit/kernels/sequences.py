"""Viterbi decoding, and the perceptron's pass over sentences.

`moves[i, j]` scores state j after state i, and is −∞ where that is forbidden. It is square, with
padding. The state `edge`, one past the real ones, stands before and after every sentence.
"""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel, strict_kernel
from truefit.kernels.lanes import LANES, add, load, maximum, spread, store
from truefit.kernels.layouts import Rows, entry, span
from truefit.kernels.tag_weights import TagWeights, change, state_scores

_RECENTRE = 64  # tokens between subtractions of the best total, which keep float32's digits


@strict_kernel
def viterbi(scores: Array, moves: Array, edge: int, path: Array) -> None:
    """Write the best states to `path`. `scores` becomes the best total ending in each state."""
    for token in range(len(scores)):
        for block in range(0, scores.shape[1], LANES):
            best = spread(-np.inf) if token else load(moves, (edge, block))
            for before in range(edge if token else 0):
                total = add(spread(scores[token - 1, before]), load(moves, (before, block)))
                best = maximum(best, total)
            store(scores, (token, block), add(best, load(scores, (token, block))))
        if token % _RECENTRE == _RECENTRE - 1:
            top = np.float32(-np.inf)
            for state in range(edge):
                top = max(top, scores[token, state])
            for state in range(edge):
                scores[token, state] -= top
    after = edge
    for token in range(len(scores) - 1, -1, -1):
        chosen, top = 0, np.float32(-np.inf)
        for state in range(edge):
            reached = scores[token, state] + moves[state, np.uint64(after)]
            if reached > top:
                chosen, top = state, reached
        path[token] = after = chosen


@kernel
def decode(features: Rows, bounds: Array, weights: TagWeights, moves: Array, edge: int) -> Array:
    path = np.empty(bounds[-1], np.intp)
    for sentence in range(len(bounds) - 1):
        first, stop = bounds[sentence], bounds[sentence + 1]
        viterbi(state_scores(features, first, stop, weights), moves, edge, path[first:stop])
    return path


class Lesson(NamedTuple):
    """Sentences with their right states, and the lead that those must have."""

    bounds: Array
    gold: Array
    margin: float


@kernel
def learn(
    features: Rows,
    lesson: Lesson,
    order: Array,
    step: int,
    weights: TagWeights,
    moves: Array,
    edge: int,
) -> int:
    """Update on each sentence in `order`, and count the tokens that were wrong.

    `moves` holds the transitions, then their timed sums. `step` sentences have gone before.
    """
    bounds, gold, margin = lesson
    mistakes = 0
    for sentence in order:
        first, stop = bounds[sentence], bounds[sentence + 1]
        scores = state_scores(features, first, stop, weights)
        for token in range(stop - first):
            scores[token, gold[first + token]] -= margin
        path = np.empty(stop - first, np.intp)
        viterbi(scores, moves[0], edge, path)
        right = wrong = edge
        entries = 0
        for token in range(first, stop + 1):
            last_right, last_wrong = right, wrong
            right, wrong = (gold[token], path[token - first]) if token < stop else (edge, edge)
            if (last_right, right) != (last_wrong, wrong):
                for before, state, sign in ((last_right, right, 1), (last_wrong, wrong, -1)):
                    moves[0, before, state] += sign
                    moves[1, before, state] += sign * step
            if right != wrong:
                start, end = span(features, token)
                entries += int(np.intp(end - start))
                mistakes += 1
        if entries:
            change(weights, *_corrections(features, first, gold, path, entries), step)
        step += 1
    return mistakes


@kernel
def _corrections(
    features: Rows, first: int, gold: Array, path: Array, entries: int
) -> tuple[Array, Array, Array]:
    """The features of the wrong tokens: up for the right state, and down for the chosen one."""
    columns, states = np.empty(2 * entries, np.int32), np.empty(2 * entries, np.int32)
    amounts, count = np.empty(2 * entries, np.float32), 0
    for token in range(first, first + len(path)):
        if gold[token] != path[token - first]:
            start, stop = span(features, token)
            for state, sign in ((gold[token], 1), (path[token - first], -1)):
                for at in range(start, stop):
                    columns[count], value = entry(features, token, at)
                    states[count], amounts[count] = state, sign * value
                    count += 1
    return columns, states, amounts
