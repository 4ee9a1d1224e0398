"""From values to places on a chart, and round values to mark."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from truefit.text import quantity

_MONTH_STARTS = {0: "Jan", 59: "Mar", 120: "May", 181: "Jul", 243: "Sep", 304: "Nov"}
_SUFFIXES = {1e12: "T", 1e9: "G", 1e6: "M", 1e3: "k"}


@dataclass(frozen=True)
class Scale:
    first: float
    last: float
    kind: str = "number"  # or "whole", "log", "share", "date", "time" or "season"

    @classmethod
    def around(cls, *values: Any, kind: str = "number", margin: float = 0.06) -> "Scale":
        everything = np.concatenate([np.ravel(each) for each in values])
        finite = everything[np.isfinite(everything)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
        room = margin * (high - low) if high > low else abs(high) / 10 or 1.0
        return cls(float(low - room), float(high + room), kind)

    def place(self, values: Any) -> np.ndarray:
        """From 0 at the first end to 1 at the last."""
        warp = np.log if self.kind == "log" else np.asarray
        return (warp(values) - warp(self.first)) / (warp(self.last) - warp(self.first))

    def ticks(self) -> dict[float, str]:
        low, high = sorted((self.first, self.last))
        marks = {
            "log": _powers,
            "date": _dates,
            "season": _months,
            "time": _hours,
            "share": _shares,
        }
        found = marks.get(self.kind, _numbers)(low, high)
        if self.kind == "whole":
            found = {at: label.removesuffix(".0") for at, label in found.items() if at % 1 == 0}
        return {value: label for value, label in found.items() if low <= value <= high}


def _steps(low: float, high: float, most: int = 6) -> tuple[np.ndarray, float]:
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= most + 0.5)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step, step


def _numbers(low: float, high: float) -> dict[float, str]:
    values, step = _steps(low, high)
    reach = max(abs(low), abs(high))
    if reach / step > 1e4:  # long labels need more room
        values, step = _steps(low, high, 2)
    if not 1e-4 <= reach < 1e15:
        return {v: f"{v:.{max(1, math.ceil(math.log10(reach / step)) + 1)}g}" for v in values}
    large = (u for u in _SUFFIXES if reach >= max(u, 1e4) and step >= u / 10)
    unit = next(large, 1)
    decimals = max(0, -math.floor(math.log10(step / unit) + 1e-9))
    suffix = _SUFFIXES.get(unit, "")
    return {v: f"{v / unit:.{decimals}f}{suffix}" if v else "0" for v in values}


def _shares(low: float, high: float) -> dict[float, str]:
    return {value: f"{100 * value:.4g}%" for value in _steps(low, high)[0].round(12)}


def _powers(low: float, high: float) -> dict[float, str]:
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    if len(powers) < 2:
        return {value: f"{value:.3g}" for value in np.geomspace(low, high, 3)}
    every = math.ceil(len(powers) / 6)
    return {10.0**p: f"{10.0**p:g}" if abs(p) < 5 else f"1e{p}" for p in powers if p % every == 0}


def _dates(low: float, high: float) -> dict[float, str]:
    unit, most = ("Y", 6) if high - low > 1000 else ("M", 4) if high - low > 90 else ("D", 3)
    first, last = (np.datetime64(math.floor(day), "D").astype(f"M8[{unit}]") for day in (low, high))
    dates = np.arange(first + 1, last + 1, max(1, math.ceil((last - first).astype(int) / most)))
    marks = {float(date.astype("M8[D]").astype(int)): str(date) for date in dates}
    return marks if len(marks) > 1 else {day: quantity(day % 1 * 24, "time") for day in (low, high)}


def _months(low: float, high: float) -> dict[float, str]:
    return {day + 15.0: month for day, month in _MONTH_STARTS.items()}


def _hours(low: float, high: float) -> dict[float, str]:
    hours = np.arange(0, 25, 4.0) if high - low > 12 else _steps(low, high)[0]
    return {hour: quantity(hour, "time") for hour in hours}
