"""One algorithm a file, and the rule that picks one."""

from truefit.solvers.choose import solve, stack
from truefit.solvers.result import Goal, Solution

__all__ = ["Goal", "Solution", "solve", "stack"]
