"""The coefficient table of a maximum-likelihood fit. Least squares is one, under normal noise."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.inference import sandwich
from truefit.inference.aliasing import Aliasing
from truefit.inference.fitted import Fitted
from truefit.inference.gathering import USELESS, from_rows, towards_the_limit
from truefit.inference.information import Information
from truefit.inference.notes import (
    ENDLESS,
    LONE_ROW,
    NO_OPTIMUM,
    NOT_KEPT,
    OTHER_ROWS,
    TOO_FEW_ROWS,
    TOO_LARGE,
    listed,
    on_aliasing,
    on_the_fit,
)
from truefit.inference.request import Request, check_errors
from truefit.inference.summary import FitSummary
from truefit.problem import Problem
from truefit.solvers.costs import LARGEST_MATRIX

FEW_CLUSTERS = 30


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
    notes = on_aliasing(fit, aliasing) + on_the_fit(fit, found, statistics, request, frequencies)
    if endless.any():
        notes.insert(0, ENDLESS.format(listed(fit, np.flatnonzero(endless.any(axis=0)))))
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


def tabulate_kept(fit: Fitted, kept: Information | None, request: Request) -> FitSummary:
    """From what the fit kept for this target, if that is enough."""
    if kept and kept.root is None and kept.count() <= fit.raw.shape[1]:
        return fit.plain(TOO_FEW_ROWS)
    if kept is None or kept.root is None or kept.root.error > USELESS:
        return fit.plain(TOO_LARGE if fit.raw.size > LARGEST_MATRIX else NOT_KEPT)
    return tabulate(fit, kept, request)


def tabulate_rows(
    fit: Fitted, kept: Information | None, request: Request, problem: Problem, tol: float
) -> FitSummary:
    """From the rows again. They are refused if the fit is far from their optimum."""
    found, gap = from_rows(problem, problem.data.shifted(fit.raw))
    if kept and (kept.rows != found.rows or not np.isclose(kept.weight, found.weight)):
        raise InputError(OTHER_ROWS.format(f"there were {kept.rows:,}, of weight {kept.weight:g}"))
    if gap > 10 * max(tol, 1e-8):
        raise InputError(OTHER_ROWS.format("the coefficients are not the optimum for these"))
    if kept and len(kept.losses) and fit.loss.quadratic:  # the solver had more digits of it
        found = replace(found, losses=kept.losses)
    return tabulate(fit, found, request, problem)


def tabulate_separated(fit: Fitted, request: Request, problem: Problem) -> FitSummary:
    """For a fit with no optimum: the coefficients that are finite all the same."""
    if (limit := towards_the_limit(problem, problem.data.shifted(fit.raw))) is None:
        return fit.plain(NO_OPTIMUM)
    coef, found = limit
    return tabulate(replace(fit, raw=problem.data.raw(coef)), found, request, problem)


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
