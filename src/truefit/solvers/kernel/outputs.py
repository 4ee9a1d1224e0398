"""The exact kernel problems of one output each: the only one, each class's, or each pair's."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.design.similarity import Kernel, Points
from truefit.kernels.pairs import join
from truefit.losses import Loss, OneVsOne
from truefit.solvers.kernel.cache import KernelMatrix, Segments
from truefit.solvers.kernel.dual import Expansion, kernel_dual
from truefit.solvers.margins.hard_margin import Margins, hard_margin
from truefit.solvers.result import Goal

POLISHED = 1000  # rows, up to which an exact solution costs nothing that anyone notices
SMALL = 600  # rows, up to which the whole matrix is always the working set
WHOLE = 2048  # and up to which it is if its values are cheap
IN_TURN = 300  # rows in a pair that is solved so soon that threads would wait for the interpreter

PairSolver = Callable[[int, int, Array], Expansion]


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
            if self._holds_whole(len(self.points), len(self.points) ** 2)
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

        largest = sum(sorted(sizes)[-2:])
        if self._holds_whole(largest, np.square(sizes).sum() + 2 * threads.count() * largest**2):
            return multiples, _whole_pairs(kernel, points, groups, solve)
        own = [Segments(kernel, points, group, self.room / 2 / classes) for group in groups]
        private = self.room / 4 / threads.count()

        def cached(pair: tuple[int, int]) -> Expansion:
            a, b = pair
            to_a, to_b = (Segments(kernel, points, groups[c], private) for c in pair)
            segments = [[own[a], to_b], [to_a, own[b]]]
            return solve(a, b, KernelMatrix(kernel, points, [groups[a], groups[b]], segments))

        return multiples, threads.parallel(cached, list(combinations(range(classes), 2)))

    def _holds_whole(self, rows: int, values: float) -> bool:
        """Whether a problem of these rows should, if so many kernel values must then be kept."""
        cheap = rows <= WHOLE and rows**2 * (100 + self.points.entries) <= 2**30
        return rows <= SMALL or (cheap and 8 * values <= self.room)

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
    kernel: Kernel, points: Points, groups: list[slice], solve: PairSolver
) -> list[Expansion]:
    """Solve each pair of groups with the matrix among its rows."""
    own = [kernel.between(points[group], points[group]) for group in groups]
    step = max(1, 2**18 // max(1, *map(np.size, own)))  # groups whose blocks are computed together

    def against(task: tuple[int, range]) -> list[Expansion]:
        a, others = task
        start, stop = groups[others[0]].start, groups[others[-1]].stop
        crosses, found = kernel.between(points[start:stop], points[groups[a]]), []
        for b in others:
            gram = np.empty((len(own[a]) + len(own[b]),) * 2)
            join(own[a], crosses[groups[b].start - start :], own[b], gram)
            found.append(solve(a, b, gram))
        return found

    last = len(groups)
    tasks = [
        (a, range(b, min(b + step, last))) for a in range(last) for b in range(a + 1, last, step)
    ]
    in_turn = 2 * len(points) <= IN_TURN * last
    return list(chain(*(map(against, tasks) if in_turn else threads.parallel(against, tasks))))
