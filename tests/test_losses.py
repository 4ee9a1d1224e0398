"""One set of properties, run over every loss."""

import numpy as np
import pytest

from truefit.losses import (
    CrammerSinger,
    Hinge,
    Huber,
    Insensitive,
    Logistic,
    OneVsOne,
    OneVsRest,
    Poisson,
    Softmax,
    Squared,
)

random = np.random.default_rng(0)
ROWS = 50
LOSSES = {
    "squared": (Squared(), random.standard_normal((1, ROWS))),
    "logistic": (Logistic(), random.choice([-1.0, 1.0], ROWS)),
    "softmax": (Softmax(4), random.integers(0, 4, ROWS)),
    "reference softmax": (Softmax(4, reference=True), random.integers(0, 4, ROWS)),
    "squared hinge": (Hinge(squared=True), random.choice([-1.0, 1.0], ROWS)),
    "rounded hinge": (Hinge().rounded(0.7), random.choice([-1.0, 1.0], ROWS)),
    "squared insensitive": (Insensitive(0.3, squared=True), random.standard_normal((1, ROWS))),
    "rounded insensitive": (Insensitive(0.3).rounded(0.7), random.standard_normal((1, ROWS))),
    "rounded Crammer-Singer": (CrammerSinger(4).rounded(0.7), random.integers(0, 4, ROWS)),
    "one against the rest": (OneVsRest(Hinge(squared=True), 4), random.integers(0, 4, ROWS)),
    "pairs": (OneVsOne(Logistic(), 4), random.integers(0, 4, ROWS)),
    "poisson": (Poisson(), random.poisson(2, (1, ROWS)).astype(float)),
    "huber": (Huber(1.35, scale=0.8), random.standard_normal((1, ROWS))),
}
pytestmark = pytest.mark.parametrize(("loss", "y"), LOSSES.values(), ids=LOSSES)


def draws(loss, count):
    return 2 * np.random.default_rng(1).standard_normal((count, loss.outputs, ROWS))


def test_derivatives_match_differences(loss, y):
    scores, change = draws(loss, 2)
    (below, slope_below), (above, slope_above) = (
        loss.evaluate(scores + side * change, y) for side in (-1e-6, 1e-6)
    )
    slope = loss.evaluate(scores, y)[1]
    assert (above - below) / 2e-6 == pytest.approx((slope * change).sum(axis=0), abs=1e-6)
    bent = loss.curvature(scores, y).times(change)
    assert (slope_above - slope_below) / 2e-6 == pytest.approx(bent, abs=1e-6)


def test_the_conjugate_is_tight_at_the_slope_and_a_bound_elsewhere(loss, y):
    scores, other = draws(loss, 2)
    value, slope = loss.evaluate(scores, y)
    assert value + loss.conjugate(slope, y) == pytest.approx((slope * scores).sum(axis=0))
    assert loss.slack(scores, slope, y)[1] == pytest.approx(0, abs=1e-12)
    assert (loss.slack(scores, loss.feasible(other, y), y)[1] >= 0).all()


def test_the_best_constant_has_no_slope(loss, y):
    if isinstance(loss, Hinge | CrammerSinger) and getattr(loss, "cap", 1) == 1:
        pytest.skip("a rounded loss keeps the starting point of the loss that it rounds")
    weights = np.linspace(0, 2, ROWS)
    scores = np.repeat(loss.best_constant(y, weights)[:, None], ROWS, axis=1)
    assert loss.evaluate(scores, y)[1] @ weights == pytest.approx(0, abs=1e-10)


def test_extreme_scores_stay_finite(loss, y):
    scores = 1e5 * draws(loss, 1)[0]
    assert all(np.isfinite(part).all() for part in loss.evaluate(scores, y))
    assert np.isfinite(loss.curvature(scores, y).own).all()
