"""What truefit raises and warns."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the column, row or option."""


class ConvergenceWarning(UserWarning):
    """A fit could not be certified. The message gives the cause and the remedy."""
