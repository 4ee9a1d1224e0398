"""Large generated tables, and the time and peak memory of a command that reads one."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FILE_ROWS = 1_000_000


def _table(shape, rows, seed):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    width = {"narrow": 6, "wide": 200, "curved": 20}.get(shape, 8)
    X = rng.normal(size=(width, rows))
    columns = {f"x{j}": x for j, x in enumerate(X)}
    score = (np.cos(np.arange(width)) @ X) * (2 / width) ** 0.5

    def category(name, levels):
        codes = rng.integers(levels, size=rows)
        columns[name] = pl.Series([f"{name}{n}" for n in range(levels)]).gather(codes)
        return 0.5 * np.sin(codes)

    if shape in ("mixed", "curved", "narrow", "classes"):
        score += category("town", 20)
    if shape in ("mixed", "curved"):
        score += 0.3 * (X[::2] * X[1::2]).sum(axis=0) + 0.3 * np.sin(2 * X).sum(axis=0)
    if shape == "mixed":
        columns["x1"] = pl.Series(X[1]).scatter(np.arange(0, rows, 50), None)
        columns["day"] = pl.Series(rng.integers(18_000, 20_000, rows), dtype=pl.Int32).cast(pl.Date)
    if shape == "levels":
        score += category("shop", 1500) + category("user", 30_000)
    if shape == "text":
        words = rng.zipf(1.3, (20, rows)) % 30_000
        spelled = [pl.lit(pl.Series(column)).cast(pl.String) + "w" for column in words]
        columns = {"review": pl.select(pl.concat_str(spelled, separator=" ")).to_series()}
        score = np.sin(words).sum(axis=0) / 3
    if shape == "classes":
        y = (np.sin(np.arange(10))[:, None] * score + X[np.arange(10) % 8]) + rng.gumbel(
            size=(10, rows)
        )
        return pl.DataFrame(columns | {"y": y.argmax(axis=0)})
    if shape == "quantity":
        return pl.DataFrame(columns | {"y": score + rng.normal(size=rows)})
    return pl.DataFrame(columns | {"y": (score + rng.logistic(size=rows) > 0).astype(np.int8)})


def _write(path, shape, rows, first):
    step = FILE_ROWS // 20 if shape in ("wide", "text") else FILE_ROWS
    for number, start in enumerate(range(0, rows, step), first):
        table = _table(shape, min(step, rows - start), number)
        if path.suffix == ".csv":
            with path.open("ab") as file:
                table.write_csv(file, include_header=not file.tell(), float_precision=6)
        else:
            path.mkdir(exist_ok=True)
            table.write_parquet(path / f"part-{number:05}.parquet", compression="snappy")


def write(path, shape, rows, first=0):
    """Add rows to one CSV file or a folder of Parquet files, from the seed `first` on.

    Another process does it, since a child's peak memory starts at that of its parent.
    """
    writer = multiprocessing.get_context("spawn").Process(
        target=_write, args=(path, shape, rows, first)
    )
    writer.start()
    writer.join()
    return path


def megabytes(path):
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path])) / 1e6


class Run(NamedTuple):
    code: int
    seconds: float
    cpu: float  # seconds, over all threads
    peak: float  # resident megabytes
    out: str
    err: str


def run(*arguments):
    """`truefit` in a new process."""
    command = [sys.executable, "-m", "truefit", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        started = time.perf_counter()
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds, peak = time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6
        cpu = usage.ru_utime + usage.ru_stime
        return Run(process.returncode, seconds, cpu, peak, out.read_text(), err.read_text())
