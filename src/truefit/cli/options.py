"""Arguments that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from truefit.errors import InputError

ModelPath = Annotated[Path, Argument(help="A model file from `truefit fit`.", show_default=False)]
Data = Annotated[
    str,
    Argument(
        help="CSV, TSV, blank-separated text, Parquet, Excel, JSON Lines, LIBSVM or CoNLL, "
        "compressed or not; a folder of such files; or - for standard input.",
        show_default=False,
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Memory = Annotated[
    str | None,
    Option(metavar="SIZE", help="Read DATA in pieces, and hold no more than this: 500MB, 2G."),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Read and keep DATA on the workers of this Dask scheduler."),
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="A column of row weights.")]
Target = Annotated[
    str | None,
    Option(
        "--target",
        "-t",
        metavar="COLUMN",
        help="The column to predict: a name, or a position (1 is first, -1 is last).",
    ),
]
Drop = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Leave out columns. Repeatable.")]
Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="COLUMN=TYPE",
        help="number, boolean, category, date, time or text. Repeatable.",
    ),
]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Rows with the same value here are held out together."),
]
Text = Annotated[
    str,
    Option(
        metavar="FORMS", help="words, chars, hashed, svd or pretrained; join several with commas."
    ),
]
TextSize = Annotated[
    int | None, Option(metavar="N", help="The size of text vectors, or of the hash table.")
]
TextEncoder = Annotated[
    str | None, Option(metavar="NAME", help="The folder or repository of a pretrained encoder.")
]
Seed = Annotated[int, Option(metavar="N", min=0, help="Decides which rows are held out.")]

_READING = {
    "separator": Annotated[
        str | None,
        Option("--separator", "--sep", metavar="CHAR", help="A character, tab or space."),
    ],
    "header": Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="Such as gbk or cp1250.")],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")],
    "decimal": Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")],
    "dates": Annotated[
        str | None, Option(metavar="dmy|mdy", help="Whether the day or the month comes first.")
    ],
    "missing": Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Another spelling of missing, such as -999. Repeatable."),
    ],
}


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that settle an ambiguous file; it gets them as `**reading`."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        command(**{k: v for k, v in options.items() if k not in _READING or v is not None})

    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING.items()
    ]
    run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run


def read_types(settings: list[str] | None) -> dict[str, str]:
    return _pairs(settings, str.rpartition, "--type takes COLUMN=TYPE, such as zip=category")


def read_references(settings: list[str] | None) -> dict[str, str]:
    return _pairs(settings, str.partition, "--reference takes COLUMN=LEVEL, such as town=south")


def _pairs(settings: list[str] | None, split: Callable[..., Any], usage: str) -> dict[str, str]:
    pairs = {}
    for setting in settings or ():
        column, equals, value = split(setting, "=")
        if not equals:
            raise InputError(f"{usage}, not {setting!r}.")
        pairs[column] = value
    return pairs


def check_output(output: Path, *inputs: str | Path) -> None:
    """Refuse before the work, not after it, what could not or should not be written."""
    from truefit.tables.files import folders

    if output.is_dir():
        raise InputError(f"Cannot write {output}: it is a folder.")
    if not output.parent.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {output.parent}.")
    for source in inputs if output.is_file() else ():
        files = folders.data_files(Path(source)) if os.path.isdir(source) else [Path(source)]
        if any(file.exists() and output.samefile(file) for file in files):
            raise InputError(f"Cannot write {output}: it is an input, and would be lost.")
