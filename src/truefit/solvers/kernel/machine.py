"""Kernel machines for a whole loss: which problems to solve, and by which method."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from truefit import threads
from truefit.arrays import Array
from truefit.certificate import Certificate, worst
from truefit.design import Dense, Design
from truefit.design.similarity import Frame, Kernel, Points
from truefit.errors import InputError
from truefit.losses import CrammerSinger, Loss, OneVsOne
from truefit.penalties import Penalty
from truefit.problem import Data, Problem
from truefit.problem.data import require_finite
from truefit.solvers.factor import square_root
from truefit.solvers.kernel.dual import Expansion
from truefit.solvers.kernel.outputs import SMALL, Outputs
from truefit.solvers.margins.support import solve_with_support
from truefit.solvers.result import Goal

MOST_ROWS = 250_000  # in one exact problem
MOST_JOINT_ROWS = 10_000  # for Crammer–Singer, which factors the whole matrix
MOST_FEATURES = 2_000_000_000  # rows times landmarks: 8 GB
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
        rows = self._rows()
        joint = isinstance(self.loss, CrammerSinger)
        if (size := self._largest(rows)) > (limit := MOST_JOINT_ROWS if joint else MOST_ROWS):
            raise InputError(
                f"An exact kernel fit of this kind takes at most {limit:,} rows at a time, and "
                f"this one has {size:,}. Set nystrom=1000, say, for an approximate fit."
            )
        outputs = self._outputs(rows, self.kernel.frame(self.design), goal, cache_bytes)
        if not outputs.definite and (np.inf == self.C or joint):
            raise InputError("C=inf and multiclass='argmax' need a positive semidefinite kernel.")
        if not joint:
            return _machine(rows, *outputs.solve())
        return self._on_features(Dense(self._root(outputs.points)[0]), rows, goal)[0]

    def linear(self, goal: Goal) -> tuple[Machine, Array]:
        """For the linear kernel: the machine, and its coefficients."""
        if not isinstance(self.loss, OneVsOne):
            return self._on_features(self.design, slice(None), goal)
        if found := self._small_linear_pairs(self.loss, goal):
            return found
        machine, coef = self._on_features(self.design, slice(None), goal)
        multiples = np.take_along_axis(machine.multiples, pairs_of(self.loss)[self.y].T, axis=0)
        return machine._replace(multiples=multiples), coef

    def _small_linear_pairs(self, loss: OneVsOne, goal: Goal) -> tuple[Machine, Array] | None:
        """By their kernel matrices, which is far quicker unless the problems are hard."""
        rows = self._rows()
        if (size := self._largest(rows)) > SMALL or np.inf == self.C or goal.max_iter:
            return None
        frame = self.kernel.frame(self.design)
        outputs = self._outputs(rows, frame, replace(goal, max_iter=20 * size), 0)
        machine = _machine(rows, *outputs.solve())
        if not machine.certificate.gap <= min(goal.tol, 100 * outputs.wanted):
            return None
        coef = np.zeros((loss.outputs, self.design.shape[1]))
        for label, pairs in enumerate(pairs_of(loss)):
            if len(own := np.flatnonzero(outputs.y == label)):
                coef[pairs] += machine.multiples[:, own] @ outputs.points[own].values
        return machine._replace(intercepts=machine.intercepts - coef @ frame.origin), coef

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
        root, spanning = self._root(centres)
        mapping = solve_triangular(root[spanning], np.eye(len(spanning)), lower=True)
        features = np.empty(
            (len(rows), len(spanning)), np.float32 if len(rows) > 50_000 else np.float64
        )
        for start in range(0, len(rows), 8192):
            some = self.kernel.points(self.design, frame, rows[start : start + 8192])
            features[start : start + 8192] = self.kernel.times(mapping, centres[spanning], some).T
        (_, _, intercepts, certificate), coef = self._on_features(Dense(features), rows, goal)
        certificate = replace(certificate, method=f"Nyström, {certificate.method}")
        return Machine(chosen[spanning], coef @ mapping, intercepts, certificate)

    def _root(self, points: Points) -> tuple[Array, Array]:
        """Of their matrix. One of zeros would have no column, so it gets a constant one."""
        gram = require_finite(self.kernel.between(points, points))
        return square_root(gram if gram.trace() else gram + 1)

    def _on_features(
        self, features: Design, rows: Array | slice, goal: Goal
    ) -> tuple[Machine, Array]:
        """The machine as a linear model of some rows' features, and its coefficients."""
        data = Data.of(features, self.y[..., rows], self.weights[rows], intercept=True)
        penalty = Penalty(np.append(np.ones(features.shape[1]), 0.0))
        found = solve_with_support(Problem(data, self.loss, penalty), self.C, goal)
        raw, places = data.raw(found.coef), np.arange(len(self.weights))[rows]
        assert found.dual is not None
        machine = Machine(places, found.dual, raw[:, -1], found.certificate)
        return machine, np.ascontiguousarray(raw[:, :-1])

    def _rows(self) -> Array:
        """Those with weight, by class."""
        rows = np.flatnonzero(self.weights)
        return rows[np.argsort(self.y[rows], kind="stable")] if self.loss.classes else rows

    def _largest(self, rows: Array) -> int:
        """The most rows in one problem."""
        if isinstance(self.loss, OneVsOne):
            return int(np.sort(np.bincount(self.y[rows]))[-2:].sum())
        return len(rows)

    def _outputs(self, rows: Array, frame: Frame, goal: Goal, room: float) -> Outputs:
        kernel, points = self.kernel, self.kernel.points(self.design, frame, rows)
        definite = kernel.definite or (
            kernel.name == "precomputed" and self._seems_definite(points)
        )
        y, weights = self.y[..., rows], self.weights[rows]
        return Outputs(kernel, definite, points, y, weights, self.loss, self.C, goal, room)

    def _seems_definite(self, points: Points) -> bool:
        some = points[:: -(-len(points) // TESTED_ROWS)]
        matrix = require_finite(self.kernel.between(some, some))
        if np.abs(matrix - matrix.T).max() > 1e-5 * np.abs(matrix).max():
            raise InputError("A precomputed kernel must be symmetric.")
        np.einsum("ii->i", matrix)[:] += 1e-12 * matrix.trace() + 1e-300
        with threads.lend_to_blas(len(matrix)):
            return not lapack.dpotrf(matrix, overwrite_a=1, clean=0)[1]


def pairs_of(loss: OneVsOne) -> Array:
    """For each class, the outputs that it takes part in."""
    return np.nonzero(loss.signs.T)[1].reshape(loss.classes, -1)


def _machine(rows: Array, multiples: Array, found: list[Expansion]) -> Machine:
    intercepts = np.array([one.intercept for one in found])
    return Machine(rows, multiples, intercepts, worst(one.certificate for one in found))
