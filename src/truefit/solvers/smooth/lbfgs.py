"""L-BFGS for the same problem as Newton's method, when a pass is cheap but the Hessian is dear.

Its first guess at the inverse Hessian is one Cholesky factor for each class, built in float32 from
rows sampled by curvature and rebuilt as the curvature moves. The memory of recent steps corrects
the sampling error and supplies the coupling between classes.
"""

from collections import deque
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from truefit import threads
from truefit.arrays import Array, inner
from truefit.problem import Data, Hessian, Point, Problem
from truefit.problem.duality import after_step
from truefit.solvers.factor import free_step
from truefit.solvers.line_search import line_search
from truefit.solvers.result import Goal, Inverse, Solution
from truefit.solvers.smooth.newton_cg import FREE_LIMIT, inverse_penalty, loose_columns

METHOD = "preconditioned L-BFGS"
MEMORY = 30


def lbfgs(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    """Stops uncertified once only an exact Newton step could prove more."""
    random = np.random.default_rng(goal.seed)
    point = problem.start(start)
    gradient = problem.gradient(point)
    loose = loose_columns(problem)
    provable = len(loose) * problem.loss.outputs <= FREE_LIMIT
    provable &= problem.penalty.free.sum() <= problem.data.intercept
    ease = inverse_penalty(problem, loose)
    # The curvature moves most in the first steps, and narrow factors are cheap to rebuild.
    rebuild_at = (1, 4, 8, 30, 60, 120) if problem.data.width > 200 else (1, 2, 4, 8, 16, 32, 64)
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    for iteration in goal.steps(300):
        if iteration in rebuild_at:
            inverse = _sampled_inverse(problem, point, random)
        step = _two_loops(gradient, memory, inverse)
        value = problem.value(point)
        decrement = -0.5 * inner(gradient, step)
        gap = problem.relative(max(decrement, 0.5 * inner(gradient * ease, gradient)), value)
        goal.report(METHOD, iteration, gap)
        if provable and gap <= 0.9 * goal.tol:
            balance = free_step(Hessian(problem, point), gradient, loose)
            bound = after_step(problem, point, balance, goal.tol, goal.keep_dual)
            if bound.gap <= goal.tol:
                certificate = goal.certify(bound.gap, METHOD, iteration)
                return Solution(point.coef + balance, certificate, bound.dual)
        if decrement <= (1e-14 * value if provable else 0.1 * goal.tol * value):
            break
        if not provable and decrement <= 1e-7 * problem.null_loss:
            break  # the classes may be separable, which Newton's method can tell
        if (better := line_search(problem, point, step)) is None:
            break
        moved, before = better.coef - point.coef, gradient
        point, gradient = better, problem.gradient(better)
        if (bend := inner(moved, turned := gradient - before)) > 0:
            memory.append((moved, turned, bend))
    bound = after_step(problem, point, np.zeros_like(gradient), goal.tol, goal.keep_dual)
    return Solution(point.coef, goal.certify(bound.gap, METHOD, iteration), bound.dual)


def _two_loops(
    gradient: Array, memory: deque[tuple[Array, Array, float]], inverse: Inverse
) -> Array:
    step = -gradient
    shares = []
    for moved, turned, bend in reversed(memory):
        shares.append(inner(moved, step) / bend)
        step -= shares[-1] * turned
    step = inverse(step)
    for moved, turned, bend in memory:
        step += (shares.pop() - inner(turned, step) / bend) * moved
    return step


def _sampled_inverse(problem: Problem, point: Point, random: np.random.Generator) -> Inverse:
    data = problem.data
    # At the model without X, every class has the same Hessian but for a factor.
    alike = not point.coef[:, : data.width - data.intercept].any()
    typical = data.moments.squares / data.total_weight
    totals, grams = _sampled_grams(problem, point, alike, int(random.integers(2**31)))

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
