"""A source takes work to each part, wherever that is, and brings back only the sum."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

from truefit import threads

Terms = list[Any] | None  # arrays and numbers to add, lists to join, or nothing
Work = Callable[[Any], Terms]


@dataclass
class Traffic:
    """What has been asked of the parts. Bytes are counted on a cluster only."""

    passes: int = 0
    sent: int = 0
    received: int = 0


class Source(ABC):
    traffic: Traffic
    idle_entries = inf  # of X, which could be summed in the time of a pass that sums nothing

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def map(self, change: Callable[[Any, Any], Any], extras: Sequence[Any]) -> "Source":
        """The parts `change(part, extra)`."""

    @abstractmethod
    def total(self, work: Work) -> Terms:
        """The sum of `work` over the parts, in one pass. Lists are joined in any order."""

    @abstractmethod
    def one(self, number: int, work: Callable[[Any], Any]) -> Any:
        """`work` of a single part."""


class Stream(Source):
    """Each pass loads the parts again, and holds up to `at_once` of them, one for each thread."""

    def __init__(
        self, loaders: Sequence[Callable[[], Any]], traffic: Traffic, at_once: int = 1
    ) -> None:
        self._loaders, self.traffic, self._at_once = loaders, traffic, at_once

    def __len__(self) -> int:
        return len(self._loaders)

    def map(self, change: Callable[[Any, Any], Any], extras: Sequence[Any]) -> Source:
        pairs = zip(self._loaders, extras, strict=True)
        loaders = [partial(_changed, change, *pair) for pair in pairs]
        return Stream(loaders, self.traffic, self._at_once)

    def total(self, work: Work) -> Terms:
        self.traffic.passes += 1
        # With few parts, the threads do better to share each one.
        lanes = min(self._at_once, threads.count()) if len(self) >= 2 * threads.count() else 1

        def lane(first: int) -> Terms:
            return add_up(work(load()) for load in self._loaders[first::lanes])

        return add_up(threads.parallel(lane, range(lanes)))

    def one(self, number: int, work: Callable[[Any], Any]) -> Any:
        return work(self._loaders[number]())


class Held(Stream):
    """Parts that are at hand, as on a device. Changes to them are made once."""

    def __init__(self, parts: Sequence[Any], traffic: Traffic) -> None:
        super().__init__([partial(parts.__getitem__, at) for at in range(len(parts))], traffic)

    def map(self, change: Callable[[Any, Any], Any], extras: Sequence[Any]) -> Source:
        pairs = zip(self._loaders, extras, strict=True)
        return Held([_changed(change, *pair) for pair in pairs], self.traffic)


def _changed(change: Callable[[Any, Any], Any], load: Callable[[], Any], extra: Any) -> Any:
    return change(load(), extra)


def add_up(terms: Iterable[Terms]) -> Terms:
    """Adds into the first, so the terms must be new."""
    given: Iterator[list[Any]] = (one for one in terms if one is not None)
    if (first := next(given, None)) is None:
        return None
    totals = list(first)
    for more in given:
        threads.stop_if_abandoned()
        for position, term in enumerate(more):
            totals[position] += term
    return totals
