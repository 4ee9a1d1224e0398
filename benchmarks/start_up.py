"""Whole commands in a new process, with and without compiled kernels on disk."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIT = """
import truefit, scipy.sparse as sp
truefit.LogisticRegression().fit(sp.random(200, 20, 0.3, "csr", random_state=0), [0, 1] * 100)
"""
COMMANDS = {
    "import and a small sparse fit": [sys.executable, "-c", FIT],
    "truefit demo": [sys.executable, "-m", "truefit", "demo"],
}


def print_start_up() -> None:
    print("\n| Command | First ever | Later |\n|---|--:|--:|")
    for name, command in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            seconds = [timed(command, environment, folder) for _ in range(2)]
        print(f"| {name} | {seconds[0]:.1f} s | {seconds[1]:.1f} s |")
    print_against_import()


def print_against_import() -> None:
    """Medians of runs that take turns, with bytecode cached as it is after an install."""
    truefit = [sys.executable, "-m", "truefit"]
    commands = {
        "`import sklearn.linear_model`": [sys.executable, "-c", "import sklearn.linear_model"],
        "`import sklearn`": [sys.executable, "-c", "import sklearn"],
        "`truefit --help`": [*truefit, "--help"],
        "`truefit predict`, 200 rows": [*truefit, "predict", "m.truefit", "t.csv"],
        "`truefit export --to sql`": [*truefit, "export", "m.truefit", "--table", "t"],
    }
    with tempfile.TemporaryDirectory() as folder:
        cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        rows = (f"{n % 31},town {n % 7},{n % 31 + n % 7 + n % 3}\n" for n in range(200))
        Path(folder, "t.csv").write_text("size,town,y\n" + "".join(rows))
        timed([*truefit, "fit", "t.csv", "-t", "y", "-o", "m.truefit"], cached, folder)
        rounds = [
            [timed(command, cached, folder) for command in commands.values()] for _ in range(6)
        ]
    seconds = [statistics.median(runs) for runs in zip(*rounds[1:], strict=True)]
    print("\n| Command | Time | Times the speed of `import sklearn` |\n|---|--:|--:|")
    for name, own in zip(commands, seconds, strict=True):
        print(f"| {name} | {own * 1e3:.0f} ms | {seconds[1] / own:.1f} |")


def timed(command: list[str], environment: dict[str, str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start
