"""L1 penalties, paths and cross-validation."""

from typing import Any
from unittest import mock

import numpy as np
from scipy.signal import lfilter
from sklearn import linear_model as sk
from sklearn.model_selection import PredefinedSplit

import truefit
from benchmarks import datasets
from benchmarks.measure import TOLERANCES, Contender, Race
from benchmarks.objectives import excess, logistic, path_excess, softmax, squared
from benchmarks.outside import outside
from benchmarks.rows.common import default, liblinear, tight, tuned
from truefit.selection import validation


def leave_one_out() -> Race:
    """Ridge leave-one-out, 100 alphas, Fashion-MNIST"""
    images, classes = datasets.fashion()
    X, y, alphas = images / 255, 1.0 * (classes == 6), np.geomspace(1e-2, 1e5, 100)
    ours = truefit.RidgeCV(alphas)
    best = ours.fit(X, y).best_score_

    def error(model: Any) -> float:
        return abs(model.best_score_ / best - 1)

    peers = [default("scikit-learn", sk.RidgeCV(alphas), X, y, error)]
    return Race(default("truefit", ours, X, y, error), peers, 1e-6, 100, X.nbytes)


def _lasso_folds(X: np.ndarray, y: np.ndarray, target: float, order: list[str]) -> Race:
    """Accuracy is the worst point's, on all rows. Ours is scored at its folds' tolerance."""
    best = truefit.fit_path(truefit.Lasso(tol=1e-10), X, y)
    alphas, folds = best.grid, np.arange(len(y)) * 10 // len(y)
    error = path_excess(squared, X, y, best, [{"l1": alpha * len(y)} for alpha in alphas])
    options = {"alphas": alphas, "cv": PredefinedSplit(folds)}
    columns = np.asfortranarray(X)

    def their_path(tol: float) -> tuple:
        means = X.mean(axis=0)
        centred = columns - means, y - y.mean()
        coefs = sk.lasso_path(*centred, alphas=alphas, tol=tol, max_iter=10**6)[1].T
        return coefs, y.mean() - coefs @ means

    def peer(name: str) -> Contender:
        if name in ("glmnet", "adelie"):
            return outside(name, X, y, alphas, folds, error)
        path = {"scikit-learn": their_path, "skglm": skglm_path, "glum": glum_path}[name]

        def validate(tol: float) -> Any:
            if name == "scikit-learn":
                return sk.LassoCV(tol=tol, max_iter=10**6, n_jobs=2, **options).fit(columns, y)
            return [path(tol, folds != fold) for fold in range(11)]

        return Contender(name, validate, lambda found: error(*found), TOLERANCES[2:], trial=path)

    def skglm_path(tol: float, rows: Any = slice(None)) -> tuple:
        from skglm import Lasso

        coefs = Lasso(tol=tol, max_iter=1000).path(np.asfortranarray(X[rows]), y[rows], alphas)[1].T
        return coefs[:, :-1], coefs[:, -1]

    def glum_path(tol: float, rows: Any = slice(None)) -> tuple:
        from glum import GeneralizedLinearRegressor as Model

        model = Model(l1_ratio=1, alpha=list(alphas), alpha_search=True, gradient_tol=tol)
        model.fit(X[rows], y[rows])
        return model.coef_path_, model.intercept_path_

    ours = Contender(
        "truefit",
        lambda _: truefit.LassoCV(**options).fit(X, y),
        lambda path: error(path.coefs, path.intercepts),
        trial=lambda _: truefit.fit_path(truefit.Lasso(tol=1e-4), X, y, grid=alphas),
    )
    return Race(ours, [peer(name) for name in order], 1e-4, target, X.nbytes)


def tall_lasso() -> Race:
    """Lasso, 100 alphas × 10 folds, Fashion-MNIST"""
    images, classes = datasets.fashion()
    return _lasso_folds(images / 255, 1.0 * (classes == 6), 10, ["scikit-learn", "glmnet"])


def wide_lasso() -> Race:
    """The same, 500 × 20,000, neighbouring columns correlated 0.6"""
    random = np.random.default_rng(0)
    X = lfilter([0.8], [1, -0.6], random.standard_normal((500, 20_000)), axis=1)
    signal = X[:, random.choice(20_000, 50, replace=False)] @ random.standard_normal(50)
    y = signal + signal.std() / 3 * random.standard_normal(500)
    return _lasso_folds(np.ascontiguousarray(X), y, 3, ["adelie", "glmnet"])


def sparse_text() -> Race:
    """L1 logistic, R8 tf-idf, C = 10"""
    from skglm import SparseLogisticRegression

    X, topics = datasets.r8()
    y, ours = (topics == "earn").astype(int), truefit.LogisticRegression(C=10, l1_ratio=1)
    error = excess(logistic, X, y, tight(ours, X, y), l1=0.1)
    skglm = SparseLogisticRegression(alpha=0.1 / len(y), max_iter=1000)
    peers = [
        tuned("skglm", skglm, X.tocsc(), y, error),
        liblinear("LIBLINEAR", "-s 6 -c 10 -R", X, y, error, 1),
    ]
    return Race(default("truefit", ours, X, y, error), peers, 1e-6, 2)


def logistic_folds() -> Race:
    """Logistic, 20 Cs × 10 folds, a9a"""
    X, y = datasets.libsvm("a9a")
    Cs, folds = np.geomspace(1e-4, 1e4, 20), np.arange(len(y)) % 10
    train = X[folds > 0], y[folds > 0]
    best = truefit.fit_path(truefit.LogisticRegression(tol=1e-10), *train, grid=Cs)
    error = path_excess(logistic, *train, best, [{"l2": 1 / C} for C in Cs])
    options = {"Cs": Cs, "cv": PredefinedSplit(folds), "scoring": "neg_log_loss"}

    def first_fold(model: Any) -> float:
        path = model.coefs_paths_[0, 0]
        return error(path[..., :-1], path[..., -1])

    theirs = options | {"l1_ratios": (0,), "use_legacy_attributes": False, "max_iter": 10_000}
    peers = [
        tuned(
            f"scikit-learn {solver}",
            sk.LogisticRegressionCV(solver=solver, n_jobs=2, **theirs),
            X,
            y,
            first_fold,
            first=1e-2,
        )
        for solver in ("newton-cholesky", "lbfgs")
    ]

    def our_first_fold(_: Any) -> float:
        """The fold's fits are not kept, so they are caught on their way to being scored."""
        with mock.patch.object(validation, "_predictor", side_effect=validation._predictor) as spy:
            model = truefit.LogisticRegressionCV(n_jobs=1, **options).fit(X, y)
            caught = spy.call_args_list[0].args[0].coefs[:, 0]
        assert len(model.Cs_) == len(caught)
        return error(caught[:, :-1], caught[:, -1])

    ours = Contender(
        "truefit",
        lambda _: truefit.LogisticRegressionCV(**options).fit(X, y),
        float,
        trial=our_first_fold,
    )
    return Race(ours, peers, 1e-4, 10)


def sparse_softmax() -> Race:
    """L1 softmax, R8 tf-idf of single words, 8 classes, 20 Cs over a factor of 20"""
    X, topics = datasets.r8(1)  # glmnet does not converge at weaker penalties
    y, model = np.unique(topics, return_inverse=True)[1], truefit.LogisticRegression(l1_ratio=1)
    best = truefit.fit_path(
        truefit.LogisticRegression(l1_ratio=1, tol=1e-9), X, y, grid=20, eps=0.05
    )
    error = path_excess(softmax, X, y, best, [{"l1": 1 / C} for C in best.grid])
    ours = Contender(
        "truefit",
        lambda _: truefit.fit_path(model, X, y, grid=best.grid),
        lambda path: error(path.coefs, path.intercepts),
    )
    # adelie, skglm and glum have no ungrouped L1 softmax.
    return Race(ours, [outside("glmnet", X, y, 1 / best.grid / len(y), None, error)], 1e-4, 2)


def colon() -> Race:
    """Lasso, 100 alphas × 10 folds, colon cancer 62 × 2,000"""
    table = np.loadtxt(datasets.shared("wide/colon-cancer.txt"))
    X, y = np.ascontiguousarray(table[:, 1:]), table[:, 0]
    return _lasso_folds(X, y, 2, ["adelie", "glmnet", "scikit-learn", "skglm", "glum"])


ROWS = {
    "E": leave_one_out,
    "F": tall_lasso,
    "G": wide_lasso,
    "H1": sparse_text,
    "H2": sparse_softmax,
    "H3": colon,
    "I": logistic_folds,
}
