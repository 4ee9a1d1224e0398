import pytest
from soundness import KINDS, trial


@pytest.mark.parametrize("seed", [*range(10 * len(KINDS)), 615, 1017, 2151, 2714, 2932])
def test_the_gap_is_never_below_the_truth(seed):
    found = trial(seed)
    assert found.sound
    assert found.certificate.converged or found.may_stop_short
