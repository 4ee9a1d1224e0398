"""The method: one run, the same threads, warm, at equal accuracy."""

import ctypes
import gc
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

TOLERANCES = tuple(10 ** (-power / 2) for power in range(2, 25))
SHORT = 0.02  # seconds, below which a call is timed in a loop
GIVE_UP = 3  # stop tightening a peer once it takes this many times the fastest peer's time


@dataclass
class Contender:
    """`run(tolerance)` fits. `error(result)` scores it; zero is the optimum, and less is better."""

    name: str
    run: Callable[[Any], Any]
    error: Callable[[Any], float]
    tolerances: Sequence[Any] = (None,)
    reported: Callable[[Any], float] | None = None  # seconds, from a peer in another process
    trial: Callable[[Any], Any] | None = None  # a cheaper run that is scored in place of `run`


@dataclass
class Race:
    ours: Contender
    peers: list[Contender]  # the likeliest winner first
    accuracy: float
    target: float
    input_bytes: int = 0


@dataclass
class Timing:
    name: str
    seconds: float
    error: float
    accurate: bool
    peak_bytes: float
    tolerance: Any

    @property
    def label(self) -> str:
        return self.name + ("" if self.accurate else " (not accurate)")


def fastest(peers: list[Timing]) -> Timing:
    """A peer that never got accurate enough counts only if none did."""
    return min(peers, key=lambda timing: (not timing.accurate, timing.seconds))


def duration(seconds: float) -> str:
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def quickly(work: Callable[[], Any]) -> float:
    """The median seconds of a short call, made over and over."""
    times, end = [], time.perf_counter() + 0.2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while (start := time.perf_counter()) < end or len(times) < 7:
            work()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def timed(work: Callable[[], Any]) -> tuple[float, float, Any]:
    """Seconds, peak resident bytes beyond those already held (on Linux), and the result."""
    gc.collect()
    before = _reset_peak()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
    return seconds, _resident("VmHWM") - before, result


def measure(
    contender: Contender, accuracy: float, limit: float = np.inf, threads: Sequence[Any] = (None,)
) -> Timing:
    """Find the loosest tolerance that is accurate enough, then take the median of several runs.

    The search has the first of these limits on BLAS's threads, and the timing has the best.
    """

    def once(run: Callable[[Any], Any], tolerance: Any) -> tuple[float, float, Any]:
        seconds, peak, result = timed(lambda: run(tolerance))
        if contender.reported:
            return contender.reported(result), np.nan, result
        return seconds, peak, result

    def several() -> tuple[float, float]:
        time.sleep(0.15)  # the BLAS threads that scored the result spin for a while
        runs = [once(contender.run, tolerance)[:2]]
        if runs[0][0] < SHORT and not contender.reported:
            return quickly(lambda: contender.run(tolerance)), runs[0][1]
        runs += [once(contender.run, tolerance)[:2] for _ in range(6 if runs[0][0] < 1 else 2)]
        return statistics.median(run[0] for run in runs), max(run[1] for run in runs)

    time.sleep(0.15)  # and so do the last contender's
    with threadpool_limits(threads[0], "blas"):
        for attempt, tolerance in enumerate(contender.tolerances):
            seconds, peak, result = once(contender.trial or contender.run, tolerance)
            error = contender.error(result)
            if error <= accuracy or (seconds > limit and (attempt or seconds > 20)):
                break
        if contender.trial and seconds <= limit:
            seconds, peak, _ = once(contender.run, tolerance)
        if repeated := error <= accuracy and seconds < min(20, limit):
            seconds, peak = several()
    for other in threads[1:] if repeated and not contender.reported else ():
        with threadpool_limits(other, "blas"):
            if seconds < SHORT or once(contender.run, tolerance)[0] < 0.9 * seconds:
                seconds, peak = min((seconds, peak), several())
    return Timing(contender.name, seconds, error, error <= accuracy, peak, tolerance)


def hold(race: Race, peers: bool = True) -> list[Timing]:
    """Our timing, then each peer's. A peer far behind is stopped short of the accuracy, so that
    its time is a lower bound."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()  # so that collecting before each run is quick
    timings = [measure(race.ours, race.accuracy)]
    # NumPy's and SciPy's threads can spin against each other, and make a peer 50 times slower.
    threads = (1, None) if timings[0].seconds < 0.5 else (None, 1)
    for peer in race.peers if peers else []:
        best = min((t.seconds for t in timings[1:] if t.accurate), default=np.inf)
        hopeless = max(5.0, 5 * race.target * timings[0].seconds)
        timings.append(measure(peer, race.accuracy, min(GIVE_UP * best, hopeless), threads))
    return timings


def _reset_peak() -> float:
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return _resident("VmRSS")


def _resident(field: str) -> float:
    if sys.platform != "linux":
        return np.nan
    return 1024.0 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])
