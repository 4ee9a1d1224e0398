import pytest
from soundness import KINDS, trial

AS_IF_LARGE = range(10_000, 10_000 + 2 * len(KINDS))
ONCE_FAILED = [615, 1017, 2151, 2714, 2932, 10_313, 10_362]


@pytest.mark.parametrize("seed", [*range(10 * len(KINDS)), *AS_IF_LARGE, *ONCE_FAILED])
def test_the_gap_is_never_below_the_truth(seed):
    found = trial(seed)
    assert found.sound
    assert found.certificate.converged or found.may_stop_short
