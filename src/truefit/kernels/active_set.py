"""Exact steps on the coordinates that are neither zero nor at a bound.

Their Cholesky factor is updated as they come and go, so a step costs the square of their number.
"""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.coordinates import Terms, add_scaled, proximal
from truefit.kernels.jit import bare_kernel, kernel, part

INSERTED = 50  # coordinates, for which updates are always quicker than a fresh factor


class Support(NamedTuple):
    """`root` is upper triangular, with root'·root = gram + diag(`lift`) on the first `size[0]`
    of `members`. The lift is at least the L2 term, so that steps never overshoot, and above zero,
    so that dependent columns give a long step that ends with one of them leaving."""

    root: Array
    members: Array
    size: Array
    lift: Array


@part
def _is_inside(terms: Terms, at: int, coef: float) -> bool:
    return terms.lower[at] < coef < terms.upper[at] and (coef != 0 or terms.l1[at] == 0)


@bare_kernel
def _forward(root: Array, values: Array) -> None:
    """Solve root'·x = values, in place."""
    for row in range(len(values)):
        values[row] /= root[row, row]
        add_scaled(values[row + 1 :], -values[row], root[row, row + 1 :])


@bare_kernel
def _backward(root: Array, values: Array) -> None:
    for row in range(len(values) - 1, -1, -1):
        known, factors = values[row + 1 :], root[row, row + 1 :]
        total = 0.0
        for at in range(len(known)):
            total += known[at] * factors[at]
        values[row] = (values[row] - total) / root[row, row]


@kernel
def _insert(gram: Array, support: Support, coordinate: int) -> None:
    root, members, size = support.root, support.members, support.size[0]
    column = np.empty(size)
    for row in range(size):
        column[row] = gram[coordinate, members[row]]
    _forward(root, column)
    pivot = gram[coordinate, coordinate]
    for row in range(size):
        root[row, size] = column[row]
        pivot -= column[row] ** 2
    root[size, size] = np.sqrt(max(pivot, 0.0) + support.lift[coordinate])
    members[size] = coordinate
    support.size[0] += 1


@bare_kernel
def _remove(support: Support, position: int) -> None:
    """Drop a column of the factor, and rotate the rows below back into a triangle."""
    root, last = support.root, support.size[0] - 1
    for row in range(position + 1):
        moved = root[row, position : last + 1]
        for at in range(last - position):
            moved[at] = moved[at + 1]
    for row in range(position, last):
        # The row below is read one place to the right, as it has not been moved yet.
        above, below = root[row, row:last], root[row + 1, row + 1 : last + 1]
        length = np.hypot(above[0], below[0])
        cosine, sine = above[0] / length, below[0] / length
        above[0] = length
        above = above[1:]
        for at in range(len(above)):
            upper, lower = above[at], below[at + 1]
            above[at] = cosine * upper + sine * lower
            below[at] = cosine * lower - sine * upper
        support.members[row] = support.members[row + 1]
    support.size[0] = last


@kernel
def _descend(gram: Array, terms: Terms, support: Support, coef: Array, slope: Array) -> None:
    """Newton steps with the signs held, each cut short where a member reaches zero or a bound."""
    members = support.members
    start = coef.copy()
    downhill = np.empty(len(coef))
    for at in range(len(coef)):
        downhill[at] = -(slope[at] + terms.l2[at] * coef[at] + terms.l1[at] * np.sign(coef[at]))
    while support.size[0]:
        step = np.empty(support.size[0])
        for position in range(len(step)):
            step[position] = downhill[members[position]]
        _forward(support.root, step)
        _backward(support.root, step)
        length, leaving, wall = 1.0, -1, 0.0
        for position in range(len(step)):
            at = members[position]
            limit = terms.upper[at] if step[position] > 0 else terms.lower[at]
            if terms.l1[at] > 0 and coef[at] * step[position] < 0 and coef[at] * limit <= 0:
                limit = 0.0
            if abs(limit - coef[at]) < length * abs(step[position]):
                length, leaving, wall = (limit - coef[at]) / step[position], position, limit
        for position in range(len(step)):
            coef[members[position]] += length * step[position]
            downhill[members[position]] *= 1 - length
        if leaving < 0:
            break
        coef[members[leaving]] = wall
        _remove(support, leaving)
    for at in range(len(coef)):
        if coef[at] != start[at]:
            add_scaled(slope, coef[at] - start[at], gram[at])


@kernel
def active_set(
    gram: Array, terms: Terms, support: Support, coef: Array, slope: Array, rounds: int
) -> bool:
    """Alternate exact steps with letting coordinates in. Returns whether all are near enough.

    Gives up when so many come or go that a fresh factor would be cheaper, or the factor is full.
    """
    member = np.empty(len(coef), np.bool_)
    for _ in range(rounds):
        member[:] = False
        for position in range(support.size[0]):
            member[support.members[position]] = True
        changes = 0
        for at in range(len(coef)):
            changes += gram[at, at] > 0 and member[at] != _is_inside(terms, at, coef[at])
        size = support.size[0]
        if changes > INSERTED + size // 3 or size + changes > len(support.root):
            return False
        for position in range(support.size[0] - 1, -1, -1):
            at = support.members[position]
            if not _is_inside(terms, at, coef[at]):
                _remove(support, position)
        for at in range(len(coef)):
            if gram[at, at] > 0 and not member[at] and _is_inside(terms, at, coef[at]):
                _insert(gram, support, at)
        _descend(gram, terms, support, coef, slope)
        settled = True
        for at in range(len(coef)):
            best, far = proximal(terms, at, coef[at], slope[at], gram[at, at])
            settled &= not far
            if far and not _is_inside(terms, at, coef[at]):
                add_scaled(slope, best - coef[at], gram[at])
                coef[at] = best
        if settled:
            return True
    return False


@kernel
def along_a_run(
    gram: Array,
    terms: Terms,
    strengths: Array,
    floor: Array,
    support: Support,
    coef: Array,
    slope: Array,
    out: Array,
) -> int:
    """Solve at each multiple of `terms` in turn, while the factor serves. Returns how many it did.

    The error allowed is never below `floor`.
    """
    for point, strength in enumerate(strengths):
        l1, l2, allowed = np.empty(len(coef)), np.empty(len(coef)), np.empty(len(coef))
        for at in range(len(coef)):
            l1[at], l2[at] = strength * terms.l1[at], strength * terms.l2[at]
            allowed[at] = strength * terms.allowed[at] + floor[at]
        scaled = Terms(l1, l2, terms.lower, terms.upper, allowed)
        if not active_set(gram, scaled, support, coef, slope, 12):
            return point
        for at in range(len(coef)):
            out[point, at] = coef[at]
    return len(strengths)
