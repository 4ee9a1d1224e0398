"""One algorithm a file, and the rule that picks one."""

from truefit.solvers.result import Goal, Solution
from truefit.solvers.solving import solve, stack

__all__ = ["Goal", "Solution", "solve", "stack"]
