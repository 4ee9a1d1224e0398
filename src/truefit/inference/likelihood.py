"""The coefficient table of a maximum-likelihood fit. Least squares is one, under normal noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.inference import sandwich
from truefit.inference.aliasing import Aliasing
from truefit.inference.gathering import TOLERABLE, towards_the_limit
from truefit.inference.information import Information
from truefit.inference.summary import FitSummary
from truefit.losses import Loss
from truefit.problem import Problem
from truefit.solvers.costs import LARGEST_MATRIX

FEW_CLUSTERS = 30
OVERDISPERSED = 1.5


class Request(NamedTuple):
    errors: str = "classical"
    groups: Array | None = None  # each row's cluster, counted from zero
    level: float = 0.95
    frequencies: bool | None = None  # whether weights count rows; by default, if they are whole


@dataclass(frozen=True)
class Fitted:
    """A fit, and the words for it."""

    title: str
    loss: Loss
    raw: Array  # K × p, with any intercept last
    intercept: bool
    names: Sequence[str]
    outputs: Sequence[str] = ()
    categories: Sequence[Sequence[int]] = ()  # each one's columns, the reference level first
    spared: Sequence[int] = ()  # columns to keep in place of others that they are aliased with

    def plain(self, *notes: str) -> FitSummary:
        """The coefficients alone."""
        order = self.order(np.ones(self.raw.shape[1], bool))
        coef = self.raw[:, order]
        names = tuple(map([*self.names, "(intercept)"].__getitem__, order.tolist()))
        outputs = tuple(self.outputs) if len(coef) > 1 else ()
        return FitSummary(self.title, names, coef if outputs else coef[0], outputs, notes=notes)

    def order(self, shown: Array) -> Array:
        """The positions of those columns, with the intercept first."""
        return np.roll(np.flatnonzero(shown), int(self.intercept))


def tabulate(
    fit: Fitted, found: Information, request: Request, problem: Problem | None = None
) -> FitSummary:
    """For one target. Errors other than classical need the rows, as a `problem`."""
    loss, root = fit.loss, found.root
    if root is None:
        return fit.plain(TOO_LARGE if fit.raw.size > LARGEST_MATRIX else TOO_FEW_ROWS)
    frequencies = found.whole if request.frequencies is None else request.frequencies
    count = found.count(frequencies)
    aliasing = Aliasing.of(root, fit.categories, fit.intercept, fit.spared)
    estimated = ~aliasing.empty
    estimated[aliasing.dropped] = False
    basis = root.basis().reshape(-1, *fit.raw.shape)

    def restated(raw: Array) -> Array:
        raw = aliasing.restate(raw)
        # Where only differences between classes mean anything, the first is the reference.
        return raw[..., 1:, :] - raw[..., :1, :] if loss.shift_invariant else raw

    coef, changes = restated(fit.raw), restated(root.raw(basis))
    rank = len(coef) * int(estimated.sum())
    if not rank:
        return fit.plain("No column varies, so there is nothing to test.")
    if count <= rank:
        return fit.plain(TOO_FEW_ROWS)

    shown = np.ones(len(estimated), bool)
    shown[aliasing.references] = False
    order = fit.order(shown)
    endless = np.zeros(coef.shape, bool)
    if found.earlier:
        before = restated(root.raw(found.earlier.basis().reshape(basis.shape)))
        endless = estimated & (
            np.square(changes).sum(axis=0) > 1.01 * np.square(before).sum(axis=0)
        )
    changes = changes[..., order].reshape(len(changes), -1)
    unknown = (endless | ~estimated)[:, order].ravel()
    statistics = _statistics(fit, found, count, rank, frequencies)
    notes = _aliasing_notes(fit, aliasing) + _notes(fit, found, statistics, request, frequencies)
    if endless.any():
        notes.insert(0, ENDLESS.format(_listed(fit, np.flatnonzero(endless.any(axis=0)))))
    df = count - rank if loss.quadratic else np.inf
    if request.errors == "classical":
        covariance = statistics.get("noise_std", 1.0) ** 2 * (changes.T @ changes)
    else:
        assert problem is not None
        for name in ("f", "likelihood_ratio", "model_p_value"):  # they trust the model's noise
            statistics.pop(name, None)
        meat = _meat(problem, fit, basis, request, frequencies, count, rank)
        covariance = changes.T @ meat.matrix @ changes
        if meat.clusters:
            statistics["clusters"] = meat.clusters
            df = meat.clusters - 1 if loss.quadratic else df
            if meat.clusters < FEW_CLUSTERS:
                notes.append(
                    f"With only {meat.clusters} clusters, the errors tend to be too small."
                )
        if meat.lone is not None and meat.lone.any():
            from_lone = (changes * (meat.lone @ changes)).sum(axis=0)
            hinging = ~unknown & (from_lone > 0.1 * np.square(changes).sum(axis=0))
            covariance[hinging] = covariance[:, hinging] = np.nan
            notes += [LONE_ROW] * bool(hinging.any())
    covariance[unknown] = covariance[:, unknown] = np.nan

    labels = [*fit.names, "(intercept)"]
    outputs = tuple(fit.outputs[-len(coef) :]) if len(coef) > 1 else ()
    shape = (len(outputs), -1) if outputs else (-1,)
    return FitSummary(
        fit.title,
        tuple(labels[column] for column in order),
        np.where(unknown, np.nan, coef[:, order].ravel()).reshape(shape),
        outputs,
        np.sqrt(np.maximum(covariance.diagonal(), 0)).reshape(shape),
        covariance,
        request.errors,
        float(df),
        request.level,
        "" if loss.quadratic else "odds_ratio" if loss.classes else "rate_ratio",
        tuple(labels[column] for column in sorted(aliasing.references)),
        statistics,
        tuple(notes),
    )


def tabulate_separated(fit: Fitted, request: Request, problem: Problem) -> FitSummary:
    """For a fit with no optimum: the coefficients that are finite all the same."""
    if (limit := towards_the_limit(problem, problem.data.shifted(fit.raw))) is None:
        return fit.plain(NO_OPTIMUM)
    coef, found = limit
    return tabulate(replace(fit, raw=problem.data.raw(coef)), found, request, problem)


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


def read_errors(errors: Any, grouped: bool, name: str = "errors") -> str:
    kinds = {"classical": "classical", "robust": "HC1", "clustered": "clustered"}
    kinds |= {kind.lower(): kind for kind in sandwich.LEVERAGE_POWERS}
    if errors is None:
        return "clustered" if grouped else "classical"
    if (kind := (kinds | {"cluster": "clustered"}).get(str(errors).lower())) is None:
        raise InputError(
            f"{name} must be classical, robust, clustered, HC0, HC1, HC2 or HC3, not {errors!r}."
        )
    return kind


def check_errors(kind: str, classes: int) -> None:
    if sandwich.LEVERAGE_POWERS.get(kind) and classes > 2:
        raise InputError(f"{kind} errors are not defined for more than 2 classes. Use HC0 or HC1.")


def _meat(
    problem: Problem,
    fit: Fitted,
    basis: Array,
    request: Request,
    frequencies: bool,
    count: float,
    rank: int,
) -> sandwich.Meat:
    """With the usual corrections for small samples."""
    coef, kind = problem.data.shifted(fit.raw), request.errors
    if request.groups is not None:
        meat = sandwich.clustered(problem, coef, basis, request.groups)
        if meat.clusters < 2:
            raise InputError("Clustered errors need at least 2 groups among the rows with weight.")
        factor = meat.clusters / (meat.clusters - 1) * (count - 1) / (count - rank)
    else:
        check_errors(kind, fit.loss.classes)
        meat = sandwich.robust(problem, coef, basis, kind, frequencies)
        factor = count / (count - rank) if kind == "HC1" else 1.0
    return meat._replace(matrix=factor * meat.matrix)


def _statistics(
    fit: Fitted, found: Information, count: float, rank: int, frequencies: bool
) -> dict[str, float]:
    loss, null_loss = found.losses[0], found.null_losses[0]
    df = count - rank
    tested = rank - fit.intercept * (len(fit.raw) - fit.loss.shift_invariant)
    gain = max(null_loss - loss, 0.0)
    with np.errstate(all="ignore"):
        if fit.loss.quadratic:
            log_likelihood = -count / 2 * (np.log(4 * np.pi * loss / count) + 1)
            log_likelihood += 0.0 if frequencies else found.log_weights / 2
            f = np.divide(gain, tested) / (loss / df)
            own = {
                "noise_std": np.sqrt(2 * loss / df),
                "r2": gain / null_loss,
                "adjusted_r2": 1 - loss / df / (null_loss / (count - fit.intercept)),
                "f": f,
                "model_p_value": fdtrc(tested, df, f),
            }
        else:
            log_likelihood, null = found.saturated - loss, found.saturated - null_loss
            own = {
                "pseudo_r2": 1 - log_likelihood / null,
                "deviance": 2 * loss,
                "likelihood_ratio": 2 * gain,
                "model_p_value": chdtrc(tested, 2 * gain),
                "null_log_likelihood": null,
            }
    own |= {
        "observations": count,
        "df_residual": df,
        "log_likelihood": log_likelihood,
        "aic": 2 * rank - 2 * log_likelihood,
        "bic": np.log(count) * rank - 2 * log_likelihood,
    }
    skipped = () if tested else ("f", "likelihood_ratio", "model_p_value")
    return {k: float(v) for k, v in own.items() if k not in skipped and not np.isnan(v)}


def _listed(fit: Fitted, columns: Array) -> str:
    names = [repr(fit.names[j]) if j < len(fit.names) else "the intercept" for j in columns[:6]]
    return ", ".join(names) + (f" and {len(columns) - 6:,} more" if len(columns) > 6 else "")


def _aliasing_notes(fit: Fitted, aliasing: Aliasing) -> list[str]:
    listed = partial(_listed, fit)
    aliased = np.setdiff1d(aliasing.dropped, aliasing.references)
    notes = [
        f"{fit.names[column]!r} is left out, as it is determined by "
        f"{listed(aliasing.causes(column))}. Their coefficients include its effect."
        for column in aliased[:10]
    ]
    if len(aliased) > 10:
        notes.append(f"Likewise {listed(aliased[10:])}.")
    if aliasing.empty.any():
        notes.append(
            f"Left out, as the same in every row: {listed(np.flatnonzero(aliasing.empty))}."
        )
    return notes


def _notes(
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
