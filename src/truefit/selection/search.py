"""Finding the best strength, also when it lies beyond the first grid."""

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.selection.grid import automatic_grid, beyond
from truefit.selection.scoring import Estimate
from truefit.selection.validation import Validated, Validator

EXTENSIONS = 5
CROWDED = 500  # columns in use under an L1 term, from which each weaker fit is far dearer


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
            found = _weaker(validator, found)
        elif _still_gaining(scores[::-1], 1e-4 * scale) and validator.problem.penalty.l1 is None:
            found = validator.validate(beyond(found.strengths, True)).then(found)
        else:
            break
    return found


def _weaker(validator: Validator, found: Validated) -> Validated:
    """Extend the grid. A crowded L1 model stops once its score has clearly turned: so many columns
    make a smooth curve, where a few can make a dip that later ones mend."""
    more, problem = beyond(found.strengths, False), validator.problem
    if problem.penalty.l1 is None or problem.data.width <= CROWDED:
        return found.then(validator.validate(more, resume=True))
    for piece in np.array_split(more, min(8, len(more))):
        found = found.then(validator.validate(piece, resume=True))
        (mean, error), (best, _) = found.estimate, choose(found.estimate)
        used = np.count_nonzero(found.stretches[-1].coefs[-1].any(axis=0))
        if used > CROWDED and mean[-1] < mean[best] - error[best] / 2:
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
