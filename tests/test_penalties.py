"""A penalty's share of the duality gap, against its definition."""

import numpy as np
import pytest

from truefit.penalties import Penalty

TRIED = np.linspace(-40, 40, 160_001)[:, None]  # holds zero and every bound


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("together", [True, False])
def test_the_slack_is_that_of_the_conjugate_found_by_search(seed, together):
    random = np.random.default_rng(seed)
    l1, l2 = random.choice([0, 0.5, 2], (2, 5))
    l1 += (l2 == 0) & (l1 == 0)
    lower, upper = random.choice([-np.inf, -1, 0], 5), random.choice([np.inf, 0.5], 5)
    penalty = Penalty(l2, l1, (lower, upper) if seed % 2 else None)
    coef = penalty.clip(random.normal(size=(2, 5)) * (random.random((2, 5)) < 0.6))
    pull, tried = random.normal(size=(2, 5)), penalty.clip(TRIED)
    scales, slacks = penalty.slack(coef, pull, np.zeros(5), together)

    def conjugate(force):
        return (force * tried - l1 * np.abs(tried) - 0.5 * l2 * tried**2).max(axis=0).sum()

    assert (scales[0] == scales[1]) or not together
    for own, force, slack in zip(coef, scales[:, None] * pull, slacks, strict=True):
        expected = penalty.value(own[None]) + conjugate(force) - force @ own
        assert slack == pytest.approx(expected, abs=1e-6)


def test_only_an_excess_within_rounding_is_forgiven():
    penalty, coef = Penalty(np.zeros(2), np.array([1.0, 0.0])), np.array([[2.0, 5.0]])
    near, far = (penalty.slack(coef, np.array([[1, e]]), np.full(2, 1e-9)) for e in (1e-10, 1e-8))
    assert np.ravel(near).tolist() == [1, 0]
    assert np.ravel(far).tolist() == [0, 2]


@pytest.mark.parametrize("l1", [None, np.ones(1)])
def test_a_pull_that_is_not_a_number_proves_nothing(l1):
    slacks = Penalty(np.ones(1), l1).slack(np.ones((1, 1)), np.full((1, 1), np.nan), np.zeros(1))[1]
    assert np.isnan(slacks).all()
