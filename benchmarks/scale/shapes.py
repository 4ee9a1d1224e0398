"""Whether the cap holds: tables of several shapes, at the least `--memory` that truefit accepts.

python -m benchmarks.scale.shapes [--memory 800] [--cold] [NAME ...]
"""

import argparse
import os
import re
import tempfile
from pathlib import Path

from benchmarks.scale.files import megabytes, run, write

JOBS = {  # the shape, its rows, the suffix and options
    "quantity": ("quantity", 1_000_000, ".csv", []),
    "mixed": ("mixed", 200_000, ".csv", []),
    "curved": ("curved", 200_000, "", []),
    "classes": ("classes", 300_000, "", []),
    "wide": ("wide", 50_000, ".csv", ["--linear"]),
    "levels": ("levels", 300_000, "", ["--linear"]),
    "text": ("text", 100_000, ".csv", []),
}


def at_least(cap, *arguments):
    """Raise the cap to what each refusal asks for."""
    while (result := run(*arguments, "--memory", f"{cap}MB")).code:
        if not (least := re.search(r"at least (\d+)MB", result.err)):
            raise SystemExit(result.err)
        cap = int(least[1])
    return cap, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(JOBS))
    parser.add_argument("--memory", type=int, default=1, help="the first cap to try, in MB")
    parser.add_argument("--cold", action="store_true", help="compile the kernels in each fit")
    asked = parser.parse_args()
    print("| Table | File | `fit` cap | Peak | Time | `predict` cap | Peak | Time |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in asked.names:
        shape, rows, suffix, options = JOBS[name]
        with tempfile.TemporaryDirectory() as folder:
            if asked.cold:
                os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
            path, model = write(Path(folder, name + suffix), shape, rows), Path(folder, "m")
            runs = (
                at_least(asked.memory, "fit", path, "-t", "y", "-o", model, *options),
                at_least(asked.memory, "predict", model, path, "-o", Path(folder, "o.parquet")),
            )
            cells = [f"{cap} MB | {r.peak:.0f} MB | {r.seconds:.1f} s" for cap, r in runs]
            print(
                f"| {name}, {rows:,} rows | {megabytes(path):.0f} MB | {' | '.join(cells)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
