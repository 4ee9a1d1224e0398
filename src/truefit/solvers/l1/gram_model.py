"""A quadratic model of the loss on some columns, held as a matrix G:

    minimise  slope·Δ + ½ Δ'GΔ + penalty(coef + Δ)

Coordinate descent runs until it has spent what a Cholesky factor would cost. Then an active-set
method finishes exactly, however correlated the columns are. Along a least-squares path G does not
change, so the factor is only ever updated.
"""

import numpy as np
from scipy.linalg import lapack

from truefit import threads
from truefit.arrays import Array, add_to_diagonal
from truefit.kernels.active_set import INSERTED, Support, active_set, along_a_run
from truefit.kernels.coordinates import Terms, gram_sweeps
from truefit.penalties import movable
from truefit.problem import Hessian
from truefit.problem.data import require_finite

LIFT = 1e-12  # of the diagonal


class GramModel:
    """`coordinates` places its own among a problem's flattened coefficients."""

    def __init__(self, gram: Array) -> None:
        self._gram = require_finite(gram)
        self.columns = self.coordinates = np.arange(len(gram))
        self.bend = self._gram.diagonal().copy()
        self._support: Support | None = None
        self._spare = 5000 / len(gram)  # updates that cost as much as a call of LAPACK

    @classmethod
    def of(cls, hessian: Hessian, columns: Array) -> "GramModel":
        outputs, width = hessian.problem.shape
        model = cls(hessian.of_loss(None if len(columns) == width else columns))
        model.columns = columns
        model._spare *= not hessian.problem.loss.stiffness  # whose steps must be exact
        model.coordinates = (np.arange(outputs)[:, None] * width + columns).ravel()
        return model

    def minimise(self, terms: Terms, coef: Array, slope: Array) -> None:
        """Move `coef` to the minimum, and `slope` with it."""
        self._keep_lift_near(terms.l2)
        for _ in range(50):
            threads.stop_if_abandoned()
            if self._support and active_set(self._gram, terms, self._support, coef, slope, 12):
                return
            used = 1 + np.count_nonzero(coef)
            budget = max(used * (5 + used / 100), self._spare)
            if gram_sweeps(self._gram, terms, coef, slope, budget):
                return
            self._support = self._factor(terms, coef)

    def follow(
        self, terms: Terms, strengths: Array, floor: Array, coef: Array, slope: Array, gap: float
    ) -> Array:
        """The minimum at each multiple of `terms`. The error allowed is never below `floor`, nor
        below what an L2 term turns into that relative `gap`."""
        coefs, done = np.empty((len(strengths), len(coef))), 0
        l1, l2, lower, upper, allowed = terms
        steady = len(strengths) > 1 and not l2.any()  # so one factor serves every strength
        while done < len(strengths):
            one, least = strengths[done], floor
            if gap and not steady:
                if done > 1:
                    self._carry_on(terms, coefs[done - 2], coef, slope)
                size = np.abs(coef) @ l1 + 0.5 * np.square(coef) @ l2  # no more than the objective
                least = floor + one * np.sqrt(gap * size / (1 + np.count_nonzero(coef)) * l2)
            self.minimise(
                Terms(one * l1, one * l2, lower, upper, one * allowed + least), coef, slope
            )
            coefs[done], done = coef, done + 1
            if steady and (support := self._support or self._factor(terms, coef)):
                self._support, rest = support, strengths[done:]
                done += along_a_run(
                    self._gram, terms, rest, floor, support, coef, slope, coefs[done:]
                )
        return coefs

    def _carry_on(self, terms: Terms, before: Array, coef: Array, slope: Array) -> None:
        """Repeat the last move along the path, short of any change of sign."""
        ahead = np.clip(2 * coef - before, terms.lower, terms.upper)
        move = np.where(ahead * coef > 0, ahead - coef, 0.0)
        slope += move @ self._gram
        coef += move

    def _lift(self, l2: Array) -> Array:
        return l2 + LIFT * self.bend

    def _keep_lift_near(self, l2: Array) -> None:
        """A factor made for a slightly larger L2 term still gives good steps."""
        if self._support and l2.any():
            held, wanted = self._support.lift, self._lift(l2)
            if not ((wanted <= held) & (held <= 1.2 * wanted)).all():
                self._support = None

    def _factor(self, terms: Terms, coef: Array) -> Support | None:
        inside = movable(coef, terms.l1, terms.lower, terms.upper) & (self.bend > 0)
        (members,), lift = inside.nonzero(), self._lift(terms.l2)
        size = len(members)
        room = 2 * size + 100 if size < 1000 else size + size // 4
        room = min(room, 2 * len(coef))
        root, places = np.empty((room, room)), np.empty(room, np.intp)
        if size <= INSERTED:  # `active_set` takes so few in one by one, sooner than LAPACK would
            return Support(root, places, np.array([0]), lift)
        places[:size] = members
        matrix = self._gram.take(members, axis=0).take(members, axis=1)
        add_to_diagonal(matrix, lift[members])
        with threads.lend_to_blas(size):
            lower, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
        root[:size, :size] = lower.T
        return None if failed else Support(root, places, np.array([size]), lift)
