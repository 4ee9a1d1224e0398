"""The exact kernel problems of one output each: the only one, each class's, or each pair's."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.design.similarity import Kernel, Points
from truefit.losses import Loss, OneVsOne
from truefit.solvers.kernel.cache import KernelMatrix, Segments
from truefit.solvers.kernel.dual import WHOLE, Expansion, kernel_dual
from truefit.solvers.margins.hard_margin import Margins, hard_margin
from truefit.solvers.result import Goal

POLISHED = 1000  # rows, up to which an exact solution costs nothing that anyone notices


@dataclass(frozen=True)
class Outputs:
    """For classes, the rows are sorted by class. `room` is the bytes that caches may take."""

    kernel: Kernel
    definite: bool
    points: Points
    y: Array
    weights: Array
    loss: Loss
    C: float
    goal: Goal
    room: float

    @property
    def wanted(self) -> float:
        return self.goal.aim(len(self.points) <= POLISHED, 1e-12)

    def solve(self) -> tuple[Array, list[Expansion]]:
        """The multiples, laid out as in `Machine`, and what else each output found."""
        if isinstance(self.loss, OneVsOne):
            return self._pairs()
        matrix = (
            self.kernel.between(self.points, self.points)
            if len(self.points) <= WHOLE
            else KernelMatrix.of(self.kernel, self.points, self.room)
        )
        targets = [part.y for part in self.loss.parts(self.y)] or [self.y.ravel()]
        found = threads.parallel(lambda y: self._one(matrix, self._box(y, self.weights)), targets)
        return np.array([one.multiples for one in found]), found

    def _pairs(self) -> tuple[Array, list[Expansion]]:
        """A class's own block of the matrix is computed once, for all the pairs that it is in."""
        kernel, points, classes = self.kernel, self.points, self.loss.classes
        edges = np.searchsorted(self.y, np.arange(classes + 1)).tolist()
        groups, sizes = list(map(slice, edges, edges[1:])), np.diff(edges).tolist()
        ones = np.ones(len(points))
        as_first, as_second = self._box(ones, self.weights), self._box(-ones, self.weights)
        multiples = np.zeros((classes - 1, len(points)))

        def solve(a: int, b: int, matrix: KernelMatrix | Array) -> Expansion:
            box = np.concatenate([as_first[:, groups[a]], as_second[:, groups[b]]], axis=1)
            found, split = self._one(matrix, box), sizes[a]
            multiples[b - 1, groups[a]] = found.multiples[:split]
            multiples[a, groups[b]] = found.multiples[split:]
            return found._replace(multiples=ones[:0])

        if sum(sorted(sizes)[-2:]) <= WHOLE:
            # One at a time: these are so quick that threads would only wait for the interpreter.
            return multiples, [solve(*pair) for pair in _whole_pairs(kernel, points, groups)]
        own = [Segments(kernel, points, group, self.room / 2 / classes) for group in groups]
        private = self.room / 4 / threads.count()

        def cached(pair: tuple[int, int]) -> Expansion:
            a, b = pair
            to_a, to_b = (Segments(kernel, points, groups[c], private) for c in pair)
            segments = [[own[a], to_b], [to_a, own[b]]]
            return solve(a, b, KernelMatrix(kernel, points, [groups[a], groups[b]], segments))

        return multiples, threads.parallel(cached, list(combinations(range(classes), 2)))

    def _box(self, y: Array, weights: Array) -> Array:
        """The targets, and the bounds of the multiples at C = 1."""
        if self.loss.classes:
            return np.array([y, -weights * (y < 0), weights * (y > 0)])
        return np.array([y, -weights, weights])

    def _one(self, matrix: KernelMatrix | Array, box: Array) -> Expansion:
        y, epsilon = box[0], getattr(self.loss, "epsilon", 0.0)
        if self.loss.classes and abs(y.sum()) == len(y):  # a class whose weight is zero never wins
            certificate = self.goal.certify(0, "one class", 0)
            return Expansion(np.zeros(len(y)), 1e3 * float(y[:1].sum()), certificate)

        def soft(C: float) -> Expansion:
            bounded = box * C
            bounded[0] = y
            return kernel_dual(matrix, bounded, epsilon, self.definite, self.goal, self.wanted)

        def margins(C: float) -> tuple[Expansion, Margins]:
            sizes = np.abs((found := soft(C)).multiples)
            capped = bool((sizes >= C * (box[2] - box[1])).any())
            return found, Margins(capped, sizes.sum(), found.norm_squared)

        if np.inf > self.C:
            return soft(self.C)
        sample = np.arange(0, len(y), -(-len(y) // 200))
        block = matrix.block(sample, sample) if isinstance(matrix, KernelMatrix) else matrix
        return hard_margin(margins, float(block.diagonal().mean() - block.mean()) or 1.0)


def _whole_pairs(
    kernel: Kernel, points: Points, groups: list[slice]
) -> Iterator[tuple[int, int, Array]]:
    """Each pair of groups in order, with the matrix among its rows."""
    own = [kernel.between(points[group], points[group]) for group in groups]
    for a, first in enumerate(groups[:-1]):
        later, split = kernel.between(points[first.stop :], points[first]), len(own[a])
        for b, second in enumerate(groups[a + 1 :], a + 1):
            cross = later[second.start - first.stop : second.stop - first.stop]
            gram = np.empty((split + len(cross),) * 2)
            gram[:split, :split], gram[:split, split:] = own[a], cross.T
            gram[split:, :split], gram[split:, split:] = cross, own[b]
            yield a, b, gram
