"""The interaction of two terms."""

from dataclasses import dataclass

from truefit.tables.terms.base import Slots, Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.numeric import Missing, Slope, Spline

Factor = Slope | Missing | Spline | Levels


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
        return Slots.of(self.left.encode(rows)).times(Slots.of(self.right.encode(rows)))
