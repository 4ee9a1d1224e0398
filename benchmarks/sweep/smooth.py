"""Least squares, the lasso and logistic regression, on seeded data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
from sklearn import linear_model as sk
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import truefit as tf
from benchmarks.measure import TOLERANCES, Contender, Race
from benchmarks.objectives import logistic, objective, softmax, squared
from benchmarks.rows.common import HAS_INTELEX, liblinear
from benchmarks.sweep.made import awkward, gaussian, table, target, words

TARGET = 3
SMALL = 10_000  # entries, up to which the race is between estimators, with their input checks
LONG = 100_000  # iterations: peers stop on their tolerance


def _fits(name: str, model: Any, X: Any, y: Any, error: Callable, option: str = "") -> Contender:
    """With `option`, at the loosest value of that which will do. Building it is not timed."""
    tolerances = TOLERANCES[::2] if option else (None,)
    models = {tol: clone(model).set_params(**{option: tol} if option else {}) for tol in tolerances}
    return Contender(name, lambda tol: models[tol].fit(X, y), error, tolerances)


def _value(ours: Any, X: Any, y: np.ndarray, model: Any, strength: float) -> float:
    """What `ours` minimises at that alpha or C, for the coefficients of any model."""
    ratio = getattr(ours, "l1_ratio_", ours.l1_ratio)
    if is_classifier(ours):
        loss, size = softmax if y.max() > 1 else logistic, 1 / strength
    else:
        loss, size = squared, strength * (len(y) if ratio else 1)
    coef, intercept = (np.asarray(part, float) for part in (model.coef_, model.intercept_))
    return objective(loss, X, y, coef, intercept, size * ratio, size * (1 - ratio))


def _race(ours: Any, X: Any, classes: int = 0, frame: Any = None, noise: float = 0.5) -> Race:
    y = target(X, classes, noise)
    y = y if classes else y.astype(X.dtype)
    strength = getattr(ours, "C", getattr(ours, "alpha", 0.0))
    value = partial(_value, ours, X, y, strength=strength)
    best = value(clone(ours).set_params(tol=1e-9).fit(X, y))

    def error(model: Any) -> float:
        return value(model) / best - 1

    peers = _classifiers if classes else _lassos if ours.l1_ratio else _ridges
    fits = partial(_fits, X=X, y=y, error=error)
    mine = fits("truefit", ours, X=X if frame is None else frame)
    return Race(mine, list(peers(ours, X, y, fits)), 1e-6, TARGET)


def _ridges(ours: Any, X: Any, y: Any, fits: Callable) -> Any:
    alpha = getattr(ours, "alpha", 0.0)
    if getattr(ours, "positive", False):
        yield fits("scikit-learn", sk.Ridge(alpha, positive=True, max_iter=LONG), option="tol")
    elif sp.issparse(X):
        for solver in ("sparse_cg", "lsqr"):
            yield fits(f"scikit-learn {solver}", sk.Ridge(alpha, solver=solver), option="tol")
    else:
        yield fits("scikit-learn Cholesky", sk.Ridge(alpha, solver="cholesky"))
        if X.size < 10**5 and not alpha:
            yield fits("scikit-learn", sk.LinearRegression())
        if HAS_INTELEX and X.shape[0] > X.shape[1]:
            from sklearnex import linear_model as intelex

            yield fits("intelex", intelex.Ridge(alpha) if alpha else intelex.LinearRegression())


def _lassos(ours: Any, X: Any, y: Any, fits: Callable) -> Any:
    import skglm

    columns = X.tocsc() if sp.issparse(X) else np.asfortranarray(X)
    tall = X.shape[0] > 5 * X.shape[1] and not sp.issparse(X)
    shared = {"alpha": ours.alpha, "l1_ratio": ours.l1_ratio}
    model = sk.ElasticNet(max_iter=LONG, precompute=tall, **shared)
    yield fits("scikit-learn", model, X=columns, option="tol")
    if not tall:
        yield fits("skglm", skglm.ElasticNet(max_iter=1000, **shared), X=columns, option="tol")


def _classifiers(ours: Any, X: Any, y: Any, fits: Callable) -> Any:
    def sklearn(solver: str) -> Contender:
        model = sk.LogisticRegression(
            C=ours.C, l1_ratio=ours.l1_ratio, solver=solver, max_iter=3000
        )
        return fits(f"scikit-learn {solver}", model, option="tol")

    two = y.max() == 1
    error = fits.keywords["error"]  # type: ignore[attr-defined]
    if ours.l1_ratio and two and X.size <= SMALL:
        model = sk.LogisticRegression(
            C=ours.C, l1_ratio=1, solver="liblinear", intercept_scaling=100
        )
        yield fits("scikit-learn liblinear", model, option="tol")
    elif ours.l1_ratio and two:
        import skglm

        model = skglm.SparseLogisticRegression(alpha=1 / ours.C / len(y), max_iter=1000)
        yield fits(
            "skglm", model, X=X.tocsc() if sp.issparse(X) else np.asfortranarray(X), option="tol"
        )
        yield liblinear("LIBLINEAR", f"-s 6 -c {ours.C} -R", sp.csr_matrix(X), y, error, 1)
    elif ours.l1_ratio:
        yield sklearn("saga")
    else:
        if X.shape[1] * (1 if two else y.max() + 1) <= 1000:
            yield sklearn("newton-cholesky")
        yield sklearn("newton-cg")
        if X.shape[1] * y.max() <= 200_000:  # beyond that it is far behind
            yield sklearn("lbfgs")
        if two and sp.issparse(X):
            yield liblinear("LIBLINEAR", f"-s 0 -c {ours.C} -R", X, y, error, 1)


def _tuning(ours: Any, X: Any, classes: int = 0) -> Race:
    """On one grid and the same folds. The final fit is scored, at the strength that it chose."""
    y = target(X, classes, 0.5)
    fitted, name = clone(ours).fit(X, y), "C" if classes else "alpha"
    grid = getattr(fitted, f"{name}s_")
    ours = clone(ours).set_params(**{f"{name}s": grid})

    def error(model: Any) -> float:
        strength = float(np.ravel(getattr(model, f"{name}_"))[0])
        best = fitted.path_.at(strength)
        return _value(fitted, X, y, model, strength) / _value(fitted, X, y, best, strength) - 1

    fits = partial(_fits, X=X, y=y, error=error)
    if classes:
        solver = "newton-cholesky" if X.shape[1] * classes <= 1000 else "newton-cg"
        shared = {"Cs": grid, "l1_ratios": (0,), "scoring": "neg_log_loss", "solver": solver}
        model = sk.LogisticRegressionCV(use_legacy_attributes=False, max_iter=3000, **shared)
    elif fitted.l1_ratio_:
        model = sk.ElasticNetCV(alphas=grid, l1_ratio=fitted.l1_ratio_, max_iter=LONG)
    else:
        theirs = fits("scikit-learn", sk.RidgeCV(grid, cv=ours.cv))
        return Race(fits("truefit", ours), [theirs], 1e-4, TARGET)
    peers = [
        fits(f"scikit-learn, {jobs} job(s)", clone(model).set_params(n_jobs=jobs), option="tol")
        for jobs in ((1, 2) if X.size > 50_000 else (1,))
    ]
    return Race(fits("truefit", ours), peers, 1e-4, TARGET)


def _predicting(
    method: str, X: Any, rows: int, classes: int, store: Callable = lambda X: X
) -> Race:
    y, fitted = target(X[:2000], classes), store(X[:2000])
    ours = (tf.LogisticRegression() if classes else tf.Ridge()).fit(fitted, y)
    theirs = (sk.LogisticRegression() if classes else sk.Ridge()).fit(fitted, y)
    theirs.coef_, theirs.intercept_, new = ours.coef_, ours.intercept_, store(X[:rows])
    expected = getattr(theirs, method)(new)

    def contender(name: str, model: Any) -> Contender:
        call = getattr(model, method)
        return Contender(name, lambda _: call(new), lambda found: np.abs(found - expected).max())

    return Race(contender("truefit", ours), [contender("scikit-learn", theirs)], 1e-5, TARGET)


def _components(X: np.ndarray, count: int) -> Race:
    y = target(X)
    theirs = make_pipeline(PCA(count, random_state=0), sk.LinearRegression())
    expected = clone(theirs).set_params(pca__svd_solver="full").fit(X, y).score(X, y)
    fits = partial(_fits, X=X, y=y, error=lambda model: abs(model.score(X, y) - expected))
    ours = fits("truefit", tf.PrincipalComponentRegression(count))
    return Race(ours, [fits("scikit-learn", theirs)], 1e-6, TARGET)


def _with_levels(ours: Any, rows: int, levels: tuple[int, ...], classes: int = 0) -> Race:
    frame, X = table(rows, levels)
    return _race(ours, X, classes, frame)


def _in_frame(kind: Callable, X: np.ndarray) -> Any:
    return kind({f"x{at}": column for at, column in enumerate(X.T.copy())})


def _from_frame(ours: Any, kind: Callable, X: np.ndarray, classes: int = 0) -> Race:
    """The peers are given the array."""
    return _race(ours, X, classes, _in_frame(kind, X))


LOGISTIC, F32 = tf.LogisticRegression, np.float32
_pandas = partial(_in_frame, pd.DataFrame)

# Each case's name says what the work is.
CASES: dict[str, Callable[[], Race]] = {
    "Least squares, 300 × 10": lambda: _race(tf.LinearRegression(), gaussian(300, 10)),
    "Ridge, 300 × 10": lambda: _race(tf.Ridge(), gaussian(300, 10)),
    "Lasso, 300 × 10": lambda: _race(tf.Lasso(0.01), gaussian(300, 10)),
    "Logistic, 300 × 10": lambda: _race(LOGISTIC(), gaussian(300, 10), 2),
    "Softmax, 100 × 4, 3 classes": lambda: _race(LOGISTIC(), gaussian(100, 4), 3),
    "L1 logistic, 300 × 10": lambda: _race(LOGISTIC(l1_ratio=1), gaussian(300, 10), 2),
    "Ridge, 5,000 × 50": lambda: _race(tf.Ridge(), gaussian(5000, 50)),
    "Lasso, 5,000 × 50, badly conditioned": lambda: _race(tf.Lasso(0.003), awkward(5000, 50)),
    "Logistic, 5,000 × 50": lambda: _race(LOGISTIC(), gaussian(5000, 50), 2),
    "Softmax, 5,000 × 50, 10 classes": lambda: _race(LOGISTIC(), gaussian(5000, 50), 10),
    "Least squares, 10 million × 8": lambda: _race(tf.LinearRegression(), gaussian(10**7, 8)),
    "Ridge, 1 million × 60, float32": lambda: _race(tf.Ridge(), gaussian(10**6, 60, F32)),
    "Ridge, 2,000 × 2,000": lambda: _race(tf.Ridge(), gaussian(2000, 2000)),
    "Ridge, 400 × 30,000": lambda: _race(tf.Ridge(), gaussian(400, 30_000)),
    "Ridge, words 30,000 × 100,000": lambda: _race(tf.Ridge(), words(30_000, 100_000, 40)),
    "Positive ridge, words 5,000 × 20,000": lambda: _race(
        tf.Ridge(positive=True), words(5000, 20_000, 30)
    ),
    "Ridge, frame of 300,000 rows, 50,000 levels": lambda: _with_levels(
        tf.Ridge(), 300_000, (50_000, 30)
    ),
    "Ridge, Polars frame 500,000 × 20": lambda: _from_frame(
        tf.Ridge(), pl.DataFrame, gaussian(500_000, 20)
    ),
    "Lasso, 500,000 × 40": lambda: _race(tf.Lasso(0.01), gaussian(500_000, 40)),
    "Strong lasso, 500 × 10,000": lambda: _race(tf.Lasso(0.08), gaussian(500, 10_000)),
    "Weak lasso, 300 × 3,000, float32": lambda: _race(tf.Lasso(0.005), gaussian(300, 3000, F32)),
    "Elastic net, 1,500 × 1,500, badly conditioned": lambda: _race(
        tf.ElasticNet(0.01), awkward(1500, 1500)
    ),
    "Weak lasso, words 10,000 × 50,000": lambda: _race(tf.Lasso(2e-4), words(10_000, 50_000, 40)),
    "Logistic, 3 million × 8": lambda: _race(LOGISTIC(), gaussian(3 * 10**6, 8), 2),
    "Logistic, 200,000 × 100, float32": lambda: _race(LOGISTIC(), gaussian(200_000, 100, F32), 2),
    "Logistic, 50,000 × 60, badly conditioned": lambda: _race(LOGISTIC(), awkward(50_000, 60), 2),
    "Logistic, pandas frame 100,000 × 20": lambda: _from_frame(
        LOGISTIC(), pd.DataFrame, gaussian(100_000, 20), 2
    ),
    "Weak logistic, 2,000 × 2,000": lambda: _race(LOGISTIC(C=100), gaussian(2000, 2000), 2),
    "Strong logistic, 300 × 20,000": lambda: _race(LOGISTIC(C=0.001), gaussian(300, 20_000), 2),
    "Logistic, words 50,000 × 100,000": lambda: _race(LOGISTIC(), words(50_000, 100_000, 40), 2),
    "Logistic, frame of 300,000 rows, 50,000 levels": lambda: _with_levels(
        LOGISTIC(), 300_000, (50_000, 30), 2
    ),
    "Softmax, 20,000 × 40, 100 classes": lambda: _race(LOGISTIC(), gaussian(20_000, 40), 100),
    "Softmax, words 10,000 × 30,000, 20 classes": lambda: _race(
        LOGISTIC(C=10), words(10_000, 30_000, 40), 20
    ),
    "L1 logistic, 20,000 × 200": lambda: _race(
        LOGISTIC(C=0.01, l1_ratio=1), gaussian(20_000, 200), 2
    ),
    "L1 logistic, words 20,000 × 50,000": lambda: _race(
        LOGISTIC(l1_ratio=1), words(20_000, 50_000, 40), 2
    ),
    "L1 softmax, 3,000 × 60, 5 classes": lambda: _race(
        LOGISTIC(C=0.05, l1_ratio=1), gaussian(3000, 60), 5
    ),
    "Principal components, 20 of 20,000 × 300": lambda: _components(awkward(20_000, 300), 20),
    "Tuned ridge, 300 × 10": lambda: _tuning(tf.RidgeCV(), gaussian(300, 10)),
    "Tuned ridge, 5 folds, 20,000 × 100": lambda: _tuning(
        tf.RidgeCV(20, cv=5), awkward(20_000, 100)
    ),
    "Tuned lasso, 300 × 10": lambda: _tuning(tf.LassoCV(), gaussian(300, 10)),
    "Tuned lasso, 100,000 × 50": lambda: _tuning(tf.LassoCV(), gaussian(100_000, 50)),
    "Tuned elastic net, 200 × 2,000": lambda: _tuning(
        tf.ElasticNetCV(alphas=30, eps=0.01), gaussian(200, 2000)
    ),
    "Tuned logistic, 300 × 10": lambda: _tuning(
        tf.LogisticRegressionCV(Cs=10), gaussian(300, 10), 2
    ),
    "Tuned logistic, 30,000 × 40": lambda: _tuning(
        tf.LogisticRegressionCV(Cs=10), awkward(30_000, 40), 2
    ),
    "Tuned logistic, words 5,000 × 20,000": lambda: _tuning(
        tf.LogisticRegressionCV(Cs=10), words(5000, 20_000, 30), 2
    ),
    "Tuned softmax, 3,000 × 20, 5 classes": lambda: _tuning(
        tf.LogisticRegressionCV(Cs=10), gaussian(3000, 20), 5
    ),
    "Predict, one row": lambda: _predicting("predict", gaussian(2000, 20), 1, 0),
    "Predict, one row of a pandas frame": lambda: _predicting(
        "predict", gaussian(2000, 20), 1, 2, _pandas
    ),
    "Predict, 1 million × 30": lambda: _predicting("predict", gaussian(10**6, 30), 10**6, 0),
    "Probabilities, one sparse row": lambda: _predicting(
        "predict_proba", words(2000, 50_000, 40), 1, 2
    ),
    "Probabilities, 500,000 × 30, float32": lambda: _predicting(
        "predict_proba", gaussian(500_000, 30, F32), 500_000, 2
    ),
    "Probabilities, 100,000 × 30, 20 classes": lambda: _predicting(
        "predict_proba", gaussian(10**5, 30), 10**5, 20
    ),
    "Classes, words 100,000 × 50,000, 10 classes": lambda: _predicting(
        "predict", words(10**5, 50_000, 40), 10**5, 10
    ),
}
