import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from samples import outputs, sample
from sklearn import linear_model as sk
from sklearn.base import clone

import truefit as tf

MODELS = [
    (tf.Ridge(), 0),
    (tf.Ridge(standardize=True, penalty_factor={"x1": 0}), 0),
    (tf.Ridge(positive=True), 0),
    (tf.Lasso(), 0),
    (tf.Lasso(fit_intercept=False, penalty_factor={"x1": 0}), 0),
    (tf.ElasticNet(standardize=True, upper_bounds=0.3), 0),
    (tf.LogisticRegression(), 2),
    (tf.LogisticRegression(reference_class=1), 3),
    (tf.LogisticRegression(l1_ratio=1), 2),
    (tf.LogisticRegression(l1_ratio=0.5), 3),
]


@pytest.mark.parametrize(("model", "classes"), MODELS)
@pytest.mark.parametrize("shape", [(150, 8), (40, 1200)])
@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_every_point_is_the_model_fitted_alone(model, classes, shape, layout):
    X, y = sample(0, *shape, classes)
    X[:, 0] += 1000 * model.fit_intercept
    weights = np.linspace(0.5, 2, len(y))
    path = tf.fit_path(clone(model).set_params(tol=1e-9), layout(X), y, weights, grid=12, eps=0.01)
    assert all(certificate.converged for certificate in path.certificates)
    for point in (0, 5, 11):
        taken = path[point]
        alone = clone(taken).fit(X, y, weights)
        assert taken.get_params()[path.parameter] == path.grid[point]
        assert taken.coef_.shape == alone.coef_.shape
        assert outputs(taken, X) == pytest.approx(outputs(alone, X), abs=2e-4)
    assert np.array_equal(path.coefs[5], path.at(path.grid[5]).coef_)
    assert np.array_equal(path.intercepts[5], path[5].intercept_)


@pytest.mark.parametrize(("model", "classes"), [MODELS[at] for at in (3, 4, 5, 8, 9)])
def test_an_l1_grid_starts_just_where_the_first_feature_enters(model, classes):
    X, y = sample(1, classes=classes)
    free = len(model.penalty_factor or {})
    assert tf.fit_path(model, X, y, grid=2, eps=0.999).sizes.tolist() == [free, free + 1]


def test_the_lasso_path_is_scikit_learns():
    X, y = sample(2, 60, 100)
    alphas, coefs, _ = sk.lasso_path(X, y, alphas=30, eps=0.01, tol=1e-13, max_iter=10**6)
    path = tf.fit_path(tf.Lasso(fit_intercept=False), X, y, grid=30, eps=0.01)
    assert path.grid == pytest.approx(alphas)
    assert path.coefs == pytest.approx(coefs.T, abs=1e-4)


@pytest.mark.parametrize("name", ["Ridge", "Lasso"])
@pytest.mark.parametrize("shape", [(100, 5), (20, 1500)])
def test_a_given_grid_is_sorted_and_may_reach_zero(name, shape):
    X, y = sample(3, *shape)
    path = tf.fit_path(getattr(tf, name)(), X, y, grid=[0, 1, 0.1])
    assert path.grid.tolist() == [1, 0.1, 0]
    assert path.at(0).predict(X) == pytest.approx(tf.LinearRegression().fit(X, y).predict(X))
    with pytest.raises(tf.InputError, match="not on the grid"):
        path.at(0.5)


def test_only_penalised_models_have_a_path():
    with pytest.raises(tf.InputError, match="alpha or a C"):
        tf.fit_path(tf.LinearRegression(), *sample(0))


def test_plots_show_the_path_and_the_curve(tmp_path):
    X, y = sample(4)
    frame = pd.DataFrame(X, columns=["$cost^$", "_id", "c", "d", "e", "f"])
    model = tf.LassoCV(alphas=20).fit(frame, y)
    figure = Figure()
    left, right = figure.subplots(1, 2)
    tf.plot_path(model, left, scaled=False), tf.plot_cv(model, right)
    figure.savefig(tmp_path / "plots.png")
    drawn = {line.get_label().strip(): line.get_ydata() for line in left.get_lines()}
    assert drawn[r"\$cost^\$"] == pytest.approx(model.path_.coefs[:, 0])
    assert drawn["_id"] == pytest.approx(model.path_.coefs[:, 1])
    points, _, (bars,) = right.containers[0]
    assert np.array(points.get_ydata(), float) == pytest.approx(-model.curve_.mean)
    heights = [np.ptp(bar[:, 1]) for bar in bars.get_segments()]
    assert heights == pytest.approx(2 * model.curve_.error)
    sizes = [label.get_text() for label in right.child_axes[0].get_xticklabels()]
    assert (sizes[0], sizes[-1]) == ("0", "6")
