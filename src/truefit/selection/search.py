"""Finding the best strength, also when it lies beyond the first grid."""

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.selection.grid import automatic_grid, beyond
from truefit.selection.scoring import Estimate
from truefit.selection.validation import Validated, Validator

EXTENSIONS = 5


def search(validator: Validator, grid: int | Array, depth: float) -> Validated:
    """Validate the given strengths, or an automatic grid of that many, extended as need be."""
    if not isinstance(grid, int):
        return validator.validate(grid)
    first, extensions = automatic_grid(validator.problem, grid, depth), EXTENSIONS * (grid > 1)
    if validator.gains_by_foresight:
        widest = first
        for _ in range(extensions):
            widest = np.concatenate([beyond(widest, True), widest, beyond(widest, False)])
        validator.foresee(widest)
    found = validator.validate(first)
    for _ in range(extensions):
        scores = found.estimate.mean
        # Between separable classes the log loss falls for ever, by ever less.
        scale = np.ptp(scores) if validator.problem.loss.classes else 0.0
        if _still_gaining(scores, 1e-4 * scale):
            found = found.then(validator.validate(beyond(found.strengths, False), resume=True))
        elif _still_gaining(scores[::-1], 1e-4 * scale) and validator.problem.penalty.l1 is None:
            found = validator.validate(beyond(found.strengths, True)).then(found)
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
