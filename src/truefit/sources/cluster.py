"""Parts that live on the workers of a Dask cluster.

A pass sends the work to the workers that hold the parts, and adds their sums up in a tree of
tasks. Dask knows how each part was made, so it makes again whatever a lost worker held.

The scheduler batches its messages, so tasks take 10 ms or more however little they do. A few
workers are therefore called directly, which takes 1 ms. If that fails, tasks repeat the pass.
"""

import asyncio
import pickle
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
from dask import delayed
from dask.sizeof import sizeof
from distributed import Client, Future, wait

from truefit import threads
from truefit.caching import cached_property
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

    @classmethod
    def of(
        cls, client: Client, parts: Sequence[Any], read: Callable[[Any, int], Any], traffic: Traffic
    ) -> "Cluster":
        """`read` of each part and its number. A part is a future, a delayed value or a tuple."""
        keep, work = delayed(_keep), cloudpickle.dumps(read)
        kept = [keep(work, part, number) for number, part in enumerate(parts)]
        return cls(client, client.compute(kept), traffic)

    def __len__(self) -> int:
        return len(self._parts)

    @property
    def idle_entries(self) -> float:  # type: ignore[override]
        direct = len(self._threads) <= FAN_IN
        return sum(self._threads.values()) * (2**21 if direct else 2**24)

    def map(self, change: Callable[[Any, Any], Any], extras: Sequence[Any]) -> Source:
        work, sent = self._shared(cloudpickle.dumps(change)), list(map(pickle.dumps, extras))
        parts = self._client.map(_change, sent, self._parts, work=work, pure=False)
        changed = Cluster(self._client, parts, self.traffic)
        changed._threads = self._threads
        return changed

    def total(self, work: Work) -> Terms:
        sent = cloudpickle.dumps(work)
        self.traffic.passes += 1
        self.traffic.sent += len(sent)
        sums = self._sums(sent, range(len(self)))
        self.traffic.received += max(map(len, sums), default=0)
        return add_up(map(pickle.loads, sums))

    def one(self, number: int, work: Callable[[Any], Any]) -> Any:
        (found,) = self._sums(cloudpickle.dumps(lambda part: [work(part)]), [number])
        return pickle.loads(found)[0]

    def _sums(self, work: bytes, numbers: Sequence[int]) -> list[bytes]:
        if len(self._threads) <= FAN_IN:
            keys = {at: [part.key for part in held] for at, held in self._held(numbers).items()}
            with suppress(OSError, ValueError):  # a worker is lost, or takes only tasks
                answers = self._client.run(_answer, work, keys)
                if all(answers.get(worker) for worker in keys):
                    return [answers[worker] for worker in keys]
        for stale in ("_holders", "_threads"):  # workers come and go
            vars(self).pop(stale, None)
        return self._by_tasks(self._shared(work), numbers)

    def _by_tasks(self, work: Any, numbers: Sequence[int]) -> list[bytes]:
        sums = []
        for worker, parts in self._held(numbers).items():
            tasks = min(len(parts), self._threads.get(worker, 1))
            sums += [self._submit(_sum, work, *parts[at::tasks], on=worker) for at in range(tasks)]
        while len(sums) > FAN_IN:
            sums = [
                self._submit(_add, *sums[at : at + FAN_IN]) for at in range(0, len(sums), FAN_IN)
            ]
        return self._client.gather(sums)

    def _held(self, numbers: Sequence[int]) -> dict[str | None, list[Future]]:
        held = defaultdict(list)
        for number in numbers:
            held[self._holders[number]].append(self._parts[number])
        return held

    @cached_property
    def _holders(self) -> list[str | None]:
        """None for a part that has just been lost, or has failed."""
        with self._client.as_current():
            wait(self._parts)
        holders = self._client.who_has(self._parts)
        return [min(holders.get(part.key) or (), default=None) for part in self._parts]

    @cached_property
    def _threads(self) -> dict[str | None, int]:
        return self._client.nthreads()

    def _shared(self, work: bytes) -> Any:
        return self._submit(bytes, work) if len(work) > INLINE_BYTES else work

    def _submit(self, task: Callable[..., Any], *arguments: Any, on: str | None = None) -> Future:
        place = {"workers": [on], "allow_other_workers": True} if on else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(task, *arguments, pure=False, **place)


# Work and sums travel as bytes. So Dask does not search them for tasks, and adding into a sum
# cannot change a result that Dask may use again.


def loaded(loader: Callable[[], Any]) -> Any:
    """The delayed result of a function."""
    return delayed(_load)(cloudpickle.dumps(loader))


def _load(loader: bytes) -> Any:
    return pickle.loads(loader)()


def _keep(read: bytes, part: Any, number: int) -> _Kept:
    return _Kept(pickle.loads(read)(part, number), sizeof(part))


def _change(extra: bytes, kept: _Kept, work: bytes) -> _Kept:
    with threads.managed(1):
        return _Kept(pickle.loads(work)(kept.part, pickle.loads(extra)), kept.size)


def _sum(sent: bytes, *parts: _Kept) -> bytes:
    work = pickle.loads(sent)
    with threads.managed(1):
        return pickle.dumps(add_up(work(kept.part) for kept in parts))


def _add(*sums: bytes) -> bytes:
    return pickle.dumps(add_up(map(pickle.loads, sums)))


async def _answer(sent: bytes, keys: Mapping[str, list[Any]], dask_worker: Any) -> bytes | None:
    """A worker's sum, from its own threads. None if it lacks a part, or the work fails."""
    loop, lanes = asyncio.get_running_loop(), dask_worker.state.nthreads

    async def lane(first: int) -> Terms:
        total = None
        for key in own[first::lanes]:  # one at a time, as Dask may have spilled them to disk
            total = await loop.run_in_executor(
                dask_worker.executor, _plus, total, work, dask_worker.data[key]
            )
        return total

    try:
        own, work = keys[dask_worker.address], pickle.loads(sent)
        return pickle.dumps(add_up(await asyncio.gather(*map(lane, range(lanes)))))
    except Exception:
        return None


def _plus(total: Terms, work: Work, kept: _Kept) -> Terms:
    with threads.managed(1):
        return add_up([total, work(kept.part)])
