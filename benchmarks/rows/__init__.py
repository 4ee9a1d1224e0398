"""Each row is a function that sets up a race. Its docstring says what the work is."""

from benchmarks.rows import inference, margins, online, scale, smooth, tagging, tuning

ROWS = (
    smooth.ROWS
    | tuning.ROWS
    | margins.ROWS
    | online.ROWS
    | tagging.ROWS
    | scale.ROWS
    | inference.ROWS
)
