"""A table model as one HTML page, which needs no network and no script, or as a notebook's cell."""

import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import truefit
from truefit.inference.summary import FitSummary
from truefit.model.comparing.standings import Comparison
from truefit.model.insight.figures import Figures
from truefit.model.page import effects, held_out, tuning
from truefit.model.summary import METRICS, Effect, HeldOut, Summary
from truefit.report.charts import cards, meter
from truefit.report.markup import Markup, join, table, tag
from truefit.tables.table import counted, listing
from truefit.text import number

_MOST_EFFECTS = 15
_MOST_COLUMNS = 40  # before the rest fold away
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_PAGE_STYLE = ":root{color-scheme:light dark}body{margin:0;background:Canvas;color:CanvasText}"
_MEANINGS = {
    "rmse": "typical error; lower is better",
    "mae": "average error; lower is better",
    "deviance": "misfit of the counts; lower is better",
    "r2": "share of the variance explained",
    "accuracy": "share of the rows called right",
    "log_loss": "cost of the probabilities; lower is better",
    "auc": "how well it ranks; 0.5 is chance",
}

Section = tuple[str, Any]  # a heading and its content


def document(summary: Summary, figures: Figures | None, outputs: Sequence[str]) -> str:
    sections = list(_sections(summary, figures, outputs))
    anchors = [heading.lower().replace(" ", "-") for heading, _ in sections]
    links = (
        tag("a", heading, href=f"#{a}") for a, (heading, _) in zip(anchors, sections, strict=True)
    )
    older = figures is None and tag(
        "p.warning",
        "This model was saved without the summaries that most charts need. Fit it again for them.",
    )
    content = [
        _header(summary),
        tag("nav", links),
        older,
        (
            tag("section", tag("h2", heading), body, id=anchor)
            for anchor, (heading, body) in zip(anchors, sections, strict=True)
        ),
        tag("footer", f"Made by truefit {truefit.__version__}."),
    ]
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"{tag('title', f'{summary.target}: a truefit model')}{_style(_PAGE_STYLE)}</head>"
        f"{tag('body', tag('main.truefit', content))}</html>\n"
    )


def cell(summary: Summary, figures: Figures | None = None, outputs: Sequence[str] = ()) -> str:
    """The same sections, folded away. A summary, whose charts are few, leaves its tables open."""
    unfolded = () if figures else ("Coefficients", "Effects", "Data")
    sections = (
        tag("details", tag("summary", heading), body, open="" if heading in unfolded else None)
        for heading, body in _sections(summary, figures, outputs)
    )
    return _fragment(_header(summary), sections)


def comparison(result: Comparison) -> str:
    headings, *rows = result.table()
    return _fragment(
        tag("p", result.heading()),
        table(headings, rows, "lrrrrl"),
        tag("p", tag("strong", result.verdict())),
        tag("p", tag("code", result.recommended.command)),
        (tag("p.note", remark) for remark in result.remarks()),
    )


def _fragment(*content: Any) -> str:
    """For a notebook: its styles reach nothing else, and its text takes the theme's colour."""
    return str(join(_style(), tag("div.truefit.cell", content)))


def _style(more: str = "") -> Markup:
    return tag("style", Markup(more + (files(__package__) / "style.css").read_text("utf-8")))


def _header(summary: Summary) -> Markup:
    model = summary.model[0].upper() + summary.model[1:]
    curved = " with curves and interactions" * summary.curved
    used = sum(use.type != "left out" for use in summary.columns)
    classes = f" The classes are {listing(summary.classes, 8)}." if summary.classes else ""
    lead = f"{model}{curved}, from {counted(summary.rows, 'row')} and {counted(used, 'column')}."
    alarms = [*summary.warnings]
    if not summary.certificate.converged:
        alarms.append("The fit did not converge, so its weights may be far from the best ones.")
    return tag(
        "header",
        tag("h1", tag("span", "A model of "), summary.target),
        tag("p.lead", lead, classes),
        (tag("p.warning", alarm) for alarm in alarms),
        _scores(summary.held_out, summary.task),
    )


def _scores(scores: HeldOut | None, task: str) -> Markup:
    if scores is None:
        return tag("p.warning", "There are too few rows for a held-out score.")
    tiles = (
        tag(
            "div.tile",
            tag("span", METRICS.get(name, name)),
            tag("strong", number(value)),
            tag("span.note", f"baseline {number(scores.baseline[name])}"),
            tag("span.note", _MEANINGS.get(name, "lower is better")),
        )
        for name, value in scores.model.items()
    )
    trivial = "the mean" if task == "regression" else "the class frequencies"
    return join(
        tag("div.tiles", tiles),
        tag(
            "p.note",
            f"Scores on {counted(scores.rows, 'held-out row')}, which played no part in fitting or "
            f"tuning the model that was scored. The baseline always predicts {trivial}.",
        ),
    )


def _sections(
    summary: Summary, figures: Figures | None, outputs: Sequence[str]
) -> Iterator[Section]:
    yield "Effects", _effects(summary, figures or Figures())
    if summary.inference:
        yield "Coefficients", _coefficients(summary.inference)
    if figures and figures.held_out:
        yield "Held-out rows", cards(held_out.figures(figures.held_out, summary.classes))
    yield "Tuning", _tuning(summary, outputs)
    yield "Data", _data(summary)
    yield "Certificate", _certificate(summary)


def _effects(summary: Summary, figures: Figures) -> Iterator[Markup]:
    if not summary.effects:
        yield tag("p", "No column has an effect: the model predicts the same for every row.")
        return

    largest = summary.effects[0].size

    def ranking(effects: Sequence[Effect]) -> Markup:
        rows = (
            [e.name, meter(e.size / (largest or 1)), number(e.size, 3), e.detail] for e in effects
        )
        return tag("div.ranking", table(["Column", "", "Size", "Effect"], rows, "llrl"))

    yield tag(
        "p",
        f"What each column adds to {summary.scale}, compared with an average row. Size is the "
        "standard deviation of that over the rows. These are associations, and need not be causes.",
    )
    if _is_kernel(summary):
        yield tag(
            "p.note",
            "A kernel mixes the columns, so a size is how far shuffling a column moves the score, "
            "and a chart is the average score as the column alone is changed.",
        )
    yield ranking(summary.effects[:_MOST_EFFECTS])
    if smaller := summary.effects[_MOST_EFFECTS:]:
        yield _folded(counted(len(smaller), "smaller effect"), ranking(smaller))
    pairs = {effect.name for effect in summary.effects if effect.pair}
    if alone := [p for p in figures.profiles if p.effect not in pairs]:
        yield tag("h3", "Column by column")
        yield tag(
            "p.note",
            "Each chart has its own scale. Grey bars and percentages show where the rows lie.",
            " Lines are the classes that the column moves most." * (len(summary.classes) > 2),
        )
        yield cards(effects.figures(alone, summary.classes, largest))
    if together := [p for p in figures.profiles if p.effect in pairs]:
        yield tag("h3", "Interactions")
        yield tag(
            "p.note",
            "What a pair adds on top of its two columns' own effects. A blank has too few rows.",
        )
        yield cards(effects.figures(together, summary.classes, largest), broad=True)


def _coefficients(found: FitSummary) -> Iterator[Markup]:
    headings, *rows = found.cells()
    yield tag("p", found.heading, ".")
    yield table(headings, rows, ("l" * (1 + bool(found.outputs))).ljust(len(headings), "r"))
    yield tag("dl", (tag("div", tag("dt", name), tag("dd", fact)) for name, fact in found.facts()))
    yield from (tag("p.note", remark) for remark in found.remarks())


def _tuning(summary: Summary, outputs: Sequence[str]) -> Iterator[Markup]:
    start = " The charts show the linear model that this one grew from." * summary.curved
    no_path = " A kernel has no coefficients, and so no path." * _is_kernel(summary)
    yield tag("p", summary.choice, start, no_path)
    if summary.tuning:
        loss = summary.loss or ("log loss" if summary.classes else "squared error")
        yield cards(tuning.figures(summary.tuning, loss, outputs))


def _data(summary: Summary) -> Iterator[Markup]:
    if summary.notes:
        yield tag("ul", (tag("li", note) for note in summary.notes))
    rows = [
        [
            use.name,
            tag("span.chip.out" if use.type == "left out" else "span.chip", use.type),
            use.detail,
        ]
        for use in summary.columns
    ]
    headings = ["Column", "Type", "What was done"]
    yield table(headings, rows[:_MOST_COLUMNS], "lll")
    if more := rows[_MOST_COLUMNS:]:
        yield _folded(counted(len(more), "more column"), table(headings, more, "lll"))


def _certificate(summary: Summary) -> Iterator[Markup]:
    proof = summary.certificate
    yield tag(
        "p",
        f"The final model has {counted(summary.features, 'feature')} and is fitted to all rows. "
        f"The {proof.measure} measures how far its objective can be from the minimum. It vouches "
        "for the arithmetic; the held-out scores vouch for the model.",
    )
    facts = {
        "Status": "converged" if proof.converged else "not converged",
        f"Relative {proof.measure}": f"{proof.gap:.1e}" if proof.gap < math.inf else "no bound",
        "Method": proof.method,
        "Iterations": f"{proof.iterations:,}",
    }
    yield tag("dl", (tag("div", tag("dt", name), tag("dd", fact)) for name, fact in facts.items()))


def _is_kernel(summary: Summary) -> bool:
    return summary.model.startswith("kernel")


def _folded(label: str, content: Markup) -> Markup:
    return tag("details.more", tag("summary", label), content)
