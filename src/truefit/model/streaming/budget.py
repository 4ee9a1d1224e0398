"""How much memory the process may hold, and how much of that is left to work in."""

import math
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from truefit.errors import InputError

MB = 10**6
SHARE = 0.8  # of the free memory, which a job may take unasked

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# In each version of control groups: the limit, the use, and the part of that which is cache.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        r"^total_(?:in)?active_file (\d+)",
    ),
}


@dataclass(frozen=True)
class Budget:
    cap: int
    used: int  # by the libraries, and by whatever else the process held at the start
    asked: bool
    earlier_peak: int

    @classmethod
    def of(cls, memory: str | float | None, to_load: int) -> "Budget":
        """`to_load` is what the libraries will take that they have not yet."""
        held = psutil.Process().memory_info().rss
        cap = held + int(SHARE * free_memory()) if memory is None else read_size(memory)
        return cls(cap, held + to_load, memory is not None, _peak())

    @property
    def room(self) -> int:
        return self.cap - self.used

    def least(self, room: float) -> str:
        """The cap that leaves so much room, even if the next process starts a little larger."""
        return f"{10 * math.ceil((self.used + room) / (10 * MB) + 0.5)}MB"

    def require(self, room: float, job: str, remedy: str = "") -> None:
        if room <= self.room:
            return
        limit = "--memory allows" if self.asked else "there is room for"
        fault = f"{job} needs at least {self.least(room)}, and {limit} {self.cap / MB:.0f}MB."
        raise InputError(f"Too little memory: {fault} {remedy}".strip())

    def confess(self) -> None:
        """Sizes are estimates, so warn if the cap was passed after all."""
        if self.asked and (peak := _peak()) > max(self.cap, self.earlier_peak):
            warnings.warn(
                f"The process held {peak / MB:.0f}MB at its peak, which is more than --memory.",
                stacklevel=2,
            )


def _peak() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def read_size(memory: str | float) -> int:
    """Bytes. A megabyte is a million of them, and a mebibyte 2²⁰."""
    if not (size := _SIZE.fullmatch(str(memory).strip()) if len(str(memory)) < 40 else None):
        raise InputError(f"--memory is a size such as 500MB or 2G, not {memory!r}.")
    power = " kmgt".index((size[2] or " ").lower())
    return int(float(size[1]) * (1024 if size[3] else 1000) ** power)


def free_memory() -> int:
    """What the machine has to spare, or the container if that is less."""
    return min([psutil.virtual_memory().available, *_container_room(*_GROUPS)])


def _container_room(membership: Path, root: Path) -> Iterator[int]:
    """The room under each limit of this process's control group, and of those above it."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, version, group = line.split(":", 2)
        if version not in _ACCOUNTS:
            continue
        limit, use, cache = _ACCOUNTS[version]
        for above in (path := Path(group.lstrip("/")), *path.parents):
            folder = root / version / above
            with suppress(OSError, ValueError):  # no such group here, or no limit
                room = int((folder / limit).read_text()) - int((folder / use).read_text())
                cached = re.findall(cache, (folder / "memory.stat").read_text(), re.MULTILINE)
                yield room + sum(map(int, cached))
