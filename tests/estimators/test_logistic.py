import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from oracles import objective
from samples import sample
from sklearn import linear_model as sk

import truefit as tf


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.01},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {1: 4}},
    ],
)
def test_it_means_what_it_means_in_scikit_learn(classes, options):
    X, y = sample(0, classes=classes)
    weights = np.linspace(0.5, 2, len(y))
    expected = sk.LogisticRegression(solver="newton-cg", tol=1e-12, **options).fit(X, y, weights)
    if classes > 2:  # a constant added to every intercept means nothing
        expected.intercept_ -= expected.intercept_.mean()
    model = tf.LogisticRegression(**options).fit(X, y, weights)
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-7)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=1e-7)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        assert getattr(model, method)(X) == pytest.approx(getattr(expected, method)(X), abs=1e-6)


@pytest.mark.parametrize("reference", [0, 1, 2])
def test_the_reference_form_is_statsmodels_multinomial_logit(reference):
    X, y = sample(1, classes=3)
    order = [reference, *(k for k in range(3) if k != reference)]
    expected = sm.MNLogit(np.argsort(order)[y], sm.add_constant(X)).fit(disp=False).params.T
    model = tf.LogisticRegression(C=np.inf, reference_class="abc"[reference])
    model.fit(X, np.array(list("abc"))[y])
    found = np.c_[model.intercept_, model.coef_][order]
    assert not found[0].any()
    assert found[1:] == pytest.approx(expected, abs=1e-8)


def test_a_polynomial_too_ill_conditioned_for_its_hessian():
    random = np.random.default_rng(0)
    x = random.uniform(3, 9, 2000)
    y = np.sin(2 * x) + random.logistic(size=2000) > 0
    powers, chebyshev = (
        x[:, None] ** np.arange(1, 11),
        np.polynomial.chebyshev.chebvander(x / 3 - 2, 10),
    )
    expected = sm.Logit(y, chebyshev).fit(disp=False).predict()
    model = tf.LogisticRegression(C=np.inf).fit(powers, y)
    assert model.predict_proba(powers)[:, 1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("size", "classes", "method"),
    [
        ((300, 5, 1), 2, "Newton"),
        ((40, 2000, 1), 3, "Newton in the row space"),
        ((20_000, 80, 1), 5, "preconditioned L-BFGS"),
        ((2000, 6000, 0.005), 2, "dual coordinate ascent"),
        ((2000, 6000, 0.005), 3, "Newton-CG"),
    ],
)
def test_each_kind_of_problem_gets_its_method_and_the_optimum(size, classes, method):
    X, y = sample(2, size[0], size[1], classes, size[2])
    X = sp.csr_array(X) if size[2] < 1 else X
    model = tf.LogisticRegression(C=0.1).fit(X, y)
    expected = sk.LogisticRegression(C=0.1, solver="newton-cg", tol=1e-10).fit(X, y)
    assert model.certificate_.method == method
    kind = "logistic" if classes == 2 else "softmax"
    found, best = (objective(kind, X, y, m.coef_, m.intercept_, l2=10) for m in (model, expected))
    assert found == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1.0, 1.0], [7, 10**12]])
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pd.Categorical])
def test_labels_come_back_as_given(labels, container):
    X, y = sample(3, classes=2)
    model = tf.LogisticRegression().fit(X, container([labels[k] for k in y]))
    expected = [labels[k] for k in tf.LogisticRegression().fit(X, y).predict(X)]
    assert model.predict(X).tolist() == expected
    assert type(model.classes_.tolist()[0]) is type(labels[0])


def test_a_class_with_no_weight_is_deleted():
    X, y = sample(4, classes=3)
    weighted = tf.LogisticRegression(class_weight="balanced").fit(X, y, y != 0)
    deleted = tf.LogisticRegression(class_weight="balanced").fit(X[y != 0], y[y != 0])
    assert weighted.classes_.tolist() == [1, 2]
    assert weighted.coef_ == pytest.approx(deleted.coef_)


def test_a_class_weight_of_zero_keeps_the_class_but_never_predicts_it():
    X, y = sample(4, classes=3)
    model = tf.LogisticRegression(class_weight={0: 0}).fit(X, y)
    assert model.predict_proba(X)[:, 0] == pytest.approx(0, abs=1e-6)


def test_a_warm_start_saves_steps():
    X, y = sample(5, classes=3)
    model = tf.LogisticRegression(warm_start=True).fit(X + 100, y)
    cold = model.coef_
    assert model.fit(X + 100, y).n_iter_[0] == 1
    assert model.coef_ == pytest.approx(cold)
