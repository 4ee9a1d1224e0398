"""Contributions add up to the score, and are the columns' Shapley values."""

import json
from itertools import combinations
from math import factorial
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import truefit
from truefit import InputError


def total(explained):
    return explained.select(cs.starts_with("contribution_"), "baseline").sum_horizontal().to_numpy()


@pytest.fixture(scope="module")
def grades(shop):
    cuts = np.digitize(shop["spend"], np.quantile(shop["spend"], [0.3, 0.7]))
    grade = np.array(["low", "mid", "top"])[cuts]
    return shop.select("size", "age", "town", "review", grade=pl.Series(grade)).head(400)


def test_every_type_of_column_adds_up_to_the_prediction(shop, shop_model):
    new = shop.with_columns(
        town=pl.when(pl.col("id") % 9 > 0).then("town").otherwise(pl.lit("Rome"))
    )
    explained = shop_model.explain(new)
    used = ["size", "age", "town", "day", "review", "member"]
    assert explained.columns == [
        *("prediction", "score", "baseline"),
        *(f"contribution_{name}" for name in used),
        "terms_review",
    ]
    np.testing.assert_allclose(total(explained), shop_model.predict(new), atol=1e-9)
    np.testing.assert_allclose(explained["baseline"], shop_model.predict(shop).mean())
    lovely = shop["review"].str.contains("lovely")
    assert explained.filter(lovely)["terms_review"].str.contains(r"lovely[^;]*\(\+").all()
    assert shop_model.explain(new.clear()).columns == explained.columns
    alone = shop_model.explain(new.row(5, named=True))
    assert alone.row(0) == pytest.approx(explained.row(5))


def test_contributions_are_shapley_values_against_the_training_rows():
    rng = np.random.default_rng(0)
    a, c = rng.normal(3, 1, 300), rng.choice(["p", "q", "r"], 300)
    b = a + rng.normal(size=300)
    train = pl.DataFrame({"a": a, "b": b, "c": c})
    y = a * b + 3 * (c == "p") * a + rng.normal(0, 0.3, 300)
    model = truefit.fit(train.with_columns(y=y), "y")
    assert sum(effect.pair for effect in model.summary().effects) >= 2
    row = {"a": 4.2, "b": 1.5, "c": "p"}

    def worth(known):
        return model.predict(train.with_columns(**{n: pl.lit(row[n]) for n in known})).mean()

    for name in row:
        others = [other for other in row if other != name]
        value = sum(
            factorial(size) * factorial(2 - size) / 6 * (worth([*known, name]) - worth(known))
            for size in range(3)
            for known in combinations(others, size)
        )
        assert model.explain(row)[f"contribution_{name}"][0] == pytest.approx(value)


def test_classes_explain_the_predicted_score_or_the_one_named(grades):
    model = truefit.fit(grades, "grade", linear=True)
    scores, explained = model.decision_function(grades), model.explain(grades)
    assert explained["prediction"].to_list() == model.predict(grades).tolist()
    np.testing.assert_allclose(total(explained), scores.max(axis=1), atol=1e-9)
    np.testing.assert_allclose(total(model.explain(grades, "mid")), scores[:, 1], atol=1e-9)
    with pytest.raises(InputError, match="no class 'best'"):
        model.explain(grades, "best")
    two = truefit.fit(grades.filter(pl.col("grade") != "mid"), "grade", linear=True)
    for label, sign in ((None, 1), ("top", 1), ("low", -1)):
        odds = sign * two.decision_function(grades)
        np.testing.assert_allclose(total(two.explain(grades, label)), odds, atol=1e-9)


def test_pairs_of_classes_explain_a_mean_margin(grades):
    numbers = grades.select("size", "age", "grade").drop_nulls()
    model = truefit.fit(numbers, "grade", model="linear-svm", multiclass="ovo")
    weights = model.coefficients()
    features = np.c_[np.ones(len(numbers)), numbers.select(*weights["feature"][1:])]
    against = weights["coefficient_mid v top"] - weights["coefficient_low v mid"]
    np.testing.assert_allclose(total(model.explain(numbers, "mid")), features @ against / 2)


def test_a_count_is_explained_on_the_scale_of_its_logarithm(shop):
    visits = shop.select("size", "town", visits=pl.col("spend").abs().round()).head(200)
    model = truefit.fit(visits, "visits", model="poisson")
    np.testing.assert_allclose(np.exp(total(model.explain(visits))), model.predict(visits))


def test_a_kernel_is_refused_and_an_older_file_is_explained(grades):
    with pytest.raises(InputError, match="Cannot explain a kernel SVM"):
        truefit.fit(grades.select("age", "size").head(40), "size", model="svm").explain(grades)
    rows = json.loads(Path(__file__).with_name("format-1.json").read_text("utf-8"))["rows"]
    older = truefit.load(Path(__file__).with_name("format-1.truefit"))
    np.testing.assert_allclose(total(older.explain(rows)), older.predict(rows))
