"""Every kind of model gives the answers of `predict` in every engine."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from engines import ONNX, SQLite, assert_agree
from samples import sample

import truefit as tf
from truefit.model.export.onnx import to_onnx
from truefit.model.export.sql import to_sql
from truefit.tables.terms.numeric import Spline
from truefit.tables.terms.product import Product

pytestmark = pytest.mark.filterwarnings("ignore::truefit.DataWarning")


@cache
def table(rows=150, seed=0):
    random = np.random.default_rng(seed)
    size, age = random.uniform(0, 6, rows), random.integers(0, 9, rows)
    town = random.choice(["Bern", "Köln", "北京", "Oslo"][: 3 + seed], rows)
    score = 2 * np.sin(2 * size) + (town == "北京") * age / 2 + np.cos(size) * np.abs(age - 4)
    score += random.normal(0, 0.3, rows)
    gaps = pl.Series(random.random(rows) < 0.05)
    return pl.DataFrame(
        {
            "size": pl.Series(size * (1 + seed)).set(gaps, None),
            "age": age,
            "town": pl.Series(town).set(gaps.reverse(), None),
            "amount": score,
            "count": random.poisson(np.exp(score / 3)),
            "two": score > 1,
            "four": np.array(["a", "b'", "c\\", "D"])[np.digitize(score, [-1, 1, 3])],
        }
    )


@cache
def fitted(target, rows=150, **options):
    return tf.fit(table(rows).select("size", "age", "town", target), target, **options)


def check(engine, model):
    new = table(60, seed=1)
    assert_agree(engine.predict(model, new), model, new)


@pytest.mark.parametrize("target", ["amount", "two", "four"])
def test_splines_and_products(engine, target):
    model = fitted(target, 1500)
    assert {Spline, Product} <= set(map(type, model.predictor.terms))
    check(engine, model)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("amount", {"model": "lasso"}),
        ("amount", {"model": "huber"}),
        ("count", {"model": "poisson"}),
        ("amount", {"model": "linear-svm"}),
        ("two", {"model": "linear-svm"}),
        *(
            ("four", {"model": model, "multiclass": scheme})
            for model in ("logistic", "linear-svm")
            for scheme in ("ovr", "ovo")
        ),
        ("four", {"model": "linear-svm", "multiclass": "argmax"}),
        ("amount", {"model": "svm"}),
        ("four", {"model": "svm"}),
        ("two", {"model": "svm", "nystrom": 20, "kernel": "laplacian"}),
        ("two", {"model": "svm", "kernel": "poly"}),
        ("amount", {"model": "svm", "kernel": "linear"}),
    ],
    ids=str,
)
def test_table_models(engine, target, options):
    check(engine, fitted(target, **options))


ESTIMATORS = [name for name in tf.__all__ if hasattr(getattr(tf, name), "coef_names_")]
ESTIMATORS.remove("SequenceTagger")


@pytest.mark.filterwarnings("ignore::truefit.ConvergenceWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator(name):
    X, y = sample(0, classes=3)
    model = getattr(tf, name)().fit(X, y + 0.0)
    frame = pl.DataFrame(X, [f"x{j}" for j in range(X.shape[1])])
    for engine in (SQLite(), ONNX()):
        assert_agree(engine.predict(model, frame), model, X)


@pytest.mark.parametrize(
    "model",
    [
        tf.LogisticRegression(reference_class="a"),
        tf.LinearSVC(multiclass="ovo"),
        tf.SVC(kernel="sigmoid", gamma=0.01, probability=True),
    ],
    ids=str,
)
def test_estimators_of_frames_with_categories(engine, model):
    def features(frame):
        return frame.select(pl.col("size").fill_null(0), pl.col("town").fill_null("NA"))

    model.fit(features(table()), table()["four"])
    new = features(table(60, seed=1))
    assert_agree(engine.predict(model, new), model, new)
    with pytest.raises(engine.Error, match="column size"):
        engine.predict(model, table(60, seed=1).with_columns(town=pl.lit("Bern")))


def test_several_targets_and_numbered_categories(engine):
    X = table().select("age", "count").to_pandas().astype({"age": "category"})
    model = tf.Ridge().fit(X, table().select("amount", "two").cast(float).to_numpy())
    new = pl.DataFrame({"age": [0, 8, 3, 20, -1], "count": range(5)})
    assert_agree(engine.predict(model, new), model, new)


def test_a_model_with_no_weights_answers_for_each_row(engine):
    frame = table().select("age", "count")
    model = tf.Lasso(1e6).fit(frame, table()["amount"])
    assert_agree(engine.predict(model, frame), model, frame)


def test_an_empty_table(engine):
    frame = table().head(0)
    assert engine.predict(fitted("four", 1500), frame).is_empty()


@pytest.mark.parametrize(
    "options", [{}, {"multiclass": "ovr"}, {"multiclass": "ovo"}, {"model": "svm"}]
)
def test_huge_scores_neither_overflow_nor_underflow(engine, options):
    model = fitted("four", **options)
    new = pl.DataFrame({"size": [1e9, -1e9, 1e50], "age": [-(10**9), 5, 0], "town": "Bern"})
    assert_agree(engine.predict(model, new), model, new)


def test_huge_rates(engine):
    model = fitted("count", model="poisson")
    new = pl.DataFrame({"size": [1e9, -1e9], "age": [-(10**9), 10**9], "town": "Bern"})
    assert_agree(engine.predict(model, new), model, new)


def test_50000_levels(engine):
    levels = [f"shop {number:x}" for number in range(50_000)]
    frame = pl.DataFrame({"shop": levels})
    model = tf.Ridge().fit(frame.head(2), [0, 1])
    model.categories_[0], model.coef_ = np.array(levels, object), np.arange(50_000.0)
    new = pl.DataFrame({"shop": [*levels[::7], levels[-1], "shop", "shop 0 ", "zzz"]})
    assert_agree(engine.predict(model, new), model, new)


def test_1500_columns(engine):
    X, y = sample(0, 20, 1500, classes=2)
    frame = pl.DataFrame(X > 0, [f"c{j}" for j in range(1500)])
    model = tf.LogisticRegression().fit(frame, y)
    assert_agree(engine.predict(model, frame), model, frame)


def test_150_classes(engine):
    X, y = sample(0, 300, 2)[0], np.arange(300) % 150
    frame = pl.DataFrame(X, ["a", "b"])
    model = tf.LogisticRegression().fit(frame, y)
    assert_agree(engine.predict(model, frame[:20]), model, frame[:20])


def test_a_query_that_is_too_wide_is_refused():
    model = tf.Ridge().fit(*sample(0, 20, 1700))
    with pytest.raises(tf.InputError, match="1,700 columns at once, and PostgreSQL allows 1,664"):
        to_sql(model, "t", "postgresql")


@pytest.mark.parametrize("export", [to_onnx, lambda model: to_sql(model, "t")])
def test_what_cannot_be_exported_is_refused_by_name(export, tmp_path):
    frame = table(40).select("two", note=pl.format("from {} at {}", "four", "age"))
    text = {"types": {"note": "text"}}
    path = tmp_path / "wide.svm"
    path.write_text("".join(f"{n % 2} {n % 2 + 1}:1 {n + 3}:2\n" for n in range(100)))
    for model, message in [
        (
            tf.fit(frame, "two", text="hashed", text_size=64, **text),
            "hashed text of column 'note'.*--text words",
        ),
        (tf.fit(frame, "two", model="svm", **text), "text column 'note'.*--model linear-svm"),
        (tf.fit(path), "LIBSVM"),
        (tf.SVC(kernel="precomputed").fit(np.eye(4), [0, 1, 0, 1]), "precomputed"),
        (tf.SequenceTagger(), "SequenceTagger"),
        (tf.Ridge(), "not fitted"),
    ]:
        with pytest.raises(tf.InputError, match=message):
            export(model)
