"""Prints a Markdown table of truefit against the fastest peer. Details go to standard error."""

import argparse
import os
import sys

# These pin OpenBLAS to an older processor's kernels, and are read when NumPy loads.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

from benchmarks.datasets import Missing  # noqa: E402
from benchmarks.measure import Race, Timing, hold  # noqa: E402
from benchmarks.rows import ROWS  # noqa: E402
from benchmarks.start_up import print_start_up  # noqa: E402

HEADER = """\
| Row | Work | truefit | Fastest peer | Its time | Ratio | Target | Error: ours, peer's | Extra memory: ours, peer's |
|---|---|--:|---|--:|--:|--:|--:|--:|"""  # noqa: E501


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def memory(timing: Timing, race: Race) -> str:
    if timing.peak_bytes != timing.peak_bytes:
        return "–"
    share = f" ({timing.peak_bytes / race.input_bytes:.2f} X)" if race.input_bytes else ""
    return f"{timing.peak_bytes / 1e6:.0f} MB{share}"


def table_row(race: Race, ours: Timing, peers: list[Timing]) -> list[str]:
    if not peers:
        return [duration(ours.seconds), *"––––", f"{ours.error:.0e}", memory(ours, race)]
    # A peer that never got accurate enough counts only if none did.
    peer = min(peers, key=lambda timing: (not timing.accurate, timing.seconds))
    ratio = f"{peer.seconds / ours.seconds:.1f}×" if ours.accurate else "not accurate"
    return [
        duration(ours.seconds),
        peer.name + ("" if peer.accurate else " (not accurate)"),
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
