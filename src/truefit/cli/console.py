"""Results go to standard output; progress and messages go to standard error."""

import _thread
import json
import math
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from truefit import progress

_QUIET_SECONDS = 1.0
_LOG_SECONDS = 5.0


def tell(message: str) -> None:
    from truefit.text import printable

    print(printable(message), file=sys.stderr)


def tell_notes(notes: Iterable[str]) -> None:
    for note in notes:
        tell(f"Note: {note}")


def show(text: str) -> None:
    print(text, flush=True)


def deliver(content: bytes, output: Path | None) -> None:
    """To a file, or else to standard output as it is, whatever the terminal's encoding."""
    from truefit.tables.files.atomic import replacing

    if output is None or str(output) == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with replacing(output) as stream:
        stream.write(content)
    tell(f"Saved to {output}")


def show_json(result: Any) -> None:
    show(json.dumps(_finite(result), indent=2))


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def interruptible() -> Iterator[None]:
    """Python prints and drops a Ctrl-C that lands in a finaliser, or in one of the compiler's
    callbacks. Here it is pressed again, and any error that it caused is not reported."""
    usual, dropped = sys.unraisablehook, threading.Event()

    def press_again(unraisable: Any) -> None:
        if unraisable.exc_type is not KeyboardInterrupt:
            return usual(unraisable)
        dropped.set()
        threading.Timer(0.01, _thread.interrupt_main).start()

    sys.unraisablehook = press_again
    try:
        try:
            yield
        finally:
            if dropped.is_set():
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                raise KeyboardInterrupt
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        sys.unraisablehook = usual


@contextmanager
def working() -> Iterator[None]:
    """Show how long work is getting on: in place on a terminal, a line now and then in a log."""
    from truefit.text import printable

    started, done, status = time.monotonic(), threading.Event(), ["Starting"]
    live = sys.stderr.isatty()

    def display() -> None:
        pause = _QUIET_SECONDS if live else 3 * _QUIET_SECONDS
        while not done.wait(pause):
            line = printable(f"[{time.monotonic() - started:.0f} s] {status[0]}")
            print(
                f"\r{line[:79]}\x1b[K" if live else f"{line}\n", end="", file=sys.stderr, flush=True
            )
            pause = 0.2 if live else _LOG_SECONDS
        if live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    reporter = threading.Thread(target=display, daemon=True)
    reporter.start()
    try:
        with (
            progress.watch(lambda text: status.__setitem__(0, text)),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", UserWarning)
            yield
    finally:
        done.set()
        reporter.join()
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        tell(f"Warning: {message}")
