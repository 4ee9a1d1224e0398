"""From a user's table to typed rows with a target, weights and groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from truefit import progress
from truefit.errors import InputError
from truefit.model.population import Population
from truefit.model.sample import Deal, Sample
from truefit.tables.columns import Column
from truefit.tables.lots import LONG, group_keys, row_keys
from truefit.tables.reading import read_table
from truefit.tables.table import Layout, ReadOptions, Table, listing
from truefit.tables.target import Target, learn_target, read_weights, usable_rows
from truefit.tables.terms.inputs import Rows
from truefit.tables.typist import Typist
from truefit.tables.values.labels import read_labels


@dataclass(frozen=True)
class Roles:
    """What the user has said about columns, by name or position."""

    target: str | int | None
    weight: str | int | None
    group: str | int | None
    drop: Sequence[str | int] | str
    types: Mapping[str, str]

    @property
    def named(self) -> list[str]:
        return [] if self.target is None else [str(self.target)]


@dataclass(frozen=True)
class Cast:
    """The columns that play those roles in a table."""

    target: str
    weight: str | None
    group: str | None
    features: list[str]
    left_out: dict[str, str]
    layout: Layout

    @classmethod
    def of(cls, table: Table, roles: Roles) -> "Cast":
        names, target = table.frame.columns, _target_name(table, roles.target)
        if table.frame.is_empty():
            raise InputError("The table has no rows.")
        left_out = dict.fromkeys(table.find_all(roles.drop, "--drop"), "as asked")
        found = {}
        for role, wanted in (("weight", roles.weight), ("group", roles.group)):
            if wanted is not None:
                found[role] = table.find(wanted, f"--{role}")
                left_out[found[role]] = f"the {role} of each row"
        if target in left_out:
            raise InputError(f"The target {target!r} cannot also be dropped, a weight or a group.")
        features = [name for name in names if name != target and name not in left_out]
        layout = Layout(tuple(names), target, table.header, table.separator)
        return cls(target, found.get("weight"), found.get("group"), features, left_out, layout)


@dataclass(frozen=True)
class Prepared:
    population: Population
    target: Target
    columns: list[Column]
    left_out: dict[str, str]
    layout: Layout
    notes: list[str]
    mean_weight: float | None = None  # which the sample's weights have been divided by

    @property
    def sample(self) -> Sample:
        return self.population.sample


def prepare(
    data: Any, roles: Roles, task: str | None, options: ReadOptions, seed: int = 0
) -> Prepared:
    progress.report("Reading the table")
    table = read_table(data, options, roles.named)
    cast = Cast.of(table, roles)

    progress.report("Typing the columns")
    typist = Typist(table, options)
    weight = read_weights(table, options, cast.weight)
    target, y = learn_target(typist, cast.target, task, weight)
    usable = usable_rows(y, weight, table.notes, table.origin)
    typed = typist.type_columns(cast.features, roles.types)
    classes = len(target.labels)
    keys = row_keys(0, len(y), seed) if len(usable) > LONG else None
    sample = Sample(Rows(typed.values, len(y)), y, classes, weight, keys=keys)
    if len(usable) < len(y):
        sample = sample.take(usable)
    mean_weight = None if sample.weight is None else float(sample.weight.mean())
    sample = replace(
        sample,
        y=sample.y.astype(np.intp) if classes else sample.y,
        weight=None if sample.weight is None else sample.weight / mean_weight,
    )
    groups = None if cast.group is None else read_labels(table.frame[cast.group]).gather(usable)
    sample, _ = with_folds(sample, groups, seed)
    left_out, notes = cast.left_out | typed.left_out, list(map(str, table.notes))
    return Prepared(
        Population(sample), target, typed.columns, left_out, cast.layout, notes, mean_weight
    )


def with_folds(sample: Sample, groups: pl.Series | None, seed: int) -> tuple[Sample, Deal | None]:
    """The sample with its groups and, where it has keys, with folds that follow from them."""
    sample = sample if groups is None else replace(sample, groups=_numbered(groups))
    if sample.keys is None:
        return sample, None
    units = sample.keys if groups is None else group_keys(groups, sample.keys, seed)
    deal = Deal.of(sample, units, seed)
    return replace(sample, folds=deal(units)), deal


def _target_name(table: Table, target: str | int | None) -> str:
    if target is not None:
        return table.find(target, "--target")
    if table.target is None:
        raise InputError(
            f"Name the column to predict with --target: one of {listing(table.frame.columns, 30)}."
        )
    return table.target


def _numbered(labels: pl.Series) -> np.ndarray:
    """A number for each group. A row with no group is a group of its own."""
    groups = labels.cast(pl.String).rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    alone = groups < 0
    groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    if groups.max() < 1:
        raise InputError(
            f"--group: column {labels.name!r} has one value, so no rows can be held out."
        )
    return groups
