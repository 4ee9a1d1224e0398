"""From a file to a tuned model, beside pandas and scikit-learn.

python -m benchmarks.tables.speed [JOB ...]

Times are warm, and medians where a run takes under five seconds.
Memory is the peak of a new process, over what its imports hold.
"""

import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import truefit
from benchmarks.datasets import flights, shared
from benchmarks.measure import timed
from benchmarks.tables import peers
from benchmarks.tables.datasets import FLIGHT_CATEGORIES, late_flights

Split = tuple[pd.DataFrame, pd.DataFrame]


class Job(NamedTuple):
    """Rows to learn from and to test on, and the peer's way from the first to a model."""

    splits: Callable[[], list[Split]]
    peer: Callable[[pd.DataFrame], Any]
    types: dict[str, str]
    modes: tuple[bool, ...] = (False,)  # the values of `linear` to time


def _folds(frame: pd.DataFrame, folds: int = 4, used: int = 4) -> list[Split]:
    frame = frame.sample(frac=1, random_state=0)  # the peer's own folds do not shuffle
    splits = StratifiedKFold(folds).split(frame, frame.y)
    return [(frame.iloc[train], frame.iloc[test]) for train, test in islice(splits, used)]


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


def _r8() -> list[Split]:
    return [tuple(_labelled_lines(f"r8-{part}-all-terms.txt") for part in ("train", "test"))]


def _waimai() -> pd.DataFrame:
    return pd.read_csv(shared("text/waimai_10k.csv"), header=0, names=["y", "text"])


JOBS = {
    "flights": Job(
        lambda: _folds(late_flights().rename(columns={"late": "y"}), 20, 1),
        _table_peer,
        dict.fromkeys(FLIGHT_CATEGORIES, "category"),
        (True, False),
    ),
    "flights, all columns": Job(
        lambda: _folds(_all_flight_columns(), 20, 1), _table_peer, {}, (True, False)
    ),
    "flights, hours as levels": Job(
        lambda: _folds(_all_flight_columns(), 20, 1),
        _table_peer,
        {"time_hour": "category"},
        (True, False),
    ),
    "R8": Job(_r8, _text_peer, {}),
    "SMS spam": Job(lambda: _folds(_labelled_lines("SMSSpamCollection")), _text_peer, {}),
    "waimai_10k": Job(lambda: _folds(_waimai()), partial(_text_peer, chinese=True), {}),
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

    def peer() -> Any:
        # Its L-BFGS is slower with more BLAS threads than with one.
        with threadpool_limits(1, "blas"):
            return job.peer(_read(job, train))

    return {"scikit-learn": peer} | ours


def _peak_bytes(name: str, side: str, train: Path) -> float:
    command = [sys.executable, "-m", __spec__.name, "--memory", name, side, str(train)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def _print_peak(name: str, side: str, train: Path) -> None:
    """A small fit first loads the side's libraries and compiled code."""
    small = train.with_name("small.csv")
    timed(_sides(JOBS[name], small)[side])
    print(timed(_sides(JOBS[name], train)[side])[1])


def race(name: str, folder: Path) -> None:
    job, train, test = JOBS[name], folder / "train.csv", folder / "test.csv"
    splits, theirs = job.splits(), None
    splits[0][0].sample(1000, random_state=0).to_csv(folder / "small.csv", index=False)
    for side, fit in _sides(job, train).items():
        timed(_sides(job, folder / "small.csv")[side])
        times, scores = [], []
        for fitted, scored in splits:
            fitted.to_csv(train, index=False)
            scored.to_csv(test, index=False)
            seconds, _, model = timed(fit)
            times += [seconds, *(timed(fit)[0] for _ in range(2 * (seconds < 5 / len(splits))))]
            new = _read(job, test)
            loss = log_loss(new.y, model.predict_proba(new), labels=model.classes_)
            scores.append((accuracy_score(new.y, model.predict(new)), loss))
        seconds, (accuracy, loss) = (
            statistics.median(times),
            map(statistics.mean, zip(*scores, strict=True)),
        )
        memory = f"{_peak_bytes(name, side, train) / 2**20:.0f} MB" if len(job.modes) > 1 else ""
        theirs = theirs or seconds
        cells = (
            f"{seconds:.2f} s | {theirs / seconds:.1f}× | {memory} | {accuracy:.4f} | {loss:.4f}"
        )
        print(f"| {name} | {side} | {cells} |", flush=True)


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
