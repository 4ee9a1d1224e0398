"""A weight for each pair of a feature and a state, in memory that grows with the non-zeros.

Most features are rare and touch a few states, so each starts as a linked list. One whose list
grows long is given a full row, which is added to the scores sixteen states at a time.
"""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel, strict_kernel
from truefit.kernels.lanes import LANES, add, load, multiply, prefetch, spread, store
from truefit.kernels.layouts import Rows, entry, span

SPARSEST = 8  # a list becomes a row once it would hold more than one state in so many

# `timed` sums each change times the step at which it came, from which the average follows.
NODE = np.dtype([("next", "i4"), ("state", "i4"), ("weight", "f4"), ("timed", "f4")])


class TagWeights(NamedTuple):
    place: Array  # for each feature: its row if above zero, minus its first node if below
    rows: Array
    timed_rows: Array
    nodes: Array
    used: Array  # how many rows and nodes; the first of each is never used

    @classmethod
    def empty(cls, features: int, states: int) -> "TagWeights":
        rows = np.zeros((1, -(-states // LANES) * LANES), np.float32)
        return cls(np.zeros(features, np.int32), rows, rows, np.zeros(1, NODE), np.ones(2, np.intp))

    def with_room(self, changes: int) -> "TagWeights":
        """The same weights, with space for what so many changes can add."""
        nodes = self.used[1] + changes
        rows = 1 + min(len(self.place), nodes * SPARSEST // self.rows.shape[1])
        return self._replace(
            rows=_grown(self.rows, self.used[0], rows),
            timed_rows=_grown(self.timed_rows, self.used[0], rows),
            nodes=_grown(self.nodes, self.used[1], nodes),
        )


def _grown(array: Array, used: int, needed: int) -> Array:
    if needed <= len(array):
        return array
    # Pages of zeros take no memory until written. A row must not straddle cache lines.
    raw = np.zeros((needed + len(array)) * array[:1].nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    larger = raw[start : start - 64].view(array.dtype).reshape(-1, *array.shape[1:])
    larger[:used] = array[:used]
    return larger


@kernel
def change(weights: TagWeights, features: Array, states: Array, amounts: Array, step: int) -> None:
    """Add the amounts to those weights. Each may take one more row or node."""
    place, rows, timed_rows, nodes, used = weights
    for at in range(len(features)):
        coming = min(at + 12, len(features) - 1)
        where = place[features[coming]]
        prefetch(timed_rows, (max(where, 0), states[coming]))
        feature, state, amount = features[at], states[at], amounts[at]
        node, length = -place[feature], 0
        while node > 0 and nodes[node].state != state:
            node, length = nodes[node].next, length + 1
        if node == 0 and length * SPARSEST < rows.shape[1]:
            node = used[1]
            used[1] += 1
            nodes[node].next, nodes[node].state = -place[feature], state
            place[feature] = -node
        elif node == 0:
            node, row = -place[feature], used[0]
            used[0] += 1
            place[feature] = row
            while node > 0:
                rows[row, nodes[node].state] = nodes[node].weight
                timed_rows[row, nodes[node].state] = nodes[node].timed
                node = nodes[node].next
        if node > 0:
            nodes[node].weight += amount
            nodes[node].timed += amount * step
        else:
            rows[place[feature], state] += amount
            timed_rows[place[feature], state] += amount * step


@strict_kernel
def state_scores(features: Rows, first: int, stop: int, weights: TagWeights) -> Array:
    """The score of each state for the tokens from `first` up to `stop`."""
    place, rows, _, nodes, _ = weights
    scores = np.empty((stop - first, rows.shape[1]), np.float32)
    entries = 1
    for token in range(first, stop):
        start, end = span(features, token)
        entries += int(np.intp(end - start))
    # Rows and lists are sorted apart without a branch, which could not be predicted.
    full, full_values = np.empty(entries, np.intp), np.empty(entries, np.float32)
    listed, listed_values = np.empty((entries, 2), np.intp), np.empty(entries, np.float32)
    lists = 0
    for token in range(stop - first):
        start, end = span(features, first + token)
        count = 0
        for at in range(start, end):
            feature, value = entry(features, first + token, at)
            where = place[feature] * (value != 0)
            full[count], full_values[count] = where, value
            listed[lists, 0], listed[lists, 1], listed_values[lists] = -where, token, value
            count += where > 0
            lists += where < 0
        for block in range(0, rows.shape[1], LANES):
            total = spread(0)
            for at in range(count):
                total = add(total, multiply(load(rows, (full[at], block)), spread(full_values[at])))
            store(scores, (token, block), total)
    while lists:  # one node of every list at a time, so that their cache misses overlap
        longer = 0
        for at in range(lists):
            prefetch(nodes, (listed[min(at + 16, lists - 1), 0],))
            node, token, value = nodes[listed[at, 0]], listed[at, 1], listed_values[at]
            scores[token, node.state] += node.weight * value
            listed[longer, 0], listed[longer, 1], listed_values[longer] = node.next, token, value
            longer += node.next > 0
        lists = longer
    return scores


@kernel
def averages(weights: TagWeights, steps: float) -> tuple[Array, Array, Array]:
    """The mean weights over the steps, as compressed sparse rows with one row to a feature."""
    place, rows, timed_rows, nodes, used = weights
    most = used[0] * rows.shape[1] + used[1]
    values, states = np.empty(most, np.float32), np.empty(most, np.int32)
    starts, count = np.zeros(len(place) + 1, np.int64), 0
    for feature, where in enumerate(place):
        for state in range(rows.shape[1] if where > 0 else 0):
            values[count] = rows[where, state] - timed_rows[where, state] / steps
            states[count] = state
            count += values[count] != 0
        node = -where
        while node > 0:
            values[count] = nodes[node].weight - nodes[node].timed / steps
            states[count] = nodes[node].state
            count += values[count] != 0
            node = nodes[node].next
        starts[feature + 1] = count
    return values[:count].copy(), states[:count].copy(), starts
