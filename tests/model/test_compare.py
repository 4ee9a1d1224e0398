"""Comparing models: the same folds, no leak, and the one-standard-error rule."""

import numpy as np
import polars as pl
import pytest

from truefit import InputError, compare
from truefit.model.comparing import comparison
from truefit.model.sample import Sample
from truefit.tables.terms.inputs import Rows


def table(n, columns=3, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, columns + 1))
    frame = pl.DataFrame(X[:, 1:], [f"x{j}" for j in range(columns)])
    return frame.with_columns(y=2 * pl.col("x0") + X[:, 0])


def test_the_score_and_its_error_are_those_of_refitting_each_fold():
    frame = table(60).with_columns(w=pl.int_range(60) % 3 + 1.0)
    X, y, w = np.c_[np.ones(60), frame[:, :3]], frame["y"].to_numpy(), frame["w"].to_numpy()
    squares = np.empty(60)
    for train, test in Sample(Rows({}, 60), y, 0).splits(60, seed=4):
        root = np.sqrt(w[train])
        coef = np.linalg.lstsq(X[train] * root[:, None], y[train] * root)[0]
        squares[test] = (y[test] - X[test] @ coef) ** 2
    mean = np.average(squares, weights=w)
    error = np.std(w / w.mean() * (squares - mean), ddof=1) / 60**0.5
    (found,) = compare(frame, "y", models="ols", weight="w", seed=4).models
    assert (found.score, found.size) == (pytest.approx(mean**0.5), 3)
    assert found.standard_error == pytest.approx(error / (2 * mean**0.5))


def test_the_simplest_model_near_the_best_is_recommended():
    sparse = compare(table(150, 20), "y", models="linear,lasso,unpenalised")
    assert sparse.recommended.options == {"model": "lasso"}
    assert sparse.recommended.size < 20
    bent = table(200).with_columns(y=pl.col("y") + 3 * pl.col("x1") ** 2)
    curved = compare(bent, "y", models=["lasso", "auto"])
    assert [model.name for model in curved.models] == ["auto", "lasso"]
    assert curved.recommended.name == "auto"
    assert "baseline" not in curved.verdict()
    noise = compare(table(80).drop("x0"), "y", models="linear")
    assert "none is clearly better than the baseline" in noise.verdict()


def test_encoders_are_learned_from_each_folds_training_rows(monkeypatch):
    seen, learn = [], comparison.learn_all_terms
    monkeypatch.setattr(
        comparison,
        "learn_all_terms",
        lambda c, rows, t: seen.append(rows.count) or learn(c, rows, t),
    )
    compare(table(50), "y", models="ols")
    assert seen == [40] * 5


def test_groups_stop_a_model_from_recognising_people():
    rng = np.random.default_rng(1)
    person = np.arange(30).repeat(8)
    names = [f"p{number}" for number in person]
    y = rng.normal(size=30)[person] + rng.normal(0, 0.3, 240)
    frame = pl.DataFrame({"who": names, "badge": names, "y": y})
    by_row = compare(frame, "y", models="linear", drop="who").best
    by_person = compare(frame, "y", models="linear", group="who").best
    assert by_row.metrics["r2"] > 0.8 > 0.1 > by_person.metrics["r2"]


def test_a_long_table_is_sampled_and_slow_models_are_skipped():
    result = compare(table(40_000, 1), "y", rows=15_000)
    assert (result.rows, result.folds) == (40_000, 2)
    assert abs(result.sampled_rows - 15_000) < 500
    assert list(result.skipped) == ["svm"]
    assert "poisson" not in [model.name for model in result.models]
    assert result.recommended.name == "linear"  # the plainest of those with one feature
    assert "would be slow" in result.skipped["svm"]
    assert result.best.score == pytest.approx(1, abs=3 * result.best.standard_error)


def test_poisson_regression_enters_for_counts_and_wins_where_effects_multiply():
    frame = table(300, 2)
    counts = np.random.default_rng(0).poisson(np.exp(2 + frame["x0"] + frame["x1"] / 2))
    assert compare(frame.with_columns(y=counts), "y").recommended.name == "poisson"


def test_a_fit_with_no_optimum_is_not_recommended():
    frame = table(60).with_columns(y=pl.col("x0") + pl.col("x1") > 0)
    result = compare(frame, "y", models="unpenalised,linear")
    assert {model.name: model.converged for model in result.models}["unpenalised"] is False
    assert result.recommended.name == "linear"


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (50, {"models": "forest"}, "'forest' is not one of linear, auto"),
        (50, {"models": "logistic"}, "not for regression"),
        (50, {"models": "poisson"}, "values below 0"),
        (50, {"rows": 0}, "--rows"),
        (6, {}, "too few rows"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(InputError, match=message):
        compare(table(rows), "y", **options)
