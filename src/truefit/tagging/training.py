"""The averaged perceptron over sequences.

A sequence of states scores  Σₜ w[stateₜ] · xₜ + moves[stateₜ₋₁, stateₜ].  For each sentence, decode
with every wrong state given a head start of `margin`; add the features of the right sequence to
the weights, and subtract those of the decoded one. The model is the mean over all sentences seen.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from truefit import progress
from truefit.arrays import Array
from truefit.kernels import sequences, tag_weights
from truefit.kernels.layouts import CodeRows, SparseRows
from truefit.kernels.sequences import Lesson
from truefit.kernels.tag_weights import TagWeights
from truefit.tagging.schemes import States

LONGEST = 200  # tokens to an update; a text that was never cut into sentences would get only one
BATCH_ENTRIES = 2**16  # between checks for Ctrl-C and for room


class Learned(NamedTuple):
    weights: sp.csr_array  # features × states
    moves: Array  # between the states, with the edge last
    mistakes: list[int]


def train(
    rows: CodeRows | SparseRows,
    features: int,
    states: States,
    lesson: Lesson,
    passes: int,
    random: np.random.Generator | None,
) -> Learned:
    """Stops early after a pass with no mistake. With no `random`, sentences keep their order."""
    size = len(states.allowed)
    lesson = lesson._replace(bounds=_pieces(lesson.bounds, lesson.gold, states.allowed))
    entries = np.diff(
        rows.starts[lesson.bounds].astype(np.intp)
        if isinstance(rows, SparseRows)
        else lesson.bounds * rows.codes.shape[1]
    )
    weights = TagWeights.empty(features, size)
    moves = np.zeros((2, weights.rows.shape[1], weights.rows.shape[1]), np.float32)
    moves[0, :size, :size][~states.allowed] = -np.inf
    order, steps = np.arange(len(entries)), 0
    mistakes: list[int] = []
    while len(mistakes) < passes and mistakes[-1:] != [0]:
        if random is not None:
            random.shuffle(order)
        mistakes.append(0)
        for batch in _batches(order, entries):
            weights = weights.with_room(2 * int(entries[batch].sum()))
            mistakes[-1] += sequences.learn(rows, lesson, batch, steps, weights, moves, size - 1)
            steps += len(batch)
        progress.report(f"Pass {len(mistakes)} of {passes}: {mistakes[-1]:,} tokens corrected")
    mean = sp.csr_array(tag_weights.averages(weights, float(steps)), (features, size - 1))
    return Learned(mean, (moves[0] - moves[1] / steps)[:size, :size], mistakes)


def _batches(order: Array, entries: Array) -> Iterator[Array]:
    filled = np.cumsum(entries[order]) // BATCH_ENTRIES
    yield from np.split(order, np.flatnonzero(np.diff(filled)) + 1)


def _pieces(bounds: Array, gold: Array, allowed: Array) -> Array:
    """Bounds with no empty sentence, and with long ones cut between phrases."""
    long = np.flatnonzero(np.diff(bounds) > 2 * LONGEST)
    if not len(long):
        return np.unique(bounds)
    wanted = np.concatenate([np.arange(bounds[at], bounds[at + 1], LONGEST) for at in long])
    gaps = np.append(np.flatnonzero(allowed[gold[:-1], -1] & allowed[-1, gold[1:]]) + 1, len(gold))
    return np.union1d(bounds, gaps[np.searchsorted(gaps, wanted[~np.isin(wanted, bounds)])])
