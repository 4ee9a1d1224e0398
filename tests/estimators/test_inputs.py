"""Frames, and clear errors for what cannot be used."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from samples import LAYOUTS, base, sample
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import truefit as tf
from truefit import estimators
from truefit.design.columns import ChunkedColumn
from truefit.estimators.reading import frames

every_estimator = pytest.mark.parametrize("model", [getattr(tf, n) for n in estimators.__all__])


@every_estimator
@pytest.mark.parametrize("layout", ["dense", "csr", "pandas", "polars", "blocks"])
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "1e.200")]
)
def test_a_bad_cell_is_named(model, layout, value, word):
    X, y = base()
    X = np.c_[X, X[:, 0] ** 2]
    fitted = model().fit(LAYOUTS[layout](X), y)
    X[17, 2] = value
    message = rf"{word} in column '[xc]2', row 17"
    with pytest.raises(tf.InputError, match=message):
        model().fit(LAYOUTS[layout](X), y)
    if not np.isfinite(value):
        with pytest.raises(tf.InputError, match=message):
            fitted.predict(LAYOUTS[layout](X))


@every_estimator
def test_bad_rows_are_refused(model):
    X, y = base()
    row_5 = np.arange(200) == 5
    for arguments, message in [
        ((X[:0], y[:0]), "no rows"),
        ((pl.DataFrame(X)[:0], y[:0]), "no rows"),
        ((X[:, :0], y), "no columns"),
        ((X, y[1:]), r"X has 200 rows, and y has the shape \(199,\)"),
        ((X, np.where(row_5, np.nan, y)), "y contains NaN in row 5"),
        ((X, y, np.where(row_5, -1, 1)), "negative in row 5"),
        ((X, y, np.where(row_5, np.inf, 1)), "sample_weight contains infinity in row 5"),
        ((X, y, np.ones(3)), "sample_weight has the shape"),
        ((X, y, np.zeros(200)), "zero for every row"),
        ((np.where(row_5[:, None], np.nan, X), y, 1 - row_5), "NaN in column 'x0', row 5"),
        ((np.ma.masked_where(np.c_[row_5, row_5, row_5], X), y), "NaN in column 'x0', row 5"),
    ]:
        with pytest.raises(tf.InputError, match=message):
            model().fit(*arguments)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 200, "only one class, 'a'"),
        (["a", "b"] * 99 + ["a", None], "missing value .* row 199"),
        (pd.Series(["a", "b"] * 99 + [None, "a"]), "missing value .* row 198"),
        (np.array(["a", 1] * 100, object), "mixes strings and numbers"),
        (np.linspace(0, 1, 200), "continuous"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(tf.InputError, match=message):
        tf.LogisticRegression().fit(base()[0], labels)


@pytest.mark.parametrize(
    ("model", "option"),
    [
        (tf.Ridge(-1), "alpha"),
        (tf.Ridge([1, 2]), "alpha"),
        (tf.Ridge(penalty_factor=[1, 2]), "penalty_factor"),
        (tf.Ridge(penalty_factor=-1), "penalty_factor"),
        (tf.Ridge(standardize={"nope": True}), "standardize names 'nope'"),
        (tf.Ridge(fit_intercept="no"), "fit_intercept"),
        (tf.PrincipalComponentRegression(9), "n_components"),
        (tf.LogisticRegression(C=0), "C must"),
        (tf.LogisticRegression(tol=np.nan), "tol"),
        (tf.LogisticRegression(max_iter=0), "max_iter"),
        (tf.LogisticRegression(l1_ratio=2), "l1_ratio"),
        (tf.LogisticRegression(reference_class=5), "reference_class"),
        (tf.LogisticRegression(class_weight={5: 1}), "class_weight names 5"),
    ],
)
def test_bad_options_are_named(model, option):
    with pytest.raises(tf.InputError, match=option):
        model.fit(*base())
    with pytest.raises(NotFittedError):
        model.predict(base()[0])


def test_a_malformed_sparse_matrix_is_refused():
    X = sp.csr_array(base()[0])
    X.indices[7] = 99
    with pytest.raises(tf.InputError, match="malformed"):
        tf.Ridge().fit(X, base()[1])


def shops():
    return {"x": [1.0, 2, 4, 3, 7, 5], "town": list("bacabc")}, [1.0, 5, 2, 6, 3, 9]


FRAMES = [
    pd.DataFrame,
    lambda c: pd.DataFrame(c).astype({"town": object, "x": "Float64"}),
    lambda c: pd.DataFrame(c).astype({"town": pd.CategoricalDtype(list("zcba"))}),
    lambda c: pd.DataFrame(c).convert_dtypes(dtype_backend="pyarrow"),
    pl.DataFrame,
    lambda c: pl.DataFrame(c).cast({"town": pl.Categorical, "x": pl.Decimal(9, 2)}),
    lambda c: pl.DataFrame(c).cast({"town": pl.Enum(list("zcba"))}),
    lambda c: pl.DataFrame(c).cast({"town": pl.Categorical}).to_arrow(),
]


@pytest.mark.parametrize("frame", FRAMES)
def test_levels_match_by_value_in_any_frame(frame):
    columns, y = shops()
    model = tf.Ridge().fit(frame(columns), y)
    assert model.feature_names_in_.tolist() == ["x", "town"]
    assert model.coef_names_.tolist() == ["x", "town=a", "town=b", "town=c"]
    slope, _, _, c = model.coef_
    for other in FRAMES:
        found = model.predict(other({"x": [1.0, 2.0], "town": ["c", "z"]}))
        assert found - model.intercept_ == pytest.approx([slope + c, 2 * slope])
    with pytest.raises(tf.InputError, match=r"'town' has a missing value .* row 1"):
        model.predict(frame({"x": [1.0, 2.0], "town": ["c", None]}))


def test_mismatched_columns_are_named():
    columns, y = shops()
    frame = pd.DataFrame(columns)
    model = tf.Ridge().fit(frame, y)
    for X, message in [
        (frame[["x"]], "now missing:\n- town"),
        (frame.assign(extra=1), "unseen at fit time:\n- extra"),
        (frame[["town", "x"]], "same order"),
        (frame.assign(x="one"), "Column 'x' has the type"),
        (frame.assign(town=1.5), "Column 'town' has the type"),
        (np.ones((2, 2)), "frame with categories"),
    ]:
        with pytest.raises(tf.InputError, match=message):
            model.predict(X)
    with pytest.raises(tf.InputError, match="Column 'day' has the type datetime"):
        model.fit(frame.assign(day=pd.Timestamp("2020-01-01")), y)
    assert model.n_features_in_ == 2


@pytest.mark.parametrize("model", [tf.Ridge(), tf.LassoCV(alphas=3), tf.LogisticRegression()])
def test_a_frame_in_several_chunks_is_read_where_it_lies(model):
    X, y = sample(0, 90_000, 30, classes=2)
    parts = np.split(X, [7, 30_000, 30_001, 71_234])
    frame = pl.concat([pl.DataFrame(part) for part in parts], rechunk=False)
    assert isinstance(frames.read_frame(frame)[0].values._columns[0], ChunkedColumn)
    found, expected = clone(model).fit(frame, y), clone(model).fit(X, y)
    assert found.coef_ == pytest.approx(expected.coef_, abs=1e-8)
    assert found.predict(frame) == pytest.approx(expected.predict(X))
