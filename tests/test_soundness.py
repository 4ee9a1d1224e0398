"""Seeded random problems over losses, penalties, layouts and units, against cvxpy."""

import warnings

import numpy as np
import pytest
from oracles import minimise, objective
from samples import LAYOUTS, MAIN_LAYOUTS, sample

import truefit as tf


@pytest.mark.parametrize("seed", range(150))
def test_the_gap_is_never_below_the_truth(seed):
    random = np.random.default_rng(seed)
    kind, classes = [("squared", 0), ("logistic", 2), ("softmax", 3)][seed % 3]
    rows, width = random.integers(12, 70), random.integers(4, 40)
    X, y = sample(seed, rows, width, classes, random.uniform(0.2, 1))
    y[:classes] = range(classes)
    X[:, 1] = X[:, 0] + random.choice([0, 1e-3, 1]) * X[:, 1]
    weights = np.r_[np.ones(3), random.integers(0, 4, rows - 3)]
    strength, ratio = 10 ** random.uniform(-3, 1.5), random.choice([0, 0.3, 1])
    bounds = (np.full(width, -0.4), np.full(width, 0.2)) if random.random() < 0.25 else None
    intercept = bool(random.random() < 0.8)
    # The fit sees raw columns, and the oracle the same problem in natural units.
    units = 2.0 ** random.integers(-20, 20, width) if random.random() < 0.5 else np.ones(width)
    origins = units * 2.0 ** random.integers(0, 20, width) * intercept * (random.random() < 0.5)
    options = {
        "l1_ratio": ratio,
        "fit_intercept": intercept,
        "max_iter": random.choice([1, 3, None, None]),
    }
    if bounds:
        options |= {"lower_bounds": bounds[0] / units, "upper_bounds": bounds[1] / units}
    factors = units ** (2 if ratio == 0 else 1)
    terms = weights, strength * ratio * factors / units, strength * (1 - ratio) * factors / units**2
    if classes:
        model = tf.LogisticRegression(C=1 / strength, penalty_factor=factors, **options)
    else:
        model = tf.ElasticNet(strength / weights.sum(), penalty_factor=factors, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.ConvergenceWarning)
        model.fit(LAYOUTS[random.choice(MAIN_LAYOUTS)](X * units + origins), y, weights)

    found = objective(
        kind, X, y, model.coef_ * units, model.intercept_ + model.coef_ @ origins, *terms
    )
    best = objective(kind, X, y, *minimise(kind, X, y, *terms, bounds, intercept), *terms)
    assert 1 - best / found <= model.certificate_.gap + 1e-10
    assert model.certificate_.converged or model.max_iter
