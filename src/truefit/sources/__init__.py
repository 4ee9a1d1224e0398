"""Parts of the rows that are not in this process's memory, and sums over them."""

from truefit.sources.base import Held, Source, Stream, Traffic

__all__ = ["Held", "Source", "Stream", "Traffic"]
