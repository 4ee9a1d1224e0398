"""Writes api.md from the docstrings: `uv run python docs/write_api.py`. A test keeps it current."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import truefit

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Every public name of `truefit`, from its docstring. Estimators also have scikit-learn's
`get_params`, `set_params` and metadata routing.
"""


def signature(name: str, thing: Any) -> str:
    try:
        whole = inspect.signature(thing)
    except ValueError:  # an exception or a warning
        return name
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return f"{name}{whole.replace(parameters=bare, return_annotation=whole.empty)}"


def as_markdown(doc: str) -> str:
    doc = re.sub(r"^(\w+)\n-+$", r"\1:\n", doc, flags=re.MULTILINE)
    doc = re.sub(r"^([\w, ]+) : ", lambda m: f"- `{m[1]}`: ", doc, flags=re.MULTILINE)
    return re.sub(r"^(\w+_(?:, \w+_)+)$", r"- `\1`", doc, flags=re.MULTILINE)


def methods(cls: type) -> Iterator[str]:
    for name, member in inspect.getmembers(cls, inspect.isroutine):
        ours = getattr(member, "__module__", None) or ""
        if ours.startswith("truefit") and not name.startswith("_"):
            yield signature(name, member)


def section(name: str) -> Iterator[str]:
    thing = getattr(truefit, name)
    call = textwrap.fill(signature(name, thing), 100, subsequent_indent="    ")
    yield f"## {name}\n\n```\n{call}\n```"
    yield as_markdown(inspect.getdoc(thing) or "")
    if inspect.isclass(thing) and (found := list(methods(thing))):
        yield textwrap.fill("Methods: " + ", ".join(f"`{one}`" for one in found) + ".", 100)


def page() -> str:
    index = ", ".join(f"[{name}](#{name.lower()})" for name in truefit.__all__)
    sections = (part for name in truefit.__all__ for part in section(name))
    return "\n\n".join([INTRODUCTION + "\n" + textwrap.fill(index, 100), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
