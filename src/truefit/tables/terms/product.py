"""The interaction of two terms."""

from dataclasses import dataclass

from truefit.tables.terms.base import Slots, Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.numeric import Missing, Slope, Spline

Factor = Slope | Missing | Spline | Levels

_KEPT_ROWS = 8000


@dataclass(frozen=True)
class Product(Term):
    left: Factor
    right: Factor

    storage = "sparse"

    @property
    def sources(self) -> tuple[Input, ...]:
        return self.left.source, self.right.source

    @property
    def width(self) -> int:
        return self.left.width * self.right.width

    def names(self) -> list[str]:
        return [f"{left} × {right}" for left in self.left.names() for right in self.right.names()]

    def encode(self, rows: Rows) -> Slots:
        return _slots(self.left, rows).times(_slots(self.right, rows))


def _slots(factor: Factor, rows: Rows) -> Slots:
    """Interactions share their factors, which are kept if they are small."""
    if rows.count > _KEPT_ROWS:
        return Slots.of(factor.encode(rows))
    return rows.once((factor, "slots"), lambda: Slots.of(factor.encode(rows)))
