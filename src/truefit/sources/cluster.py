"""Parts that live on the workers of a Dask cluster.

A pass sends the work to the workers that hold the parts, and adds their sums up in a tree. Dask
knows how each part was made, so it makes again whatever a lost worker held.
"""

import pickle
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
from dask import delayed
from dask.sizeof import sizeof
from distributed import Client, Future, wait

from truefit import threads
from truefit.sources.base import Source, Terms, Traffic, Work, add_up

FAN_IN = 8
INLINE_BYTES = 2**16  # larger work is sent once, and passed on between the workers


@dataclass
class _Kept:
    """Dask weighs this size before it moves or spills a part."""

    part: Any
    size: int

    def __sizeof__(self) -> int:
        return self.size


class Cluster(Source):
    def __init__(self, client: Client, parts: list[Future], traffic: Traffic) -> None:
        self._client, self._parts, self.traffic = client, parts, traffic
        self._threads = client.nthreads()

    @classmethod
    def of_loaders(cls, client: Client, loaders: Sequence[Any], traffic: Traffic) -> "Cluster":
        sent = map(cloudpickle.dumps, loaders)
        return cls(client, [client.submit(_load, load, pure=False) for load in sent], traffic)

    @classmethod
    def of_delayed(cls, client: Client, parts: Sequence[Any], traffic: Traffic) -> "Cluster":
        return cls(client, client.compute([delayed(_keep)(part) for part in parts]), traffic)

    def __len__(self) -> int:
        return len(self._parts)

    def map(self, change: Callable[[Any, Any], Any], extras: Sequence[Any]) -> Source:
        work = cloudpickle.dumps(change)
        parts = [
            self._submit(_change, work, pickle.dumps(extra), self._parts[at], on=worker)
            for at, (worker, extra) in enumerate(zip(self._holders(), extras, strict=True))
        ]
        return Cluster(self._client, parts, self.traffic)

    def total(self, work: Work) -> Terms:
        sent: Any = cloudpickle.dumps(work)
        self.traffic.passes += 1
        self.traffic.sent += len(sent)
        if len(sent) > INLINE_BYTES:
            sent = self._submit(bytes, sent)
        held = defaultdict(list)
        for worker, part in zip(self._holders(), self._parts, strict=True):
            held[worker].append(part)
        sums = []
        for worker, parts in held.items():
            tasks = min(len(parts), self._threads.get(worker, 1))
            sums += [self._submit(_sum, sent, *parts[at::tasks], on=worker) for at in range(tasks)]
        while len(sums) > FAN_IN:
            sums = [
                self._submit(_add, *sums[at : at + FAN_IN]) for at in range(0, len(sums), FAN_IN)
            ]
        received = self._client.gather(sums)
        self.traffic.received += max(map(len, received))
        return add_up(map(pickle.loads, received))

    def one(self, number: int, work: Callable[[Any], Any]) -> Any:
        worker, part = self._holders()[number], self._parts[number]
        return self._submit(_apply, cloudpickle.dumps(work), part, on=worker).result()

    def _holders(self) -> list[str | None]:
        """None for a part that has just been lost, or has failed."""
        wait(self._parts)
        holders = self._client.who_has(self._parts)
        return [min(holders.get(part.key) or (), default=None) for part in self._parts]

    def _submit(self, task: Callable[..., Any], *arguments: Any, on: str | None = None) -> Future:
        place = {"workers": [on], "allow_other_workers": True} if on else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(task, *arguments, pure=False, **place)


# Work and sums travel as bytes. So Dask does not search them for tasks, and adding into a sum
# cannot change a result that Dask may use again.


def _keep(part: Any) -> _Kept:
    return _Kept(part, sizeof(part))


def _load(loader: bytes) -> _Kept:
    return _keep(pickle.loads(loader)())


def _apply(work: bytes, kept: _Kept) -> Any:
    with threads.managed(1):
        return pickle.loads(work)(kept.part)


def _change(work: bytes, extra: bytes, kept: _Kept) -> _Kept:
    with threads.managed(1):
        return _Kept(pickle.loads(work)(kept.part, pickle.loads(extra)), kept.size)


def _sum(sent: bytes, *parts: _Kept) -> bytes:
    work = pickle.loads(sent)
    with threads.managed(1):
        return pickle.dumps(add_up(work(kept.part) for kept in parts))


def _add(*sums: bytes) -> bytes:
    return pickle.dumps(add_up(map(pickle.loads, sums)))
