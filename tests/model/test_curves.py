"""Curves and interactions are found where they exist, and only there."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_limits

import truefit
from truefit.arrays import frozen
from truefit.kernels.splines import spline_sums
from truefit.model import choice
from truefit.model.curves import evidence
from truefit.model.curves.candidates import curves_of
from truefit.tables.features import to_array
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.numeric import Slope

A, B, C, KIND, NOISE = map(pl.col, ["a", "b", "c", "kind", "noise"])


def table(rows, formula, seed=0):
    rng = np.random.default_rng(seed)
    columns = {name: rng.uniform(-3, 3, rows) for name in "abcd"}
    frame = pl.DataFrame(
        columns | {"kind": rng.choice([*"uvw"], rows), "noise": rng.normal(size=rows)}
    )
    return frame.with_columns(y=formula).drop("noise")


@pytest.mark.parametrize(
    ("signal", "columns"),
    [
        (2 * (2 * A).sin(), {"a"}),
        (3 * (B > 1), {"b"}),
        (A * B, {"a", "b"}),
        (C * (KIND == "u").cast(float).sub(1 / 3) * 2, {"c", "kind"}),
    ],
)
def test_a_shape_is_found_and_named(signal, columns):
    train, new = table(1200, signal + 0.5 * NOISE), table(2000, signal * 1.0, seed=1)
    curved, linear = (truefit.fit(train, "y", linear=linear) for linear in (False, True))
    errors = [np.std(model.predict(new) - new["y"].to_numpy()) for model in (curved, linear)]
    assert errors[0] < 0.25 < 0.7 < errors[1]
    assert set(curved.summary().effects[0].columns) == columns
    assert (curved.summary().curved, linear.summary().curved) == (True, False)
    assert linear.summary().features == 7


@pytest.mark.parametrize("classes", [A * B + NOISE > 0, (A * A + B * B + NOISE).clip(0, 8) // 4])
def test_curved_class_boundaries(classes):
    train, new = table(1200, classes), table(2000, classes, seed=1)
    losses = [
        truefit.fit(train, "y", linear=linear).evaluate(new)["log_loss"] for linear in (False, True)
    ]
    assert losses[0] < 0.55 * losses[1]


@pytest.mark.parametrize("seed", range(6))
def test_a_linear_truth_keeps_the_linear_model(seed):
    formula = A - 2 * B + (KIND == "u") + 2 * NOISE
    assert (
        not truefit.fit(table(600, formula > 0 if seed % 2 else formula, seed), "y")
        .summary()
        .curved
    )


def test_a_curve_is_level_beyond_the_data_and_a_line_goes_on():
    train = table(1200, A**3 + A * C + 5 * B + 0.1 * NOISE)
    model = truefit.fit(train.drop("d", "kind"), "y")
    edge = train["a"].max()
    at_edge, far, farther = model.predict({"a": [edge, 30, 1e9], "b": [0] * 3, "c": [1] * 3})
    assert at_edge == far == farther == pytest.approx(edge**3 + edge, abs=1)


def test_a_date_keeps_its_trend_into_the_future():
    day = np.arange(1100)
    sales = 0.1 * day + 9 * np.sin(day / 365.25 * 4 * np.pi) + 5 * (day % 7 == 2)
    frame = pl.DataFrame({"day": pl.Series(day + 18000).cast(pl.Date), "y": sales})
    noisy = frame.with_columns(pl.col("y") + np.random.default_rng(0).normal(size=1100))
    error = truefit.fit(noisy.head(900), "y").predict(frame.tail(200)) - sales[900:]
    assert np.sqrt(np.mean(error**2)) < 4  # holding the trend level would give 11


def test_the_search_never_sees_the_rows_that_judge_it(monkeypatch):
    events, search, row_losses = [], choice.search, choice.row_losses
    monkeypatch.setattr(
        choice, "search", lambda *given: events.append(("fit", set(given[2].y))) or search(*given)
    )
    monkeypatch.setattr(
        choice,
        "row_losses",
        lambda *given: events.append(("judge", set(given[0]))) or row_losses(*given),
    )
    with threadpool_limits(1):  # so that the events of a fold stay together
        truefit.fit(table(600, A * B + NOISE), "y")
    judged = [
        (fit, judge) for (a, fit), (b, judge) in pairwise(events) if (a, b) == ("fit", "judge")
    ]
    assert len(judged) == 10
    assert not any(fit & judge for fit, judge in judged)


def test_the_evidence_for_a_term_is_the_ratio_of_marginal_likelihoods():
    rng = np.random.default_rng(0)
    X, y, penalties = (
        rng.normal(size=(20, 5)),
        rng.normal(size=(20, 1)),
        np.array([1, 1, 3, 3, 3.0]),
    )

    def likelihood(kept):
        covariance = np.eye(20) + (X / penalties)[:, :kept] @ X[:, :kept].T
        return multivariate_normal(cov=covariance).logpdf(y[:, 0])

    root = evidence._covariance_root(X.T @ X, penalties)
    weights = root @ root.T @ X.T @ y
    assert evidence._log_evidence(weights[2:], root[2:], 3, 1) == pytest.approx(
        likelihood(5) - likelihood(2)
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_table_with_nothing_to_find_is_not_searched(seed, monkeypatch):
    monkeypatch.setattr(choice, "search", lambda *_: pytest.fail("It was searched."))
    formula = A - 2 * B + (KIND == "u") + 2 * NOISE
    assert (
        truefit.fit(table(300, formula > 0 if seed % 2 else formula, seed), "y").summary().held_out
    )


@pytest.mark.parametrize("values", [3, 40, 500])
def test_the_screen_sums_over_the_features_of_each_spline(values):
    rng = np.random.default_rng(values)
    x, slope, curvature = (
        rng.integers(values, size=500) ** 2.0,
        *np.split(rng.random((500, 3)), [2], 1),
    )
    rows = Rows({"x": pl.Series(x)}, 500)
    curves = curves_of(Slope(Input("x"), 0.0), rows)
    X, found = to_array(curves, rows), np.zeros((sum(curve.width for curve in curves), 3))
    pieces = np.array([curve.pieces for curve in curves])
    sums = (
        frozen(x),
        np.array(curves[0].knots),
        pieces,
        slope.copy(),
        frozen(curvature[:, 0].copy()),
    )
    spline_sums(*sums, found)
    np.testing.assert_allclose(found, np.hstack([X.T @ slope, X.T**2 @ curvature]), atol=1e-10)
