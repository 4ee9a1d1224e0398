"""Every solver for smooth problems, forced in turn, against cvxpy."""

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from oracles import minimise, objective
from samples import sample

from truefit.design import as_design
from truefit.losses import Logistic, Softmax, Squared
from truefit.penalties import Penalty
from truefit.problem import Data, Problem
from truefit.solvers import Goal, solve
from truefit.solvers.margins.dual_descent import dual_descent
from truefit.solvers.row_space import in_row_space
from truefit.solvers.smooth import guesses
from truefit.solvers.smooth.lbfgs import lbfgs
from truefit.solvers.smooth.newton import newton
from truefit.solvers.smooth.newton_cg import newton_cg
from truefit.solvers.squared.least_squares import least_squares

KINDS = {"squared": 0, "logistic": 2, "softmax": 3}
SOLVERS = {
    "least squares": (least_squares, ["squared"]),
    "least squares in the row space": (in_row_space(least_squares), ["squared"]),
    "newton": (newton, KINDS),
    "newton in the row space": (in_row_space(newton), KINDS),
    "newton-cg": (newton_cg, KINDS),
    "lbfgs": (lbfgs, ["logistic", "softmax"]),
    "dual": (dual_descent, ["squared", "logistic"]),
}
PAIRS = [(name, kind) for name, (_, kinds) in SOLVERS.items() for kind in kinds]


def pose(kind, X, y, weights, l2, intercept):
    loss, targets = {
        "squared": (Squared(), y[None]),
        "logistic": (Logistic(), 2.0 * y - 1),
        "softmax": (Softmax(3), y),
    }[kind]
    data = Data.of(as_design(X), targets, weights, intercept)
    return Problem(data, loss, Penalty(np.append(l2, [0.0] * intercept)))


def value_of(solution, problem, kind, X, y, weights, l2):
    raw = problem.data.raw(solution.coef)
    offset = raw[:, -1] if problem.data.intercept else 0
    return objective(kind, X, y, raw[:, : X.shape[1]], offset, weights, l2=l2)


@pytest.mark.parametrize(("name", "kind"), PAIRS)
@pytest.mark.parametrize(("rows", "columns"), [(80, 6), (25, 60)])
@pytest.mark.parametrize("intercept", [True, False])
def test_each_solver_is_right_and_never_claims_too_much(name, kind, rows, columns, intercept):
    X, y = sample(1, rows, columns, KINDS[kind], density=0.3)
    random = np.random.default_rng(1)
    weights, l2 = random.integers(0, 3, rows) / 2, random.uniform(0.5, 2, columns)
    best = objective(
        kind, X, y, *minimise(kind, X, y, weights, l2=l2, intercept=intercept), weights, l2=l2
    )
    for stored in (X, sp.csr_array(X)):
        problem = pose(kind, stored, y, weights, l2, intercept)
        for goal in (Goal(max_iter=1), Goal(max_iter=3), Goal(tol=1e-2), Goal()):
            solution = SOLVERS[name][0](problem, None, goal)
            value = value_of(solution, problem, kind, X, y, weights, l2)
            assert (value - best) / value <= solution.certificate.gap + 1e-12
            assert solution.certificate.converged or goal.max_iter


@pytest.mark.parametrize("name", ["newton-cg", "lbfgs", "newton in the row space"])
@pytest.mark.parametrize("kind", ["logistic", "softmax"])
def test_iterative_solvers_cope_with_raw_columns(name, kind):
    X, y = sample(2, 300, 8, KINDS[kind])
    X = X * [3e7, 1, 1e-6, 1, 1, 1e12, 1, 1] + [1.7e9, 0, 0, 5e4, 0, 0, 0, 0]
    problem = pose(kind, X, y, None, np.ones(8), True)
    exact, found = newton(problem, None, Goal()), SOLVERS[name][0](problem, None, Goal())
    assert found.certificate.converged
    values = [value_of(s, problem, kind, X, y, 1.0, 1.0) for s in (exact, found)]
    assert values[1] == pytest.approx(values[0], rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_conjugate_gradients_without_a_penalty(kind):
    X, y = sample(3, 300, 8, KINDS[kind])
    X = np.c_[X, 3 * X[:, 0]]
    problem = pose(kind, sp.csr_array(X), y, None, np.zeros(9), True)
    exact, found = newton(problem, None, Goal()), newton_cg(problem, None, Goal())
    assert found.certificate.converged
    assert found.certificate.measure == "Newton decrement"
    scores = [problem.data.design.matvec(solution.coef) for solution in (exact, found)]
    assert scores[1] == pytest.approx(scores[0], abs=1e-4)
    if kind == "squared":
        assert found.coef == pytest.approx(exact.coef, abs=1e-7)  # the shortest solution


@pytest.mark.parametrize("kind", KINDS)
def test_conjugate_gradients_that_run_out_of_patience_claim_no_more_than_they_have(kind):
    X, y = sample(4, 200, 30, KINDS[kind])
    X = X.cumsum(axis=1)
    problem = pose(kind, X, y, None, np.full(30, 0.01), True)
    hasty, exact = newton_cg(problem, None, Goal(), patience=5), newton(problem, None, Goal())
    found, best = (value_of(s, problem, kind, X, y, 1.0, 0.01) for s in (hasty, exact))
    assert 1e-3 < (found - best) / found <= hasty.certificate.gap


@pytest.mark.parametrize("kind", ["logistic", "softmax"])
@pytest.mark.parametrize("hidden", [0, 30])
def test_lbfgs_takes_factors_only_where_the_diagonal_is_slow(kind, hidden, monkeypatch):
    """A few columns nearly repeat others, which a glance at the rows does not show."""
    X, y = sample(4, 3000, 300, KINDS[kind])
    X[:, :hidden] = X[:, 100 : 100 + hidden] + np.geomspace(0.3, 0.003, hidden) * X[:, :hidden]
    problem = pose(kind, X, y, None, np.full(300, 1.0), True)
    monkeypatch.setattr(
        guesses, "_sampled_inverse", factors := Mock(wraps=guesses._sampled_inverse)
    )
    found = lbfgs(problem, None, Goal())
    assert guesses.starts_on_the_diagonal(problem)
    assert factors.called == bool(hidden)
    assert found.certificate.converged
    best, ours = (
        problem.value(problem.evaluate(one.coef)) for one in (newton(problem, None, Goal()), found)
    )
    assert 1 - best / ours <= found.certificate.gap


def test_overlap_is_the_mean_square_eigenvalue_of_the_correlations():
    X, y = sample(4, 2000, 200, density=1)
    for columns in (X * np.geomspace(1e-4, 1e4, 200) + 1e6, X + np.roll(X, 1, axis=1)):
        expected = np.square(np.corrcoef(columns.T)).sum() / 200 - 200 / 2000
        assert Data.of(as_design(columns), y, None, True).overlap == pytest.approx(expected, 0.15)


def test_correlated_columns_are_handed_over_to_a_factor():
    X, y = sample(4, 700, 400, 2)
    X, l2 = X.cumsum(axis=1), np.full(400, 0.1)
    problem = pose("logistic", X, y, None, l2, True)
    found = solve(problem, Goal())
    assert found.certificate.method == "Newton-CG, then Newton"
    assert found.coef == pytest.approx(newton(problem, None, Goal()).coef, abs=1e-5)


def test_an_unpenalised_softmax_too_large_for_a_factor_is_still_certified(monkeypatch):
    X, y = sample(5, 20_000, 40, 3)
    problem = pose("softmax", X, y, None, np.zeros(40), True)
    exact = newton(problem, None, Goal())
    monkeypatch.setattr("truefit.solvers.costs.LARGEST_MATRIX", 100)
    found = solve(problem, Goal())
    assert found.certificate.converged
    assert found.certificate.method == "preconditioned L-BFGS, then Newton-CG"
    assert found.coef == pytest.approx(exact.coef, abs=1e-3)


@pytest.mark.parametrize("patience", range(40))
def test_a_step_cut_short_is_not_taken_for_a_small_decrement(patience):
    X, y = sample(4, 200, 30, 2)
    problem = pose("logistic", X.cumsum(axis=1).cumsum(axis=1), y, None, np.full(30, 0.01), True)
    assert not newton_cg(problem, None, Goal(1e-4, prove=False), patience).certificate.converged
