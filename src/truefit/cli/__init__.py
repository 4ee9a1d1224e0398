"""The `truefit` command. Commands import what they need when they run, so that help is instant."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

import truefit
from truefit.errors import InputError

# Each is a module with a function of that name.
COMMANDS = ("demo", "fit", "predict", "evaluate", "compare", "report", "export")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in COMMANDS:
    app.command()(getattr(import_module(f"truefit.cli.{_name}"), _name))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"truefit {truefit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """From a table to a tuned linear model that you can read and ship. Try: truefit demo"""


def main() -> None:
    from truefit.cli.console import interruptible, tell

    # Searching all that the libraries define for garbage, as they load and again as Python
    # exits, would be a third of a short command.
    gc.set_threshold(700, 10, 1000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with interruptible():
            app(prog_name="truefit")
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        tell("Error: out of memory. Try fewer rows or columns, or --linear.")
        sys.exit(1)
    except OSError as error:  # standard output is full or closed
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        tell(f"Error: {error.strerror or error}.")
        sys.exit(1)
