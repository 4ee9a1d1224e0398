"""From a row's cells to its scores."""

from collections.abc import Iterator
from functools import cache, reduce
from operator import mul

import numpy as np

from truefit.model.export.algebra import Algebra, Operand, Slot, Value
from truefit.model.export.calendar import part_of
from truefit.model.export.plan import Plan, Support
from truefit.tables.features import spans
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import CYCLES, Input
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.numeric import Missing, Slope, Spline
from truefit.tables.terms.product import Product
from truefit.tables.terms.vectors import Topics

Entry = tuple[Value | None, Value | None]  # a feature's value and its position, as in a `Slot`


class Scorer:
    def __init__(self, ops: Algebra, plan: Plan) -> None:
        self.ops, self.plan = ops, plan
        self._read = cache(lambda name: ops.keep(ops.read(plan.columns[name])))
        self._entries = cache(self._find_entries)

    def scores(self) -> list[Value]:
        plan = self.plan
        if plan.support:
            return self._kernel_scores(plan.support)
        weighed = [(term, plan.coef[span]) for term, span in spans(plan.terms)]
        slots = [slot for term, coef in weighed if coef.any() for slot in self._slots(term, coef)]
        return self.ops.weigh(slots, plan.intercept)

    def _slots(self, term: Term, coef: np.ndarray) -> Iterator[Slot]:
        if isinstance(term, Ngrams | Topics):
            yield from self._text_slots(term, coef)
            return
        factors = (term.left, term.right) if isinstance(term, Product) else (term,)
        # A category has one more position, for a value that sets no feature.
        spare = [(0, int(isinstance(factor, Levels))) for factor in factors]
        grid = np.pad(coef.reshape(*(factor.width for factor in factors), -1), [*spare, (0, 0)])
        entries = self._entries(factors[0])
        if len(factors) == 2:
            others = self._entries(factors[1])
            entries = [_times(a, b, grid.shape[1]) for a in entries for b in others]
        for value, index in entries:
            yield Slot(value, index, grid.reshape(-1, coef.shape[1]))

    def _find_entries(self, term: Term) -> list[Entry]:
        ops = self.ops
        if isinstance(term, Levels):
            return [(None, ops.keep(self._code(term)))]
        if not self.plan.columns:
            return [(ops.keep(ops.read_number(term.source.column)), None)]
        if isinstance(term, Missing):
            return [(ops.where(ops.is_missing(self._number(term.source)), 1, 0), None)]
        assert isinstance(term, Slope | Spline)
        x = ops.fill(self._number(term.source), term.fill)
        if isinstance(term, Slope):
            x = x if term.limits is None else self._clip(x, *term.limits)
            return [(x - term.centre if term.centre else x, None)]
        knots = np.array(term.knots)
        x = self._clip(x, term.knots[0], term.knots[-1])
        gap = ops.keep(ops.rank(x, knots[1:-1]))
        rank = ops.keep(gap + (x - ops.pick(knots, gap)) / ops.pick(np.diff(knots), gap))
        place = ops.keep(rank * (term.pieces / (len(knots) - 1)))
        piece = ops.keep(ops.least(ops.floor(place), term.pieces - 1))
        return [(1 - (place - piece), piece), (place - piece, piece + 1)]

    def _clip(self, x: Value, low: float, high: float) -> Value:
        return self.ops.keep(self.ops.least(self.ops.greatest(x, low), high))

    def _number(self, source: Input) -> Value:
        return self.ops.keep(part_of(self.ops, source.part, self._read(source.column)))

    def _code(self, term: Levels) -> Value:
        ops, name = self.ops, term.source.column
        if term.source.part:
            other = len(term.levels) if term.other else term.width
            known = {level: position for position, level in enumerate(term.levels)}
            codes = [known.get(level, other) for level in CYCLES[term.source.part]]
            position = ops.fill(self._number(term.source), len(codes))
            return ops.pick(np.array([*codes, term.width - term.missing]), position)
        if self.plan.columns:
            return ops.read_label(self.plan.columns[name], term)
        if any(isinstance(level, str) for level in term.levels):
            return ops.read_string(name, list(map(str, term.levels)))
        levels, x = np.array(term.levels, float), ops.keep(ops.read_number(name))
        position = ops.keep(ops.rank(x, levels[1:]))
        return ops.where(ops.pick(levels, position).equals(x), position, term.width)

    def _text_slots(self, term: Ngrams | Topics, coef: np.ndarray) -> Iterator[Slot]:
        ops, ngrams = self.ops, term.ngrams if isinstance(term, Topics) else term
        counted = ops.count_ngrams(ngrams)

        def weighed(weights: np.ndarray, power: int = 1) -> Value:
            def summand(feature: Value, count: Value) -> Value:
                return reduce(mul, [1 + ops.call("ln", count)] * power, ops.pick(table, feature))

            table = weights * ngrams.idf**power
            return ops.keep(ops.sum_ngrams(counted, summand))

        if isinstance(term, Topics):  # scaling the vector makes the scaling of the counts moot
            sums = [weighed(axis) for axis in term.axes.T]
            squared = ops.total([part * part for part in sums])
        else:
            sums, squared = [weighed(column) for column in coef.T], weighed(np.ones(1), 2)
            coef = np.eye(len(sums))
        length = ops.keep(ops.greatest(ops.call("sqrt", squared), 1e-12))
        for part, weights in zip(sums, coef, strict=True):
            yield Slot(part / length, None, weights[None])

    def _kernel_scores(self, support: Support) -> list[Value]:
        ops, plan = self.ops, self.plan
        numbers, codes = [], []  # each row's value, beside that of every support vector
        for term, span in spans(plan.terms):
            ((value, index),) = self._entries(term)
            block = support.vectors[:, span]
            if index is not None:
                codes.append((index, np.where(block.any(axis=1), block.argmax(axis=1), -1), term))
            elif value is not None:
                centre, spread = support.centres[span].item(), support.spreads[span].item()
                scaled = value if (centre, spread) == (0, 1) else (value - centre) / spread
                numbers.append((ops.keep(scaled), block[:, 0]))

        def score(multiples: np.ndarray) -> Operand:
            def summand(i: Value) -> Value:
                pairs = [(x, ops.pick(z[own], i)) for x, z in numbers]
                shared = [ops.where(x.equals(ops.pick(z[own], i)), 1, 0) for x, z, _ in codes]
                if support.kernel.name in ("poly", "sigmoid"):
                    measure = ops.total([0, *(x * z for x, z in pairs), *shared])
                else:
                    gaps = [x - z for x, z in pairs]
                    rbf = support.kernel.name == "rbf"
                    parts = [ops.call("square" if rbf else "abs", gap) for gap in gaps]
                    if codes:  # the features that are set, less twice those that both have set
                        parts += [ops.where(x < term.width, 1, 0) for x, _, term in codes]
                        set_there = np.sum([z[own] >= 0 for _, z, _ in codes], axis=0)
                        parts.append(ops.pick(set_there, i) - 2 * ops.total(shared))
                    measure = ops.total(parts)
                return ops.pick(multiples[own], i) * _similarity(ops, support, measure)

            own = np.flatnonzero(multiples)
            return ops.sum_over(len(own), summand) if len(own) else 0

        return [
            ops.keep(ops.total([base, score(multiples)]))
            for base, multiples in zip(plan.intercept.tolist(), plan.coef.T, strict=True)
        ]


def _times(left: Entry, right: Entry, width: int) -> Entry:
    values = [value for value in (left[0], right[0]) if value is not None]
    parts = [i for i in (left[1] and left[1] * width, right[1]) if i is not None]
    return reduce(mul, values) if values else None, sum(parts[1:], parts[0]) if parts else None


def _similarity(ops: Algebra, support: Support, measure: Value) -> Value:
    """The kernel's value, from a distance or a dot product."""
    kernel = support.kernel
    if kernel.name in ("rbf", "laplacian"):
        return ops.decay(-kernel.gamma * measure, lowest=-300)  # room for a small multiple
    inner = kernel.gamma * measure + kernel.coef0
    return (
        ops.binary("^", inner, kernel.degree) if kernel.name == "poly" else ops.call("tanh", inner)
    )
