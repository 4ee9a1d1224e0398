"""A table of coefficients, as arrays, text, HTML, a dictionary and a data frame."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.inference.spread import critical_value
from truefit.text import aligned, number, printable

MOST_LINES = 400
STATISTICS = {
    "observations": "observations",
    "clusters": "clusters",
    "df_residual": "residual degrees of freedom",
    "noise_std": "noise (standard deviation)",
    "prior_std": "prior (standard deviation)",
    "effective_parameters": "effective parameters",
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "pseudo_r2": "McFadden's R²",
    "deviance": "deviance",
    "f": "F against the null model",
    "likelihood_ratio": "χ² against the null model",
    "model_p_value": "its p",
    "log_likelihood": "log-likelihood",
    "null_log_likelihood": "null log-likelihood",
    "log_evidence": "log evidence",
    "aic": "AIC",
    "bic": "BIC",
}


@dataclass(frozen=True, eq=False, repr=False)
class FitSummary:
    """What `summary()` returns. Whatever would not be valid for the fit is None.

    Attributes
    ----------
    names : The intercept, then each coefficient but those of `references`.
    outputs : With several classes or targets, which one each row of `coef` is for.
    coef, std_error, statistic, p_value, lower, upper : One entry for each name, or outputs × names.
        They are NaN for a column that is aliased.
    covariance : Of the flattened `coef`.
    errors : "classical", "HC0" to "HC3", "clustered", or "posterior".
    df : Of the t distribution behind the tests and intervals; infinite for the normal one.
    references : The level of each category that its other levels are compared with.
    statistics : Of the fit as a whole, such as "r2", "log_likelihood", "aic" and "bic".
    """

    title: str
    names: tuple[str, ...]
    coef: np.ndarray
    outputs: tuple[str, ...] = ()
    std_error: np.ndarray | None = None
    covariance: np.ndarray | None = None
    errors: str | None = None
    df: float = np.inf
    level: float = 0.95
    ratio: str = ""  # what exp(coef) is, if it is anything
    references: tuple[str, ...] = ()
    statistics: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def statistic(self) -> Array | None:
        if self.std_error is None or self.errors == "posterior":
            return None
        with np.errstate(all="ignore"):
            return self.coef / self.std_error

    @property
    def p_value(self) -> Array | None:
        from scipy.special import stdtr

        return None if (t := self.statistic) is None else 2 * stdtr(self.df, -np.abs(t))

    @property
    def lower(self) -> Array | None:
        return self._end(-1)

    @property
    def upper(self) -> Array | None:
        return self._end(1)

    def columns(self) -> dict[str, list[Any]]:
        """The table, with one entry for each output and name, and None for what is undefined."""
        names = "coef", "std_error", "statistic", "p_value", "lower", "upper"
        numbers = {name: values for name in names if (values := getattr(self, name)) is not None}
        if self.ratio:
            with np.errstate(over="ignore"):
                for name, end in (("coef", ""), ("lower", "_lower"), ("upper", "_upper")):
                    if name in numbers:
                        numbers[self.ratio + end] = np.exp(numbers[name])
        outputs = [output for output in self.outputs for _ in self.names]
        labels = {"output": outputs} if outputs else {}
        labels["name"] = list(self.names) * max(1, len(self.outputs))
        return labels | {
            name: [None if value != value else value for value in values.ravel().tolist()]
            for name, values in numbers.items()
        }

    def to_frame(self) -> Any:
        """A Polars frame."""
        import polars as pl

        return pl.DataFrame(self.columns()).cast({pl.Null: pl.Float64})

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as for JSON."""
        columns = self.columns()
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        tested = {"errors": self.errors, "df": self.df if self.df < np.inf else None}
        return {
            "title": self.title,
            **(tested | {"level": self.level} if self.errors else {}),
            "coefficients": rows,
            "references": list(self.references),
            "statistics": dict(self.statistics),
            "notes": list(self.notes),
        }

    @property
    def heading(self) -> str:
        said = {None: "", "posterior": ", with posterior standard deviations"}
        kind = f"robust ({self.errors})" if str(self.errors).startswith("HC") else self.errors
        return self.title + said.get(self.errors, f", with {kind} standard errors")

    def cells(self) -> list[list[str]]:
        """The table for reading: headings, then at most `MOST_LINES` rows."""
        titles = {
            "output": "for",
            "name": "",
            "coef": "coefficient",
            "std_error": "std. dev." if self.errors == "posterior" else "std. error",
            "statistic": "t" if self.df < np.inf else "z",
            "p_value": "p",
            "lower": f"{100 * self.level:g}% from",
            "upper": "to",
            self.ratio: self.ratio.replace("_", " "),
        }
        columns = {name: values for name, values in self.columns().items() if name in titles}
        shown = self._shown().tolist()
        texts = [[_cell(name, values[row]) for row in shown] for name, values in columns.items()]
        return [[titles[name] for name in columns], *map(list, zip(*texts, strict=True))]

    def facts(self) -> list[list[str]]:
        found = self.statistics
        return [[said, _cell(key, found[key])] for key, said in STATISTICS.items() if key in found]

    def remarks(self) -> list[str]:
        remarks = [f"Reference levels: {', '.join(self.references)}."] * bool(self.references)
        if hidden := self.coef.size - len(self._shown()):
            remarks.append(f"{hidden:,} more coefficients are in the frame and JSON forms.")
        return [*remarks, *self.notes]

    def lines(self) -> list[str]:
        """All that goes under the heading."""
        cells, first = self.cells(), 1 + bool(self.outputs)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        table = [[*r[:first], *map(str.rjust, r[first:], widths[first:])] for r in cells]
        blocks = aligned(table), aligned(self.facts()), [f"  {text}" for text in self.remarks()]
        return [printable(line) for block in blocks if block for line in ["", *block]][1:]

    def __repr__(self) -> str:
        return "\n".join([printable(self.heading), *self.lines()])

    def _repr_html_(self) -> str:
        def rows(cells: list[list[str]], tag: str = "td") -> str:
            lines = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for row in cells)
            return "".join(f"<tr>{line}</tr>" for line in lines)

        headings, *cells = self.cells()
        return (
            f"<div><p><b>{escape(self.heading)}</b></p>"
            f"<table><thead>{rows([headings], 'th')}</thead><tbody>{rows(cells)}</tbody></table>"
            f"<table>{rows(self.facts())}</table>"
            f"{''.join(f'<p>{escape(remark)}</p>' for remark in self.remarks())}</div>"
        )

    def _shown(self) -> Array:
        """Of a long table, the start, without a sparse model's zeros."""
        if self.coef.size <= MOST_LINES:
            return np.arange(self.coef.size)
        return np.flatnonzero(self.coef)[:MOST_LINES]

    def _end(self, side: int) -> Array | None:
        if self.std_error is None:
            return None
        return self.coef + side * critical_value(self.level, self.df) * self.std_error


def _cell(name: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return "–" if value is None else value
    if name.endswith("p_value"):
        return "<1e-300" if value < 1e-300 else f"{value:.1e}" if value < 1e-3 else f"{value:.3f}"
    if name in ("observations", "clusters", "df_residual") and value % 1 == 0:
        return f"{value:,.0f}"
    if name in ("aic", "bic", "deviance") or "log_" in name:
        return f"{value:,.2f}"
    return f"{value:.2f}" if name == "statistic" and abs(value) < 1e6 else number(value)
