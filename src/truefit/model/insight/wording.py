"""An effect in one line."""

from collections.abc import Sequence

import numpy as np

from truefit.model.insight.axes import Axis
from truefit.model.insight.profiles import Amounts, largest, vocabulary
from truefit.model.insight.shares import Share
from truefit.model.text import number, quantity
from truefit.tables.table import listing
from truefit.tables.terms.numeric import Missing, Slope


def describe(axes: Sequence[Axis], share: Share, amounts: Amounts) -> str:
    """With several classes, it speaks of the one most affected."""
    output = amounts.leading[0]
    whose = "".join(f"for {name!r}: " for name in amounts.names([output]))
    if len(axes) == 2:
        return whose + _interaction(axes, amounts.values[:, output])
    return whose + _alone(axes[0], share, amounts, output)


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
    order = np.argsort(axis.values.to_numpy(), kind="stable")[: axis.values.count()]
    if not len(order):
        return ""
    along = amounts[order]
    stops = sorted({0, int(along.argmin()), int(along.argmax()), len(order) // 2, len(order) - 1})
    points = {_value(axis, order[stop]): along[stop] for stop in stops}
    return ", ".join(f"{_signed(amount)} at {value}" for value, amount in points.items())


def _interaction(axes: Sequence[Axis], amounts: np.ndarray) -> str:
    def at(row: int) -> str:
        return f"{_signed(amounts[row])} at ({', '.join(_value(axis, row) for axis in axes)})"

    return f"from {at(int(amounts.argmin()))} to {at(int(amounts.argmax()))}"


def _value(axis: Axis, row: int) -> str:
    if (value := axis.values[int(row)]) is None:
        return "missing"
    if axis.kind == "boolean":
        return "true" if value else "false"
    return quantity(value, axis.kind) if axis.ordered else value[:40]


def _signed(value: float) -> str:
    return number(float(value), 3, "+")
