"""The proof that comes with a fit."""

from collections.abc import Iterable
from dataclasses import dataclass

DUALITY_GAP = "duality gap"
KKT_VIOLATION = "KKT violation"
NEWTON_DECREMENT = "Newton decrement"


@dataclass(frozen=True)
class Certificate:
    """How far a fit can be from the optimum.

    Attributes
    ----------
    gap : The objective's distance from its minimum, relative to the objective.
    converged : Whether `gap` is at most the tolerance.
    method : The algorithm that the library chose.
    iterations : The steps that it took.
    measure : What `gap` is: a duality gap or, where no dual bound exists, the Newton decrement
        (no penalty) or the KKT violation (an indefinite kernel).
    """

    gap: float
    converged: bool
    method: str
    iterations: int
    measure: str = DUALITY_GAP

    def __str__(self) -> str:
        verdict = "converged" if self.converged else "not converged"
        steps = f"{self.iterations} iteration{'' if self.iterations == 1 else 's'}"
        return f"{verdict}: relative {self.measure} {self.gap:.1e} ({self.method}, {steps})"


def worst(certificates: Iterable[Certificate]) -> Certificate:
    """What can be said of several fits together."""
    return max(certificates, key=lambda one: (not one.converged, one.gap))
