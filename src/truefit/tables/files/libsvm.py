"""LIBSVM files: a label, then `index:value` pairs."""

import re

import polars as pl

from truefit.errors import InputError
from truefit.tables.table import Layout, Table

LABEL, PAIRS = "label", "features"
PAIRS_TYPE = pl.List(pl.Struct({"index": pl.Int64, "value": pl.Float64}))
_MOST_COLUMNS = 64  # a wider file stays one sparse column
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = rf"^([^\s:,;]+)?((?:(?:^|\s+)\d{{1,18}}:{_NUMBER})*)$"


def is_libsvm(text: bytes) -> bool:
    lines = [line.partition(b"#")[0].split() for line in text[: 1 << 20].splitlines()[:20]]
    lines = [words for words in lines if words]
    pair = re.compile(rb"(\d+|qid):[-+.\deE]+")
    times = all(re.fullmatch(rb"\d\d?:\d\d", word) for words in lines for word in words[1:])
    paired = [len(words) > 1 and all(map(pair.fullmatch, words[1:][:5])) for words in lines]
    return not times and (paired[0] or len(lines[0]) == 1) and 2 * sum(paired) >= len(lines)


def read_libsvm(text: bytes, layout: Layout | None) -> Table:
    lines = (
        pl.Series(text.decode().splitlines()).str.replace(r"#.*|\sqid:\S+", "").str.strip_chars()
    )
    parts = lines.str.extract_groups(_LINE).struct.rename_fields([LABEL, PAIRS]).struct.unnest()
    if (bad := parts[PAIRS].is_null().arg_true()).len():
        raise InputError(f"line {bad[0] + 1} is not a label followed by index:value pairs.")
    pair = pl.element().str.split_exact(":", 1).struct.rename_fields(["index", "value"])
    pairs = pl.col(PAIRS).str.extract_all(r"\S+").list.eval(pair).cast(PAIRS_TYPE)
    frame = parts.filter(lines != "").with_columns(pairs)
    cells = flatten(frame[PAIRS])
    if layout is not None:
        names = [name for name in layout.names if name != layout.target]
    else:
        indices = cells["index"].unique().sort()
        names = [f"feature_{i}" for i in indices] if len(indices) <= _MOST_COLUMNS else [PAIRS]
    if names != [PAIRS]:
        frame = frame.select(LABEL).hstack([_column(cells, name, frame.height) for name in names])
    return Table(frame, target=LABEL, from_text=True)


def flatten(pairs: pl.Series) -> pl.DataFrame:
    """One row for each pair: `row`, `index` and `value`."""
    rows = pairs.to_frame(PAIRS).with_row_index("row")
    return rows.filter(pl.col(PAIRS).list.len() > 0).explode(PAIRS).unnest(PAIRS)


def _column(cells: pl.DataFrame, name: str, height: int) -> pl.Series:
    if not (index := re.fullmatch(r"feature_(\d{1,18})", name)):
        raise InputError("this is a LIBSVM file, and the model was not fitted to one.")
    cells = cells.filter(index=int(index[1]))
    return pl.zeros(height, eager=True).alias(name).scatter(cells["row"], cells["value"])
