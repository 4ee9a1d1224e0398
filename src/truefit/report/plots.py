"""The coefficient path and the validation curve, drawn with Matplotlib."""

from itertools import combinations
from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.path import Curve, Path

MOST_LINES = 300  # more are only ink


def plot_path(path: Any, ax: Any = None, *, labels: int = 8, scaled: bool = True) -> Any:
    """Draw each coefficient against the penalty, and return the axes.

    Parameters
    ----------
    path : A `Path`, or a tuned estimator.
    labels : How many of the largest coefficients to name.
    scaled : Show each coefficient times its column's standard deviation, so that they compare.
    """
    curve = getattr(path, "curve_", None)
    path = _of(path, "path_", Path)
    ax = _axes(ax, path.parameter, path.grid, path.sizes)
    template = path.template
    width = len(path.columns) - template.fit_intercept
    values = path.values[..., :width] * (path.spreads[:width] if scaled else 1)
    lines = values.reshape(len(path), -1)
    names, outputs = template.coef_names_, _output_names(path)
    for rank, line in enumerate(np.argsort(-np.abs(lines).max(axis=0, initial=0))[:MOST_LINES]):
        if rank < labels:
            name = f"{names[path.columns[line % width]]}{outputs[line // width]}"
            ax.plot(path.grid, lines[:, line], label=_plain_text(name))
        else:
            ax.plot(path.grid, lines[:, line], color="0.75", linewidth=0.6, zorder=1)
    ax.set_ylabel("coefficient × standard deviation" if scaled else "coefficient")
    if curve is not None:
        ax.axvline(curve.grid[curve.chosen], color="0.3", linestyle="--", label="chosen")
    if ax.get_legend_handles_labels()[1]:
        ax.legend(fontsize="small", ncols=2)
    return ax


def plot_cv(curve: Any, ax: Any = None) -> Any:
    """Draw the score ± one standard error, with the model's size on top, and return the axes.

    `curve` is a `Curve`, or a tuned estimator. A negated loss is shown as the loss.
    """
    curve = _of(curve, "curve_", Curve)
    ax = _axes(ax, curve.parameter, curve.grid, curve.sizes)
    sign = -1 if curve.scoring.startswith("neg_") else 1
    ax.errorbar(curve.grid, sign * curve.mean, curve.error, fmt="o", markersize=3, ecolor="0.7")
    ax.axvline(curve.grid[curve.best], color="0.3", linestyle="--", label="best")
    ax.axvline(curve.grid[curve.one_se], color="0.3", linestyle=":", label="one standard error")
    ax.set_ylabel(f"held-out {curve.scoring.removeprefix('neg_').replace('_', ' ')}")
    ax.legend(fontsize="small")
    return ax


def _of(given: Any, attribute: str, kind: type) -> Any:
    found = getattr(given, attribute, given)
    if not isinstance(found, kind):
        raise InputError(f"Expected a {kind.__name__} or a fitted CV estimator, not {given!r}.")
    return found


def _axes(ax: Any, parameter: str, grid: Array, sizes: Array) -> Any:
    """The penalty weakens to the right, and the top edge counts the features in use."""
    drawn = np.flatnonzero((grid > 0) & np.isfinite(grid))
    if not len(drawn):
        raise InputError("There is nothing to draw: no point of the grid has a penalty.")
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError:
            raise InputError('Plots need an extra: pip install ".[plot]"') from None
        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xscale="log", xlabel=parameter)
    ax.xaxis.set_inverted(parameter == "alpha")
    ticks = np.unique(drawn[np.linspace(0, len(drawn) - 1, 8).round().astype(int)])
    top = ax.secondary_xaxis("top")
    top.set_xticks(grid[ticks], sizes[ticks])
    top.minorticks_off()
    top.set_xlabel("features in the model")
    return ax


def _output_names(path: Path) -> list[str]:
    count = path.values.shape[1]
    if count == 1:
        return [""]
    names = list(getattr(path.template, "classes_", range(count)))
    if getattr(path.template, "multiclass", None) == "ovo":
        names = [f"{first} v {second}" for first, second in combinations(names, 2)]
    elif len(names) > count:
        names.remove(path.template.get_params()["reference_class"])
    return [f" ({name})" for name in names]


def _plain_text(name: str) -> str:
    """Matplotlib reads dollars as mathematics, and hides a label that starts with an underscore."""
    return (" " if name.startswith("_") else "") + name.replace("$", r"\$")
