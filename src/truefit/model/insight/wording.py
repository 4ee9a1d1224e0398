"""An effect in one line."""

import numpy as np

from truefit.model.insight.axes import Axis
from truefit.model.insight.figures import Grid
from truefit.model.insight.profiles import Amounts, largest, vocabulary
from truefit.model.insight.shares import Share
from truefit.tables.table import listing
from truefit.tables.terms.numeric import Missing, Slope
from truefit.text import number, quantity


def of_one(axis: Axis, share: Share, amounts: Amounts) -> str:
    return _whose(amounts) + _alone(axis, share, amounts, amounts.leading[0])


def of_pair(grid: Grid, amounts: Amounts) -> str:
    def at(cell: np.intp) -> str:
        row, column = divmod(int(cell), len(grid.across))
        return f"{_signed(grid.values[row, column])} at ({grid.down[row]}, {grid.across[column]})"

    if np.isnan(grid.values).all():
        return "an interaction"
    low, high = np.nanargmin(grid.values), np.nanargmax(grid.values)
    return f"{_whose(amounts)}{at(high)}; {at(low)}"


def _whose(amounts: Amounts) -> str:
    """With several classes, a line speaks of the one most affected."""
    return "".join(f"for {name!r}: " for name in amounts.names(amounts.leading[:1]))


def _alone(axis: Axis, share: Share, amounts: Amounts, output: int) -> str:
    if axis.kind in ("text", "sparse"):
        if not (words := vocabulary(share.weights)):
            return "through its vectors"
        ends = {"up": largest(words[1][:, output], 5), "down": largest(-words[1][:, output], 5)}
        named = {way: listing(map(words[0].readable, top)) for way, top in ends.items()}
        return "; ".join(f"{way}: {names}" for way, names in named.items() if names)
    weights = {term: coef[0, output] for term, coef in share.weights.items() if coef.any()}
    slopes = [weight for term, weight in weights.items() if isinstance(term, Slope)]
    if all(isinstance(term, Missing) for term in weights):
        return f"{_signed(sum(weights.values()))} if missing"
    if axis.kind in ("number", "boolean") and all(isinstance(t, Slope | Missing) for t in weights):
        return f"{_signed(sum(slopes))} {'per unit' if axis.kind == 'number' else 'if true'}"
    if axis.ordered:
        return _curve(axis, amounts.values[:, output])
    labels, codes = axis.levels
    means = amounts.means(codes, len(labels), output)
    order = np.argsort(-means, kind="stable")
    shown = order if len(order) <= 4 else [*order[:2], *order[-2:]]
    return ", ".join(f"{labels[at][:40]} {_signed(means[at])}" for at in shown)


def _curve(axis: Axis, amounts: np.ndarray) -> str:
    x = axis.values.to_numpy()
    order = np.argsort(x, kind="stable")[: axis.values.count()]
    if not len(order):
        return ""
    along = amounts[order]
    stops = sorted({0, int(along.argmin()), int(along.argmax()), len(order) // 2, len(order) - 1})
    points = {quantity(x[order[stop]], axis.kind): along[stop] for stop in stops}
    return ", ".join(f"{_signed(amount)} at {value}" for value, amount in points.items())


def _signed(value: float) -> str:
    return number(float(value), 3, "+")
