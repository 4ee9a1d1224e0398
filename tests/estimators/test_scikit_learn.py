"""The estimators behave as scikit-learn's own do."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import truefit
from truefit import estimators


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", estimators.__all__)
def test_check_estimator(name):
    check_estimator(getattr(truefit, name)())
    check_dataframe_column_names_consistency(name, getattr(truefit, name)())


def test_pipeline_in_a_parallel_grid_search():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(PolynomialFeatures(), truefit.LogisticRegression())
    grid = {"logisticregression__C": [1e-6, 1.0]}
    parallel, serial = (GridSearchCV(pipeline, grid, n_jobs=n).fit(X, y) for n in (2, 1))
    assert parallel.best_params_ == {"logisticregression__C": 1.0}
    assert parallel.predict_proba(X) == pytest.approx(serial.predict_proba(X))


def test_clone_and_pickle():
    X, y = load_iris(return_X_y=True)
    model = truefit.LogisticRegression(C=3, reference_class=1).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.certificate_ == model.certificate_
    assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert not hasattr(clone(model), "coef_")
    assert np.array_equal(clone(model).fit(X, y).coef_, model.coef_)
