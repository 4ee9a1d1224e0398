"""From a user's table to typed rows with a target, weights and groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from truefit import progress
from truefit.errors import InputError
from truefit.model.sample import Sample
from truefit.tables.columns import Column
from truefit.tables.inference import Typist
from truefit.tables.reading import read_table
from truefit.tables.table import Layout, ReadOptions, Table, listing
from truefit.tables.target import Target, learn_target, read_weights, usable_rows
from truefit.tables.terms.inputs import Rows
from truefit.tables.values.labels import read_labels


@dataclass(frozen=True)
class Roles:
    """What the user has said about columns, by name or position."""

    target: str | int | None
    weight: str | int | None
    group: str | int | None
    drop: Sequence[str | int] | str
    types: Mapping[str, str]


@dataclass(frozen=True)
class Prepared:
    sample: Sample
    target: Target
    columns: list[Column]
    left_out: dict[str, str]
    layout: Layout
    notes: list[str]


def prepare(data: Any, roles: Roles, task: str | None, options: ReadOptions) -> Prepared:
    progress.report("Reading the table")
    table = read_table(data, options, [] if roles.target is None else [str(roles.target)])
    names = table.frame.columns
    name = _target_name(table, roles.target)
    if table.frame.is_empty():
        raise InputError("The table has no rows.")
    left_out = dict.fromkeys(table.find_all(roles.drop, "--drop"), "as asked")
    for role, wanted in (("weight", roles.weight), ("group", roles.group)):
        if wanted is not None:
            left_out[table.find(wanted, f"--{role}")] = f"the {role} of each row"
    if name in left_out:
        raise InputError(f"The target {name!r} cannot also be dropped, a weight or a group.")

    progress.report("Typing the columns")
    typist = Typist(table, options)
    weight = read_weights(table, options, roles.weight)
    target, y = learn_target(typist, name, task, weight)
    usable = usable_rows(y, weight, table.notes)
    typed = typist.type_columns([n for n in names if n != name and n not in left_out], roles.types)
    classes = len(target.labels)
    sample = Sample(Rows(typed.values, len(y)), y, classes, weight)
    if len(usable) < len(y):
        sample = sample.take(usable)
    sample = replace(
        sample,
        y=sample.y.astype(np.intp) if classes else sample.y,
        weight=None if sample.weight is None else sample.weight / sample.weight.mean(),
        groups=None if roles.group is None else _groups(table, roles.group, usable),
    )
    layout = Layout(tuple(names), name, table.header, table.separator)
    return Prepared(sample, target, typed.columns, left_out | typed.left_out, layout, table.notes)


def _target_name(table: Table, target: str | int | None) -> str:
    if target is not None:
        return table.find(target, "--target")
    if table.target is None:
        raise InputError(
            f"Name the column to predict with --target: one of {listing(table.frame.columns, 30)}."
        )
    return table.target


def _groups(table: Table, column: str | int, usable: np.ndarray) -> np.ndarray:
    """A number for each group. A row with no group is a group of its own."""
    labels = read_labels(table.frame[table.find(column, "--group")]).gather(usable)
    groups = labels.cast(pl.String).rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    alone = groups < 0
    groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    if groups.max() < 1:
        raise InputError(
            f"--group: column {labels.name!r} has one value, so no rows can be held out."
        )
    return groups
