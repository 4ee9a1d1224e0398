"""From a file to a tuned model, beside pandas and scikit-learn.

python -m benchmarks.tables.speed [JOB ...]

Times are warm medians. Memory is the peak of a new process, over what its imports hold.
"""

import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split

import truefit
from benchmarks.datasets import flights, shared
from benchmarks.measure import timed
from benchmarks.tables import peers
from benchmarks.tables.datasets import FLIGHT_CATEGORIES, late_flights


class Job(NamedTuple):
    """Files to learn from and to test on, and each side's way from the first to a model."""

    split: Callable[[], list[pd.DataFrame]]
    peer: Callable[[pd.DataFrame], Any]
    types: dict[str, str]
    modes: tuple[bool, ...] = (False,)  # the values of `linear` to time


def _halves(frame: pd.DataFrame, test_size: float) -> list[pd.DataFrame]:
    return train_test_split(frame, test_size=test_size, random_state=0, stratify=frame.y)


def _labelled_lines(name: str) -> pd.DataFrame:
    return pd.read_csv(shared(f"text/{name}"), sep="\t", names=["y", "text"], quoting=3)


def _all_flight_columns() -> pd.DataFrame:
    """Everything that is known at departure."""
    frame = flights()
    return frame.drop(columns=["arr_time", "arr_delay", "air_time"]).assign(
        y=(frame.arr_delay > 15) * 1
    )


def _table_peer(frame: pd.DataFrame) -> Any:
    return peers.linear(classify=True).fit(frame.drop(columns="y"), frame.y)


def _text_peer(frame: pd.DataFrame, chinese: bool = False) -> Any:
    return peers.text(chinese).fit(frame, frame.y)


JOBS = {
    "flights": Job(
        lambda: _halves(late_flights().rename(columns={"late": "y"}), 0.05),
        _table_peer,
        dict.fromkeys(FLIGHT_CATEGORIES, "category"),
        (True, False),
    ),
    "flights, all columns": Job(
        lambda: _halves(_all_flight_columns(), 0.05), _table_peer, {}, (True, False)
    ),
    "R8": Job(
        lambda: [_labelled_lines(f"r8-{p}-all-terms.txt") for p in ("train", "test")],
        _text_peer,
        {},
    ),
    "SMS spam": Job(lambda: _halves(_labelled_lines("SMSSpamCollection"), 0.25), _text_peer, {}),
    "waimai_10k": Job(
        lambda: _halves(
            pd.read_csv(shared("text/waimai_10k.csv"), header=0, names=["y", "text"]), 0.25
        ),
        partial(_text_peer, chinese=True),
        {},
    ),
}


def _read(job: Job, path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=job.types or None)


def _sides(job: Job, train: Path) -> dict[str, Callable[[], Any]]:
    ours = {
        "truefit --linear" if linear else "truefit": partial(
            truefit.fit, train, "y", types=job.types, linear=linear
        )
        for linear in job.modes
    }
    return {"scikit-learn": lambda: job.peer(_read(job, train))} | ours


def _peak_bytes(name: str, side: str, train: Path) -> float:
    command = [sys.executable, "-m", __spec__.name, "--memory", name, side, str(train)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def _print_peak(name: str, side: str, train: Path) -> None:
    """A small fit first loads the side's libraries and compiled code."""
    small = train.with_name("small.csv")
    timed(_sides(JOBS[name], small)[side])
    print(timed(_sides(JOBS[name], train)[side])[1])


def race(name: str, folder: Path) -> None:
    job, (train, test) = JOBS[name], (folder / "train.csv", folder / "test.csv")
    frames = job.split()
    for frame, path in zip(
        [*frames, frames[0].head(3000)], (train, test, folder / "small.csv"), strict=True
    ):
        frame.to_csv(path, index=False)
    new, theirs = _read(job, test), None
    for side, fit in _sides(job, train).items():
        seconds, _, model = timed(fit)
        if seconds < 20:
            seconds = statistics.median(timed(fit)[0] for _ in range(5 if seconds < 2 else 3))
        peak = _peak_bytes(name, side, train)
        theirs = theirs or (seconds, peak)
        print(
            f"| {name} | {side} | {seconds:.2f} s | {theirs[0] / seconds:.1f}× | "
            f"{peak / 2**20:.0f} MB "
            f"| {accuracy_score(new.y, model.predict(new)):.4f} "
            f"| {log_loss(new.y, model.predict_proba(new), labels=model.classes_):.4f} |",
            flush=True,
        )


def main(arguments: list[str]) -> None:
    warnings.simplefilter("ignore")
    if arguments[:1] == ["--memory"]:
        return _print_peak(arguments[1], arguments[2], Path(arguments[3]))
    print(
        "| Job | Side | Time | Speed-up | Memory | Accuracy | Log loss "
        "|\n|---|---|--:|--:|--:|--:|--:|"
    )
    for name in arguments or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            race(name, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
