"""Finding the best strength, also when it lies beyond the first grid."""

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.selection.grid import automatic_grid, beyond
from truefit.selection.scoring import Estimate
from truefit.selection.validation import Validated, Validator

# In decades. Under an L1 term each weaker fit is dearer, so the search must not overshoot by much.
EXTENSIONS = (2, 2, 2, 2, 2)
L1_EXTENSIONS = (0.3, 0.3, 0.4, 0.5, 0.5, 1, 1, 2, 2, 2)


def search(validator: Validator, grid: int | Array, depth: float) -> Validated:
    """Validate the given strengths, or an automatic grid of that many, extended as need be."""
    if not isinstance(grid, int):
        return validator.validate(grid)
    first, ridge = (
        automatic_grid(validator.problem, grid, depth),
        validator.problem.penalty.l1 is None,
    )
    extensions = () if grid == 1 else EXTENSIONS if ridge else L1_EXTENSIONS
    if validator.gains_by_foresight:
        widest = first
        for decades in extensions:
            widest = np.concatenate(
                [beyond(widest, True, decades), widest, beyond(widest, False, decades)]
            )
        validator.foresee(widest)
    found = validator.validate(first)
    for decades in extensions:
        scores = found.estimate.mean
        # Between separable classes the log loss falls for ever, by ever less.
        scale = np.ptp(scores) if validator.problem.loss.classes else 0.0
        if _still_gaining(scores, 1e-4 * scale):
            found = found.then(
                validator.validate(beyond(found.strengths, False, decades), resume=True)
            )
        elif _still_gaining(scores[::-1], 1e-4 * scale) and ridge:
            found = validator.validate(beyond(found.strengths, True, decades)).then(found)
        else:
            break
    return found


def choose(estimate: Estimate) -> tuple[int, int]:
    """The best point, and the most penalised one within a standard error of it."""
    if np.isnan(estimate.mean).all():
        raise InputError("The scoring is undefined on every fold. Choose another scoring or cv.")
    best = int(np.nanargmax(estimate.mean))
    return best, int(
        np.argmax(estimate.mean >= estimate.mean[best] - np.nan_to_num(estimate.error[best]))
    )


def _still_gaining(scores: Array, negligible: float) -> bool:
    others = np.nan_to_num(scores[:-1], nan=-np.inf).max()
    return bool(scores[-1] > others + negligible + 1e-7 * abs(scores[-1]))
