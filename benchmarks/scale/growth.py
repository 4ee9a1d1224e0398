"""Peak memory and time as a table grows far past the cap.

python -m benchmarks.scale.growth [--csv] [--memory 500MB] [MILLIONS_OF_ROWS ...]
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.scale.files import FILE_ROWS, megabytes, run, write


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="*", type=int, default=[10, 30, 110])
    parser.add_argument("--memory", default="500MB")
    parser.add_argument("--csv", action="store_true", help="one CSV file, not Parquet files")
    asked = parser.parse_args()
    print("| Rows | On disk | Peak memory | Time | CPU time | For a million rows | Gap |")
    print("|--:" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path, written = Path(folder, "table.csv" if asked.csv else "table"), 0
        for millions in sorted(asked.millions):
            write(path, "narrow", (millions - written) * FILE_ROWS, written)
            written = millions
            result = run("fit", path, "-t", "y", "--memory", asked.memory, "--json")
            if result.code:
                raise SystemExit(result.err)
            summary = json.loads(result.out)
            print(
                f"| {summary['rows']:,} | {megabytes(path):,.0f} MB | {result.peak:.0f} MB | "
                f"{result.seconds:.0f} s | {result.cpu:.0f} s | {result.cpu / millions:.2f} s | "
                f"{summary['certificate']['gap']:.0e} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
