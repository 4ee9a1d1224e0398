"""Prints a Markdown table of truefit against the fastest peer. Details go to standard error."""

import argparse
import sys

from benchmarks.datasets import Missing
from benchmarks.measure import Race, Timing, duration, fastest, hold
from benchmarks.rows import ROWS
from benchmarks.start_up import print_start_up

HEADER = """\
| Row | Work | truefit | Fastest peer | Its time | Ratio | Target | Error: ours, peer's | Extra memory: ours, peer's |
|---|---|--:|---|--:|--:|--:|--:|--:|"""  # noqa: E501


def memory(timing: Timing, race: Race) -> str:
    if timing.peak_bytes != timing.peak_bytes:
        return "–"
    share = f" ({timing.peak_bytes / race.input_bytes:.2f} X)" if race.input_bytes else ""
    return f"{timing.peak_bytes / 1e6:.0f} MB{share}"


def table_row(race: Race, ours: Timing, peers: list[Timing]) -> list[str]:
    if not peers:
        return [duration(ours.seconds), *"––––", f"{ours.error:.0e}", memory(ours, race)]
    peer = fastest(peers)
    ratio = f"{peer.seconds / ours.seconds:.1f}×" if ours.accurate else "not accurate"
    return [
        duration(ours.seconds),
        peer.label,
        duration(peer.seconds),
        ratio,
        f"{race.target:g}×",
        f"{ours.error:.0e}, {peer.error:.0e}",
        f"{memory(ours, race)}, {memory(peer, race)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}, start; default all")
    parser.add_argument("--alone", action="store_true", help="time truefit without its peers")
    options = parser.parse_args()
    wanted = tuple(options.rows) or ("",)
    print(HEADER)
    for name, row in ROWS.items():
        if not name.startswith(wanted):
            continue
        try:
            race = row()
            ours, *peers = hold(race, peers=not options.alone)
        except Missing as reason:
            print(f"{name} skipped: {reason}", file=sys.stderr)
            continue
        for timing in peers:
            details = f"error {timing.error:.1e} at tolerance {timing.tolerance}"
            print(f"{name}: {timing.name} {duration(timing.seconds)}, {details}", file=sys.stderr)
        cells = [name, row.__doc__ or "", *table_row(race, ours, peers)]
        print(f"| {' | '.join(cells)} |", flush=True)
    if "start".startswith(wanted):
        print_start_up()


main()
