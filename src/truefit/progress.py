"""How long work tells a listener, such as the command line, where it stands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def watch(listener: Listener) -> Iterator[None]:
    """Send the reports of the enclosed work to `listener`, which any thread may call."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(status: str) -> None:
    if listener := _listener.get():
        listener(status)
