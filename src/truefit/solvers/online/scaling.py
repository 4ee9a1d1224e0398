"""What makes one step size suit raw columns: a shift and an ease for each.

Neither changes the objective. The shift is the median, which is zero for a sparse column and so
keeps rows sparse. The ease is one over the mean square of the entries that are not zero.
"""

from typing import NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen
from truefit.design import Design
from truefit.kernels import column_sizes
from truefit.solvers.online.feed import PIECE_ENTRIES, Feed

SAMPLE_ROWS = 101


class Eases(NamedTuple):
    """What each column's step is multiplied by, with the intercept's last, and the groups of
    columns that the L2 penalty therefore shrinks alike."""

    columns: Array
    group: Array
    levels: Array  # each group's ease
    l2: float
    by_group: bool  # whether every column's ease is its group's
    plain: bool  # whether rows are taken as they are, and their sizes do not matter


def spaced(rows: Array, most: int) -> Array:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def medians(design: Design, rows: Array) -> Array:
    sample = design.rows(spaced(rows, SAMPLE_ROWS))
    size, width = sample.shape
    if design.dense:
        return np.sort(sample.toarray(), axis=0)[size // 2]
    matrix, shift = sample.tocsr(), np.zeros(width)
    full = np.flatnonzero(2 * np.bincount(matrix.indices, minlength=width) >= size)
    shift[full] = np.sort(matrix[:, full].toarray(), axis=0)[size // 2]
    return shift


def measure(feed: Feed, rows: Array) -> Array:
    """For each shifted column, how many of these rows are not zero, their squares and their sum."""
    shift = frozen(np.zeros_like(feed.by)) if feed.shift is None else feed.by  # dense rows have it
    moved = np.flatnonzero(shift != 0)

    def share(part: Array) -> Array:
        sizes = np.zeros((4, len(shift)))
        for layout, order, _ in feed.pieces(part):
            column_sizes.measure(layout, order, shift, sizes)
        if len(moved):  # the zeros that are not stored are shifted too
            zeros, by = len(part) - sizes[3, moved], shift[moved]
            sizes[:3, moved] += zeros, zeros * by**2, -zeros * by
        return sizes[:3]

    if len(rows) * feed.design.row_entries < max(2**20, 16 * feed.design.shape[1]):
        return share(rows)
    return np.add(*threads.parallel(share, np.array_split(rows, 2)))


def shared_size(sizes: Array, rows: float, floor: float) -> float:
    """The mean square of the rare columns that the L2 penalty bends about as much as the rows do,
    if they hold much of X, as words do. Otherwise zero. `floor` stands for that penalty.

    Such columns all have about the penalty's curvature, so they are best served by one ease.
    """
    entries, total, everything = column_sizes.small_totals(sizes, rows / 20, 10 * floor * rows)
    felt = 40 * floor * rows > total / rows  # within the passes of a fit
    return float(total / entries) if felt and 3 * entries > everything else 0.0


def eases(sizes: Array, rows: float, floor: float, shared: float) -> tuple[Array, Array, Array]:
    """Each column's ease, with room for the intercept's, its group, and each group's ease.

    With an L2 penalty, eases are rounded to powers of four, so that few groups shrink alike.
    """
    ease, group = np.zeros(sizes.shape[1] + 1), np.empty(sizes.shape[1], np.uint32)
    return ease, group, column_sizes.set_eases(sizes, rows, floor, shared, ease, group)


def top_curvature(design: Design, rows: Array, shift: Array, ease: Array) -> float:
    """The largest eigenvalue of the mean of xx' over these rows, shifted and eased."""
    roots, size = np.sqrt(ease), max(1, int(PIECE_ENTRIES / max(1.0, design.row_entries)))
    spans = [rows[start : start + size] for start in range(0, len(rows), size)]
    vector, value = np.random.default_rng(0).uniform(0.5, 1, len(ease)), 0.0
    for _ in range(20):
        coef = roots * vector / (np.linalg.norm(vector) + 1e-300)
        sums = np.zeros(len(ease))
        for span in spans:
            unbroken = span[-1] - span[0] < len(span)
            block = design.rows(slice(span[0], span[-1] + 1) if unbroken else span)
            scores = block.matvec(coef[None, :-1]) + (coef[-1] - coef[:-1] @ shift)
            sums += np.append(block.rmatvec(scores)[0] - scores.sum() * shift, scores.sum())
        vector = roots * sums / len(rows)
        value, before = float(np.linalg.norm(vector)), value
        if value <= 1.001 * before:
            break
    return value
