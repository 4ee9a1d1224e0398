"""Charts of how the penalty was chosen."""

from collections.abc import Iterator, Sequence

import numpy as np

from truefit.model.summary import Tuning
from truefit.report.charts import COLOURS, Plot, card, colours, legend
from truefit.report.markup import Markup
from truefit.report.scales import Scale
from truefit.text import number

_FEW_POINTS = 25


def figures(tuning: Tuning, loss: str, outputs: Sequence[str]) -> Iterator[Markup]:
    """The penalty weakens to the right. `outputs` name the path's scores, if there are several."""
    grid, mean, error = map(np.array, (tuning.grid, tuning.loss, tuning.standard_error))
    if len(grid) < 2:
        return
    scale = Scale(grid[0], grid[-1], "log")
    across = f"{tuning.parameter} (the penalty weakens to the right)"
    error = np.nan_to_num(error)
    plot = Plot(scale, Scale.around(mean - error, mean + error), across, loss)
    plot.band(grid, mean - error, mean + error)
    plot.line(grid, mean)
    if len(grid) <= _FEW_POINTS:
        plot.dots(grid, mean)
    plot.mark(tuning.value, f"chosen: {number(tuning.value, 3)}")
    note = "The loss on validation rows, with a band of one standard error."
    yield card("Cross-validation curve", plot.draw("Cross-validation curve"), note=note)

    if tuning.path:
        heights = Scale.around(0, *(line.values for line in tuning.path))
        plot = Plot(scale, heights, across, "weight × standard deviation")
        plot.level(0)
        names = [
            f"{line.feature} ({outputs[line.output]})" if outputs else line.feature
            for line in tuning.path
        ]
        styles = colours(names[:COLOURS], ())
        for k, line in reversed(list(enumerate(tuning.path))):
            plot.line(grid, line.values, styles[k] if k < COLOURS else "faint", names[k])
        plot.mark(tuning.value, "chosen")
        note = "How the features that are largest at the chosen penalty grow as it weakens."
        yield card("Coefficient path", plot.draw("Path"), legend(names, styles), note=note)

    if np.ptp(tuning.size) > 0:
        plot = Plot(scale, Scale(0, 1.06 * max(tuning.size)), across, "features")
        plot.line(grid, tuning.size)
        plot.mark(tuning.value, "chosen")
        note = "The penalty sets the other features' weights to exactly zero."
        yield card("Features in use", plot.draw("Features in use"), note=note)
