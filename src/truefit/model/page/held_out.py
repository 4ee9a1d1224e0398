"""Charts of how the model did on held-out rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from truefit.model.insight.figures import MOST_CLASSES, Errors, Verdicts
from truefit.report.charts import Plot, card, colours, heat, legend
from truefit.report.markup import Markup, table
from truefit.report.scales import Scale

_SHARES = Scale(0, 1, "share")


def figures(found: Errors | Verdicts, labels: Sequence[str]) -> Iterator[Markup]:
    if isinstance(found, Errors):
        yield from _errors(found)
        return
    classes = len(labels)
    yield _confusion(found)
    if found.curves:
        yield _roc(found, labels)
    yield _calibration(found, classes)
    if classes > 2:
        yield _by_class(found)


def _errors(errors: Errors) -> Iterator[Markup]:
    x = errors.predicted
    both = Scale.around(x + errors.low, x + errors.high, x, x + errors.mean)
    plot = Plot(both, both, "predicted", "actual")
    plot.band(x, x + errors.low, x + errors.high)
    plot.line([both.first, both.last], [both.first, both.last], "guide")
    plot.dots(x, x + errors.mean)
    note = "Dots are means of rows with like predictions. The band holds 80% of them."
    yield card("Actual against predicted", plot.draw("Actual against predicted"), note=note)

    spread = Scale.around(errors.low, errors.high, errors.mean, 0)
    plot = Plot(Scale.around(x), spread, "predicted", "actual − predicted")
    plot.band(x, errors.low, errors.high)
    plot.level(0)
    plot.dots(x, errors.mean)
    note = "A bend is a pattern that the model misses. A widening band is uneven error."
    yield card("Residuals", plot.draw("Residuals against predicted"), note=note)

    shares = Scale(0, 1.06 * errors.shares.max(), "share")
    plot = Plot(Scale.around(errors.edges, margin=0), shares, "actual − predicted", "rows")
    plot.columns(errors.edges, errors.shares)
    note = "To the right, the model predicted too little. The outer bars include the tails."
    yield card("Spread of the residuals", plot.draw("Histogram of residuals"), note=note)


def _confusion(verdicts: Verdicts) -> Markup:
    counts, names = verdicts.confusion, verdicts.labels
    shades = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    shades = np.sqrt(shades) * np.where(np.eye(len(names)), 1, -1)
    texts = [[f"{count:,.0f}" if count else "·" for count in row] for row in counts]
    content = [
        heat(names, names, shades, texts, ("actual", "predicted")),
        len(names) == 2 and _rates(verdicts),
    ]
    return card("Confusion", content, wide=len(names) > 5)


def _by_class(verdicts: Verdicts) -> Markup:
    note = (
        "Recall is the share of a class that is found. Precision is how often that call is right."
    )
    return card("By class", _rates(verdicts), note=note)


def _rates(verdicts: Verdicts) -> Markup:
    counts = verdicts.confusion
    rows = [
        [name, f"{actual:,.0f}", *(f"{right / n:.1%}" if n else "–" for n in (actual, called))]
        for name, right, actual, called in zip(
            verdicts.labels, counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0), strict=True
        )
    ]
    return table(["Class", "Rows", "Recall", "Precision"], rows[:MOST_CLASSES], "lrrr")


def _roc(verdicts: Verdicts, labels: Sequence[str]) -> Markup:
    plot = Plot(_SHARES, _SHARES, "false positive rate", "true positive rate")
    plot.line([0, 1], [0, 1], "guide")
    styles = colours([curve.label for curve in verdicts.curves], labels if len(labels) > 2 else ())
    for curve, style in zip(verdicts.curves, styles, strict=True):
        plot.line(curve.false, curve.true, style, curve.label)
    note = "As the threshold falls: the share of the class found, against false alarms."
    if len(labels) > 2:
        note = "Each of the commonest classes against all others. The diagonal is chance."
    key = legend((f"{curve.label} (AUC {curve.area:.3f})" for curve in verdicts.curves), styles)
    return card("ROC curve", plot.draw("ROC curve"), key, note=note)


def _calibration(verdicts: Verdicts, classes: int) -> Markup:
    plot = Plot(_SHARES, _SHARES, "predicted probability", "share that came true")
    share, z2 = verdicts.observed, 1.96**2 / verdicts.counts
    centre = (share + z2 / 2) / (1 + z2)  # Wilson's interval
    half = np.sqrt(z2 * share * (1 - share) + z2**2 / 4) / (1 + z2)
    plot.band(verdicts.promised, centre - half, centre + half)
    plot.line([0, 1], [0, 1], "guide")
    plot.dots(verdicts.promised, share)
    whose = repr(verdicts.labels[1]) if classes == 2 else "the predicted class"
    note = f"For {whose}. On the diagonal, probabilities are true. The band is a 95% interval."
    return card("Calibration", plot.draw("Calibration"), note=note)
