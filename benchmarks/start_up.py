"""Whole commands in a new process, with and without compiled kernels on disk."""

import os
import subprocess
import sys
import tempfile
import time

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
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                subprocess.run(
                    command, env=environment, cwd=folder, check=True, capture_output=True
                )
                seconds.append(time.perf_counter() - start)
        print(f"| {name} | {seconds[0]:.1f} s | {seconds[1]:.1f} s |")
