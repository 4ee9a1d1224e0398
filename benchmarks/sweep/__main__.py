"""Prints each case's ratio to the fastest peer, and the geometric mean of each family."""

import argparse
import re
import statistics
from collections.abc import Callable
from importlib import import_module

from benchmarks.datasets import Missing
from benchmarks.measure import Race, duration, fastest, hold

FAMILIES = ("smooth", "margins", "online", "drawn")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}; default all")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the cases that match")
    parser.add_argument("--alone", action="store_true", help="time truefit without its peers")
    parser.add_argument("--seed", type=int, default=0, help="of the cases in the family drawn")
    options = parser.parse_args()
    everything = []
    print("| Work | truefit | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    for family in options.families or FAMILIES:
        ratios = []
        for title, case in cases(family, options.seed).items():
            if not re.search(options.k, title):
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


def cases(family: str, seed: int) -> dict[str, Callable[[], Race]]:
    module = import_module(f"benchmarks.sweep.{family}")
    if family == "drawn":
        return module.draw(seed)
    return {case.__doc__ or name: case for name, case in module.CASES.items()}


def _summarise(name: str, ratios: list[float]) -> None:
    if ratios:
        slower = f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)} slower"
        slower += f"; median {statistics.median(ratios):.1f}×"
        mean = statistics.geometric_mean(ratios)
        print(f"| **Geometric mean, {name}** | | {slower} | | **{mean:.1f}×** |", flush=True)


main()
