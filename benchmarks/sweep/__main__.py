"""Prints each case's ratio to the fastest peer, and the geometric mean of each family."""

import argparse
import re
import statistics
from importlib import import_module

from benchmarks.datasets import Missing
from benchmarks.measure import duration, fastest, hold

FAMILIES = ("smooth", "margins", "online")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}; default all")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the cases that match")
    parser.add_argument("--alone", action="store_true", help="time truefit without its peers")
    options = parser.parse_args()
    everything = []
    print("| Work | truefit | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    for family in options.families or FAMILIES:
        ratios = []
        for name, case in import_module(f"benchmarks.sweep.{family}").CASES.items():
            if not re.search(options.k, title := case.__doc__ or name):
                continue
            try:
                ours, *peers = hold(case(), peers=not options.alone)
            except Missing:
                continue
            cells = [title, duration(ours.seconds) + ("" if ours.accurate else " (not accurate)")]
            if peers:
                peer = fastest(peers)
                ratios.append(peer.seconds / ours.seconds)
                cells += [peer.label, duration(peer.seconds), f"{ratios[-1]:.1f}×"]
            print(f"| {' | '.join(cells)} |", flush=True)
        _summarise(family, ratios)
        everything += ratios
    _summarise("all", everything)


def _summarise(name: str, ratios: list[float]) -> None:
    if ratios:
        slower = f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)} slower"
        mean = statistics.geometric_mean(ratios)
        print(f"| **Geometric mean, {name}** | | {slower} | | **{mean:.1f}×** |", flush=True)


main()
