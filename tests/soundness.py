"""Seeded random problems over every loss, penalty and layout, each solved again by cvxpy.

No certificate may claim a smaller gap than there is between the fit and cvxpy's point. The tests
run the first seeds. To run many: `python tests/soundness.py 0 5000`. From seed 10,000 on, the
problems are solved by the methods for large ones.
"""

import sys
import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import combinations
from typing import NamedTuple
from unittest.mock import patch

import cvxpy as cp
import numpy as np
from samples import LAYOUTS, sample
from scipy.optimize import minimize_scalar
from sklearn.metrics.pairwise import pairwise_kernels

import truefit as tf
from truefit.solvers.costs import Costs

SMOOTH = ["squared", "logistic", "softmax", "logistic ovr", "logistic ovo", "poisson", "huber"]
CORNERED = ["hinge", "squared hinge", "hinge ovr", "hinge ovo", "crammer-singer"]
CORNERED += ["insensitive", "squared insensitive"]
KINDS = [*SMOOTH, *CORNERED, "kernel hinge", "kernel insensitive"]


class Trial(NamedTuple):
    kind: str
    layout: str
    certificate: tf.Certificate
    gap: float  # as far as cvxpy's point shows
    may_stop_short: bool

    @property
    def sound(self):
        return self.gap <= self.certificate.gap + 1e-10


def classes_of(kind):
    if kind in ("softmax", "crammer-singer") or kind.endswith(("ovr", "ovo")):
        return 3
    return 2 if kind == "logistic" or kind.endswith("hinge") else 0


def signs_of(kind, y):
    """Rows × binary problems: each row's side, or 0 where it sits out."""
    if kind.endswith("ovo"):
        return np.column_stack([(y == a) * 1.0 - (y == b) for a, b in combinations(range(3), 2)])
    return 2 * np.eye(3)[y] - 1 if kind.endswith("ovr") else 2.0 * y[:, None] - 1


def loss(kind, scores, y, weights, epsilon):
    """Σ weight · loss, of a cvxpy expression for rows × outputs."""
    first = scores[:, 0]
    if kind == "squared":
        return weights @ cp.square(first - y) / 2
    if kind == "poisson":
        saturated = y * np.log(np.maximum(y, 1e-300)) - y
        return weights @ (cp.exp(first) - cp.multiply(y, first) + saturated)
    if kind == "huber":
        return huber(first - y, weights, 1.1 + epsilon) / 2
    if kind.endswith("insensitive"):
        beyond = cp.pos(cp.abs(first - y) - epsilon)
        return weights @ (cp.square(beyond) if "squared" in kind else beyond)
    if kind in ("softmax", "crammer-singer"):
        own = np.eye(3)[y]
        top = cp.log_sum_exp(scores, 1) if kind == "softmax" else cp.max(scores + 1 - own, 1)
        return weights @ (top - cp.sum(cp.multiply(own, scores), 1))
    signs = signs_of(kind, y)
    margins = cp.multiply(signs, scores)
    each = cp.logistic(-margins) if "logistic" in kind else cp.pos(1 - margins)
    each = cp.square(each) if "squared" in kind else each
    return cp.sum(weights @ cp.multiply(np.abs(signs), each))


def huber(residuals, weights, epsilon):
    """Σ weight · (σ + σ·H(residual / σ)), at the best σ."""
    if residuals.variables():
        scale, near = cp.Variable(nonneg=True), cp.Variable(len(weights))
        within = cp.quad_over_lin(cp.multiply(np.sqrt(weights), near), scale)
        return weights.sum() * scale + within + 2 * epsilon * weights @ cp.abs(residuals - near)
    sizes = np.abs(residuals.value)

    def total(log_scale):
        scale = np.exp(log_scale)
        near = np.minimum(sizes, epsilon * scale)
        return weights @ (scale + near**2 / scale + 2 * epsilon * (sizes - near))

    found = minimize_scalar(total, bounds=(-45, 10), options={"xatol": 1e-10})
    return cp.Constant(min(found.fun, 2 * epsilon * weights @ sizes))


def estimator(kind, strength, ratio, total_weight, epsilon, **options):
    """The one that minimises Σ weight · loss + strength · penalty."""
    scheme = kind[-3:] if kind.endswith(("ovr", "ovo")) else "argmax"
    C = 1 / strength if strength else np.inf
    if kind in ("squared", "poisson"):
        build = tf.ElasticNet if kind == "squared" else tf.PoissonRegressor
        return build(alpha=strength / total_weight, l1_ratio=ratio, **options)
    if kind == "huber":
        return tf.HuberRegressor(alpha=strength, l1_ratio=ratio, epsilon=1.1 + epsilon, **options)
    if kind in SMOOTH:
        return tf.LogisticRegression(C=C, l1_ratio=ratio, multiclass=scheme, **options)
    squared = "squared_" * ("squared" in kind)
    if kind == "kernel hinge":
        return tf.SVC(C=C, **options)
    if kind == "kernel insensitive":
        return tf.SVR(C=C, epsilon=epsilon, **options)
    if kind.endswith("insensitive"):
        return tf.LinearSVR(C=C, epsilon=epsilon, loss=f"{squared}epsilon_insensitive", **options)
    return tf.LinearSVC(
        "l1" if ratio else "l2", f"{squared}hinge", C=C, multiclass=scheme, **options
    )


@contextmanager
def as_if_large(wanted):
    """Make every matrix seem dear, so that small problems get the methods of large ones."""
    with ExitStack() as stack:
        if wanted:
            for name in (
                "choose.AT_ONCE",
                "choose.THIN",
                "choose.WHOLE",
                "l1.proximal.WHOLE",
                "l1.working_set.WHOLE",
                "l1.proximal.TINY",
                "l1.lasso_run.FEW",
            ):
                stack.enter_context(patch(f"truefit.solvers.{name}", 0))
            stack.enter_context(patch.object(Costs, "are_few", lambda *_: False))
            stack.enter_context(patch.object(Costs, "cholesky", lambda _, order: 1e7 + order))
        yield


def trial(seed):
    random = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    smooth, kernel, classes = kind in SMOOTH, kind.startswith("kernel"), classes_of(kind)
    rows, width = random.integers(12, 70), random.integers(4, 40)
    if seed >= 1000 and random.random() < 0.1:  # other sizes bring other solvers
        rows, width = [(400, 20), (20, 300), (150, 100)][random.integers(2 if kernel else 3)]
    X, y = sample(seed, rows, width, classes, random.choice([0.1, 0.4, 1]))
    y[:classes] = range(classes)
    y = np.floor(np.exp(y - 2.5)) + (np.arange(rows) == 0) if kind == "poisson" else y
    X[:, 1] = X[:, 0] + random.choice([0, 2**-10, 1]) * X[:, 1]
    weights = np.r_[np.ones(3), random.integers(0, 4, rows - 3)]
    strength, epsilon = 10 ** random.uniform(-3, 1.5), random.choice([0, 0.3])
    ratio = random.choice([0, 0.3, 1] if smooth else [0, 1] if classes and not kernel else [0])
    if smooth and rows > 4 * width and random.random() < 0.3:
        strength = 0
    options = {"max_iter": random.choice([1, 3, 10, None, None, None])}
    low, high, units, origins, factors = -np.inf, np.inf, *np.outer([1, 0, 1], np.ones(width))
    if kernel:
        shape = {"gamma": 10 ** random.uniform(-1, 0.5) / width, "coef0": 1, "degree": 2}
        options |= shape | {"kernel": random.choice(["rbf", "laplacian", "poly"])}
    else:
        # The fit sees raw columns, and cvxpy the same problem in natural units.
        options["fit_intercept"] = bool(random.random() < 0.8)
        if random.random() < 0.5:
            units = 2.0 ** random.integers(-20, 20, width)
        if options["fit_intercept"] and random.random() < 0.5:
            origins = units * 2.0 ** random.integers(0, 16, width)
        factors = units ** (2 if ratio == 0 else 1)
        factors[-1] *= random.choice([0, 1, 1, 1, 5])
        options["penalty_factor"] = factors
    if smooth and random.random() < 0.25:
        low, high = -0.4, 0.2
        options |= {"lower_bounds": low / units, "upper_bounds": high / units}

    layout = str(random.choice(list(LAYOUTS)))
    model = estimator(kind, strength, ratio, weights.sum(), epsilon, **options)
    with warnings.catch_warnings(record=True) as caught, as_if_large(seed >= 10_000):
        warnings.simplefilter("always", tf.ConvergenceWarning)
        model.fit(LAYOUTS[layout](X * units + origins), y, weights)
    if kernel:  # a kernel machine is a linear one on a square root of the kernel matrix
        gram = pairwise_kernels(X, metric=options["kernel"], filter_params=True, **shape)
        values, vectors = np.linalg.eigh(gram)
        X, units, factors = vectors * np.sqrt(values.clip(0)), 1, np.ones(rows)
        fitted = model.dual_coef_ @ X[model.support_], model.intercept_
    else:
        coef = np.atleast_2d(model.coef_)
        fitted = coef * units, model.intercept_ + coef @ origins
        assert np.all((low <= fitted[0]) & (fitted[0] <= high))
    free = np.full((rows, 1), float(options.get("fit_intercept", True)))

    def objective(coef, intercept):
        total = loss(kind, X @ coef.T + free @ intercept, y, weights, epsilon)
        for share, size in ((ratio / units, cp.abs), ((1 - ratio) / 2 / units**2, cp.square)):
            if strength and np.any(share):
                total += cp.sum(size(coef) @ (strength * share * factors))
        return total

    def value(coef, intercept):
        return objective(cp.Constant(coef), np.reshape(intercept, (1, -1))).value

    coef = cp.Variable(fitted[0].shape, bounds=[low, high])
    intercept = cp.Variable((1, len(fitted[0])))
    solve(cp.Problem(cp.Minimize(objective(coef, intercept))))
    found, best = value(*fitted), value(coef.value.clip(low, high), intercept.value)
    separable = any("No optimum exists" in str(warning.message) for warning in caught)
    # An intercept that undoes large origins is rounded, which moves every score a little.
    rounding = 0 if kernel else 4e-16 * weights.sum() * (np.abs(model.coef_) @ origins).sum()
    gap = (found - best - rounding) / max(found, 1e-9 * weights.sum())
    return Trial(kind, layout, model.certificate_, gap, bool(options["max_iter"]) or separable)


def solve(problem):
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            problem.solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND, **tight)
        except cp.SolverError:
            problem.solve(cp.SCS, canon_backend=cp.SCIPY_CANON_BACKEND, eps=1e-9)


def main(first, last):
    counts = Counter()
    for seed in range(first, last):
        try:
            found = trial(seed)
        except Exception as error:
            verdict, found = "failed", repr(error)
        else:
            finished = found.certificate.converged or found.may_stop_short
            verdict = "unsound" if not found.sound else "sound" if finished else "not converged"
        counts[verdict] += 1
        if verdict != "sound":
            print(f"Seed {seed}, {verdict}: {found}", flush=True)
    print(dict(counts))
    return counts["sound"] < last - first


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
