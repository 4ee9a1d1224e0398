"""Several fits, such as folds or classes, that share each pass over the parts.

Each runs in a thread until it needs a sum. When all are waiting, one pass serves them all.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from truefit import threads
from truefit.sources.base import Source, Terms, Work, add_up

AT_ONCE = 16  # each holds sums of its own

_requests: ContextVar[SimpleQueue | None] = ContextVar("requests", default=None)


def total(source: Source, work: Work) -> Terms:
    if (requests := _requests.get()) is None:
        return source.total(work)
    answer: Future[Terms] = Future()
    requests.put((work, answer))
    return answer.result()


def together(source: Source, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """`[task(item) for item in items]`."""
    batches = (items[at : at + AT_ONCE] for at in range(0, len(items), AT_ONCE))
    return [result for batch in batches for result in _run(source, task, batch)]


def _run(source: Source, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    requests: SimpleQueue[tuple[Work, Future[Terms]] | None] = SimpleQueue()

    def run(item: Any) -> Any:
        _requests.set(requests)
        threads.work_alone()
        try:
            return task(item)
        finally:
            requests.put(None)

    with ThreadPoolExecutor(len(items)) as pool:
        results = [pool.submit(copy_context().run, run, item) for item in items]
        running, waiting, failure = len(items), [], None
        while running:
            try:
                if request := requests.get():
                    waiting.append(request)
                else:
                    running -= 1
                if waiting and len(waiting) == running and not failure:
                    sums = total(source, partial(_each, [work for work, _ in waiting]))
                    for (_, answer), one in zip(waiting, sums or (), strict=True):
                        answer.set_result(one.terms)
                    waiting.clear()
            except BaseException as error:  # Ctrl-C too: the threads must be told to end
                failure = error
            while failure and waiting:
                waiting.pop()[1].cancel()
    if failure:
        raise failure
    return [result.result() for result in results]


class _Sum:
    """One fit's terms among those of a pass."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def __add__(self, other: "_Sum") -> "_Sum":
        return _Sum(add_up([self.terms, other.terms]))


def _each(works: list[Work], part: Any) -> Terms:
    return [_Sum(work(part)) for work in works]
