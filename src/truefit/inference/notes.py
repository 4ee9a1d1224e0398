"""What a coefficient table says of its own limits."""

from functools import partial

import numpy as np

from truefit.arrays import Array
from truefit.inference.aliasing import Aliasing
from truefit.inference.fitted import Fitted
from truefit.inference.gathering import TOLERABLE
from truefit.inference.information import Information
from truefit.inference.request import Request
from truefit.solvers.costs import LARGEST_MATRIX

OVERDISPERSED = 1.5

BIASED = (
    "There are no standard errors or p-values: {}, so the usual ones would be wrong. Unpenalised "
    "LinearRegression, LogisticRegression and PoissonRegressor have them."
)
NOT_KEPT = "The fit kept too little for standard errors. Pass its rows again: summary(X, y)."
OTHER_ROWS = "X, y and sample_weight must be the rows that the model was fitted to: {}."
TOO_FEW_ROWS = "There are no standard errors: there are no more rows than coefficients."
TOO_LARGE = f"There are no standard errors for more than {LARGEST_MATRIX:,} coefficients."
NOT_CONVERGED = "There are no standard errors, because the fit did not converge."
NO_OPTIMUM = (
    "There are no standard errors: some columns separate the target, so no optimum exists and "
    "these coefficients are only where the fit stopped. Use a penalty, or leave those columns out."
)
ENDLESS = (
    "No finite estimate exists for {}: some rows are separated, and predicted perfectly in the "
    "limit. The other estimates and their errors are those of that limit."
)
LONE_ROW = (
    "A coefficient that hinges on one row, such as a level seen once, has no robust standard "
    "error: that row's residual is always zero."
)


def listed(fit: Fitted, columns: Array) -> str:
    names = [repr(fit.names[j]) if j < len(fit.names) else "the intercept" for j in columns[:6]]
    return ", ".join(names) + (f" and {len(columns) - 6:,} more" if len(columns) > 6 else "")


def on_aliasing(fit: Fitted, aliasing: Aliasing) -> list[str]:
    names = partial(listed, fit)
    aliased = np.setdiff1d(aliasing.dropped, aliasing.references)
    notes = [
        f"{fit.names[column]!r} is left out, as it is determined by "
        f"{names(aliasing.causes(column))}. Their coefficients include its effect."
        for column in aliased[:10]
    ]
    if len(aliased) > 10:
        notes.append(f"Likewise {names(aliased[10:])}.")
    if aliasing.empty.any():
        notes.append(
            f"Left out, as the same in every row: {names(np.flatnonzero(aliasing.empty))}."
        )
    return notes


def on_the_fit(
    fit: Fitted, found: Information, statistics: dict[str, float], request: Request, counts: bool
) -> list[str]:
    loss, classical = fit.loss, request.errors == "classical"
    weighted = not found.whole or found.weight != found.rows
    error = found.root.error if found.root else 0.0
    notes = {
        "With no intercept, the null model and R² are measured from zero.": not fit.intercept,
        "Each weight is read as a count of rows.": weighted and counts,
        "Each weight is read as its row's precision. Sampling weights need robust errors.": (
            weighted and not counts and classical
        ),
        "The fit is exact to within rounding, so the errors measure only that.": (
            loss.quadratic and found.losses[0] <= 1e-24 * found.null_losses[0]
        ),
        "The counts vary more than Poisson counts do, so these errors are too small. Use robust "
        "errors.": (
            classical
            and not (loss.quadratic or loss.classes)
            and statistics["deviance"] > OVERDISPERSED * statistics["df_residual"]
        ),
        f"These errors come from the fit's own sums, and may be off by {error / 2:.0e} of their "
        "size. Pass X and y for every digit.": error > TOLERABLE / 100,
    }
    return [note for note, applies in notes.items() if applies]
