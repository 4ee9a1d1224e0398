"""What L-BFGS takes for the inverse Hessian before its memory corrects it.

That is one Cholesky factor for each class, built in float32 from rows sampled by curvature and
rebuilt as the curvature moves. Columns that are hardly correlated start with the diagonal alone,
and get factors only if progress is slow.
"""

from functools import partial
from itertools import count

import numpy as np
from scipy.linalg import blas, lapack

from truefit import threads
from truefit.arrays import Array
from truefit.problem import Data, Hessian, Point, Problem
from truefit.solvers.costs import Costs
from truefit.solvers.result import Goal, Inverse
from truefit.solvers.smooth.newton_cg import centred_diagonal

MOVED = 0.01  # a relative fall in the objective, short of which the curvature is much the same


class Guesses:
    """The first guess at the inverse Hessian, made again when that is worth its cost."""

    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._tol = problem, goal.tol
        self._seeds = count(1000 * goal.seed)
        self.gaps: list[float] = []  # since the first guess of the present kind
        self._inverse: Inverse | None = None
        self.diagonal = len(goal.steps(300)) >= 50 and starts_on_the_diagonal(problem)
        self._value = np.inf  # the objective where it was made
        # The curvature moves most in the first steps, and narrow factors are cheap to rebuild.
        self._due = (3, 7, 29, 59, 119) if problem.data.width > 200 else (1, 3, 7, 15, 31, 63)

    def at(self, point: Point, value: float) -> Inverse:
        if self.diagonal and self._lagging():
            self._inverse, self.diagonal, self.gaps = None, False, []
        due = len(self.gaps) in self._due and not self.diagonal
        moved = self._value - value > MOVED * value or len(self.gaps) > 10
        if self._inverse is None or (due and moved):
            self._value, hessian = value, Hessian(self._problem, point)
            self._inverse = (
                _diagonal_inverse(hessian)
                if self.diagonal
                else _sampled_inverse(self._problem, point, next(self._seeds))
            )
        return self._inverse

    def _lagging(self) -> bool:
        """Whether factors, which gain about a digit a pass, would finish sooner at this rate."""
        if len(self.gaps) < 5:
            return False
        earlier, gap = (max(min(gaps), 1e-300) for gaps in (self.gaps[:-3], self.gaps))
        digits, rate = np.log10(gap / (self._tol + 1e-300)), np.log10(earlier / gap) / 3
        costs = Costs(self._problem)
        return bool(digits > rate * (digits + 2 + 3 * costs.sampled_factors / costs.one_pass))


def starts_on_the_diagonal(problem: Problem) -> bool:
    """An overlap well below 1 comes of columns that are mostly zeros, and says nothing."""
    return problem.fully_penalised and 0.6 < problem.data.overlap < 1.5


def _diagonal_inverse(hessian: Hessian) -> Inverse:
    means, scales = centred_diagonal(hessian)

    def inverse(gradient: Array) -> Array:
        out = (gradient - means * gradient[:, -1:]) * scales
        out[:, -1] -= np.vecdot(means, out)
        return out - out.mean(axis=0) if hessian.problem.loss.shift_invariant else out

    return inverse


def _sampled_inverse(problem: Problem, point: Point, seed: int) -> Inverse:
    data = problem.data
    # At the model without X, every class has the same Hessian but for a factor.
    alike = not point.coef[:, : data.width - data.intercept].any()
    typical = data.moments.squares / data.total_weight
    totals, grams = _sampled_grams(problem, point, alike, seed)

    def factor(k: int) -> tuple[Array, Array]:
        # A column that the sample missed must not seem flat.
        diagonal = np.maximum(grams[k].diagonal(), 0.01 * totals[k] * typical) + problem.penalty.l2
        scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
        return _unit_cholesky(grams[k], scale), scale

    factors = threads.parallel(factor, range(len(grams)))

    def inverse(gradient: Array) -> Array:
        out = np.empty_like(gradient)
        for k, row in enumerate(gradient):
            root, scale = factors[0 if alike else k]
            solve = blas.get_blas_funcs("trsv", (root,))
            out[k] = solve(root, solve(root, row * scale, lower=1), lower=1, trans=1) * scale
        return out - out.mean(axis=0) if problem.loss.shift_invariant else out

    return inverse


def _sampled_grams(
    problem: Problem, point: Point, alike: bool, seed: int
) -> tuple[Array, list[Array]]:
    """Each class's total curvature, and an estimate of its Hessian."""
    data, curvature = problem.data, Hessian(problem, point).curvature

    def own(block: Data) -> Array:
        if known is not None:
            return known[:, block.span]
        each = curvature(block).own
        return each.mean(axis=0)[None] if alike else each

    known = None
    if data.resident:
        known = data.each_row(own)
    (totals,) = data.total(lambda block: (own(block).sum(axis=1),))
    wanted = max(4 * data.width, 2000, min(data.rows / 16, 1e8 / data.width**2))
    floors = totals / wanted  # rows above this are all taken, and the rest stand in at it

    def terms(block: Data, classes: list[int], rough: bool) -> tuple[Array, ...]:
        start = getattr(block.span, "start", None) or 0
        draws = block.design.beside(np.random.default_rng([seed, start]).random(block.rows))
        bends, grams = own(block), []
        for k in classes:
            rows = np.flatnonzero(draws * floors[k] < bends[k])
            weights = np.maximum(bends[k][rows], floors[k])
            grams.append(block.design.rows(rows).gram(weights, rough))
        return tuple(grams)

    def sampled(classes: list[int]) -> list[Array]:
        grams = data.total(partial(terms, classes=classes, rough=True), size)
        if all(np.isfinite(gram.diagonal()).all() for gram in grams):
            return grams
        return data.total(partial(terms, classes=classes, rough=False), size)

    size = data.width * data.rows  # so that blocks are few, and each is well sampled
    every = list(range(len(floors)))
    if not data.resident:
        return totals, sampled(every)
    return totals, [gram for (gram,) in threads.parallel(sampled, [[k] for k in every])]


def _unit_cholesky(gram: Array, scale: Array) -> Array:
    """The factor of the scaled matrix with a unit diagonal, raised as little as will do."""
    gram *= scale.astype(gram.dtype)
    gram *= scale.astype(gram.dtype)[:, None]
    factorise = lapack.get_lapack_funcs("potrf", (gram,))
    lift = 30 * np.finfo(gram.dtype).eps
    while True:
        np.fill_diagonal(gram, 1 + lift)
        root, failed = factorise(gram.T, lower=1, clean=0)
        if not failed:
            return root
        lift *= 30
