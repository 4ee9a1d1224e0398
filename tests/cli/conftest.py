import io
import sys
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from truefit.cli import main


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs `truefit` in this process, in a folder that holds pets.csv."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    weight = rng.uniform(1, 30, 120).round(2)
    kind = np.where(weight + rng.normal(0, 4, 120) > 12, "Dog", "cat, indoor")
    pl.DataFrame({"id": [f"{n:06}" for n in range(120)], "weight": weight, "kind": kind}).write_csv(
        "pets.csv"
    )

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["truefit", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code, *capsys.readouterr())

    return run
