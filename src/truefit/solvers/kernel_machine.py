"""Kernel machines for a whole loss: which problems to solve, and by which method."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from truefit import threads
from truefit.arrays import Array
from truefit.certificate import Certificate, worst
from truefit.design import Dense, Design
from truefit.design.similarity import Kernel, Points
from truefit.errors import InputError
from truefit.losses import CrammerSinger, Loss, OneVsOne
from truefit.penalties import Penalty
from truefit.problem import Data, Problem
from truefit.problem.data import require_finite
from truefit.solvers.factor import square_root
from truefit.solvers.hard_margin import Margins, hard_margin
from truefit.solvers.kernel_cache import KernelMatrix, Segments
from truefit.solvers.kernel_dual import Box, Expansion, kernel_dual
from truefit.solvers.result import Goal, Solution
from truefit.solvers.support import solve_with_support

MOST_ROWS = 250_000  # in one exact problem
MOST_JOINT_ROWS = 10_000  # for Crammer–Singer, which factors the whole matrix
MOST_FEATURES = 2_000_000_000  # rows times landmarks: 8 GB
POLISHED = 1000  # rows, up to which an exact solution costs nothing that anyone notices
TESTED_ROWS = 4000


class Machine(NamedTuple):
    """Scores are Σ multiples · K(row, x) + intercept.

    `multiples` is outputs × rows. For pairs of classes solved exactly it is (classes − 1) × rows,
    as in LIBSVM: each row against each of the other classes.
    """

    rows: Array
    multiples: Array
    intercepts: Array
    certificate: Certificate


@dataclass(frozen=True)
class KernelProblem:
    """minimise C · Σᵢ weightᵢ · loss(f(xᵢ) + b, yᵢ) + ½ ‖f‖², over the kernel's functions f."""

    kernel: Kernel
    design: Design
    y: Array
    weights: Array
    loss: Loss
    C: float

    def exact(self, goal: Goal, cache_bytes: float) -> Machine:
        rows = np.flatnonzero(self.weights)
        if self.loss.classes:
            rows = rows[np.argsort(self.y[rows], kind="stable")]
        self._require_few(rows)
        points = self.kernel.points(self.design, self.kernel.frame(self.design), rows)
        definite = self.kernel.definite or (
            self.kernel.name == "precomputed" and self._seems_definite(points)
        )
        if not definite and (np.inf == self.C or isinstance(self.loss, CrammerSinger)):
            raise InputError("C=inf and multiclass='argmax' need a positive semidefinite kernel.")
        if isinstance(self.loss, CrammerSinger):
            root = square_root(require_finite(self.kernel.between(points, points)))[0]
            found, raw = self.linear(Dense(root), rows, goal)
            assert found.dual is not None
            return Machine(rows, found.dual, raw[:, -1], found.certificate)
        solve = _Binary(self, points, rows, definite, goal)
        if isinstance(self.loss, OneVsOne):
            return self._pairs(solve, self.loss, cache_bytes)
        matrix = KernelMatrix.of(self.kernel, points, cache_bytes)
        y = self.y[..., rows]
        targets = [part.y for part in self.loss.parts(y)] or [y.ravel()]
        each = threads.parallel(lambda y: solve(matrix, y), targets)
        return _machine(rows, each, np.array([one.multiples for one in each]))

    def _pairs(self, solve: "_Binary", loss: OneVsOne, cache_bytes: float) -> Machine:
        """Each class's own block of the matrix is cached once, for all the pairs that it is in."""
        points, labels = solve.points, self.y[solve.rows]
        edges = np.searchsorted(labels, np.arange(loss.classes + 1)).tolist()
        groups = list(map(slice, edges, edges[1:]))
        own = [Segments(self.kernel, points, g, cache_bytes / 2 / loss.classes) for g in groups]
        private = cache_bytes / 4 / threads.count()
        multiples = np.zeros((loss.classes - 1, len(labels)))

        def pair(classes: tuple[int, int]) -> Expansion:
            a, b = classes
            to_a, to_b = (Segments(self.kernel, points, groups[c], private) for c in classes)
            matrix = KernelMatrix(
                self.kernel, points, [groups[a], groups[b]], [[own[a], to_b], [to_a, own[b]]]
            )
            first = labels[matrix.rows] == a
            found = solve(matrix, np.where(first, 1.0, -1.0))
            multiples[np.where(first, b - 1, a), matrix.rows] = found.multiples
            return found._replace(multiples=np.empty(0))

        return _machine(
            solve.rows,
            threads.parallel(pair, list(zip(loss.first, loss.second, strict=True))),
            multiples,
        )

    def nystrom(self, landmarks: int, goal: Goal) -> Machine:
        """The best function in the span of the kernel at some rows drawn at random."""
        rows = np.flatnonzero(self.weights)
        if not self.kernel.definite:
            raise InputError("nystrom needs kernel='rbf', 'laplacian', or 'poly' with coef0 ≥ 0.")
        if len(rows) * min(landmarks, len(rows)) > MOST_FEATURES:
            most = MOST_FEATURES // len(rows)
            raise InputError(f"With {len(rows):,} rows, nystrom can be at most {most:,}.")
        random = np.random.default_rng(goal.seed)
        chosen = np.sort(random.choice(rows, min(landmarks, len(rows)), replace=False))
        frame = self.kernel.frame(self.design)
        centres = self.kernel.points(self.design, frame, chosen)
        root, spanning = square_root(require_finite(self.kernel.between(centres, centres)))
        mapping = solve_triangular(root[spanning], np.eye(len(spanning)), lower=True)
        features = np.empty(
            (len(rows), len(spanning)), np.float32 if len(rows) > 50_000 else np.float64
        )
        for start in range(0, len(rows), 8192):
            some = self.kernel.points(self.design, frame, rows[start : start + 8192])
            features[start : start + 8192] = self.kernel.times(mapping, centres[spanning], some).T
        found, raw = self.linear(Dense(features), rows, goal)
        certificate = replace(found.certificate, method=f"Nyström, {found.certificate.method}")
        return Machine(chosen[spanning], raw[:, :-1] @ mapping, raw[:, -1], certificate)

    def linear(self, features: Design, rows: Array | slice, goal: Goal) -> tuple[Solution, Array]:
        """The machine as a linear model of some rows' features, and its raw coefficients."""
        data = Data.of(features, self.y[..., rows], self.weights[rows], intercept=True)
        penalty = Penalty(np.append(np.ones(features.shape[1]), 0.0))
        found = solve_with_support(Problem(data, self.loss, penalty), self.C, goal)
        return found, data.raw(found.coef)

    def _require_few(self, rows: Array) -> None:
        size, limit = (
            len(rows),
            MOST_JOINT_ROWS if isinstance(self.loss, CrammerSinger) else MOST_ROWS,
        )
        if isinstance(self.loss, OneVsOne):
            size = int(np.sort(np.bincount(self.y[rows]))[-2:].sum())
        if size > limit:
            raise InputError(
                f"An exact kernel fit of this kind takes at most {limit:,} rows at a time, and "
                f"this one has {size:,}. Set nystrom=1000, say, for an approximate fit."
            )

    def _seems_definite(self, points: Points) -> bool:
        some = points[:: -(-len(points) // TESTED_ROWS)]
        matrix = require_finite(self.kernel.between(some, some))
        if np.abs(matrix - matrix.T).max() > 1e-5 * np.abs(matrix).max():
            raise InputError("A precomputed kernel must be symmetric.")
        np.einsum("ii->i", matrix)[:] += 1e-12 * matrix.trace() + 1e-300
        with threads.lend_to_blas(len(matrix)):
            return not lapack.dpotrf(matrix, overwrite_a=1, clean=0)[1]


@dataclass(frozen=True)
class _Binary:
    """Solves for one output, on some of the `rows` of a problem."""

    problem: KernelProblem
    points: Points
    rows: Array
    definite: bool
    goal: Goal

    def __call__(self, matrix: KernelMatrix, y: Array) -> Expansion:
        loss, weights = self.problem.loss, self.problem.weights[self.rows[matrix.rows]]
        if loss.classes and len(np.unique(y)) < 2:  # a class whose weight is zero never wins
            return Expansion(
                np.zeros(len(y)), 1e3 * float(y[:1].sum()), self.goal.certify(0, "one class", 0)
            )

        wanted = self.goal.aim(len(self.rows) <= POLISHED, 1e-12)

        def soft(C: float) -> tuple[Expansion, Margins]:
            caps = C * weights
            box = (
                Box(y, -caps * (y < 0), caps * (y > 0))
                if loss.classes
                else Box(y, -caps, caps, getattr(loss, "epsilon", 0.0))
            )
            found = kernel_dual(matrix, box, self.definite, self.goal, wanted)
            sizes = np.abs(found.multiples)
            return found, Margins(bool((sizes >= caps).any()), sizes.sum(), found.norm_squared)

        if np.inf > self.problem.C:
            return soft(self.problem.C)[0]
        sample = np.arange(0, len(y), -(-len(y) // 200))
        block = matrix.block(sample, sample)
        return hard_margin(soft, float(block.diagonal().mean() - block.mean()) or 1.0)


def _machine(rows: Array, found: list[Expansion], multiples: Array) -> Machine:
    intercepts = np.array([one.intercept for one in found])
    return Machine(rows, multiples, intercepts, worst(one.certificate for one in found))
