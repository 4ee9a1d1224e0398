"""Numbers and users' text, laid out for a terminal."""

from truefit.text import aligned, number, printable, quantity

__all__ = ["aligned", "number", "printable", "quantity"]
