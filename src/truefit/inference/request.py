"""Which standard errors and intervals are asked for."""

from typing import Any, NamedTuple

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.inference.sandwich import LEVERAGE_POWERS


class Request(NamedTuple):
    errors: str = "classical"
    groups: Array | None = None  # each row's cluster, counted from zero
    level: float = 0.95
    frequencies: bool | None = None  # whether weights count rows; by default, if they are whole


def read_errors(errors: Any, grouped: bool, name: str = "errors") -> str:
    kinds = {"classical": "classical", "robust": "HC1", "clustered": "clustered"}
    kinds |= {kind.lower(): kind for kind in LEVERAGE_POWERS}
    if errors is None:
        return "clustered" if grouped else "classical"
    if (kind := (kinds | {"cluster": "clustered"}).get(str(errors).lower())) is None:
        raise InputError(
            f"{name} must be classical, robust, clustered, HC0, HC1, HC2 or HC3, not {errors!r}."
        )
    return kind


def check_errors(kind: str, classes: int) -> None:
    if LEVERAGE_POWERS.get(kind) and classes > 2:
        raise InputError(f"{kind} errors are not defined for more than 2 classes. Use HC0 or HC1.")
