"""Putting a fitted model into words: what became of each column, and what each one does."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from truefit.model.predictor import AnyPredictor, KernelPredictor, Predictor
from truefit.model.summary import ColumnUse, Effect
from truefit.model.text import number
from truefit.tables.columns import Column
from truefit.tables.table import counted, listing
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.numeric import Missing, Spline
from truefit.tables.terms.product import Product
from truefit.tables.terms.vectors import Sentences, Topics
from truefit.tables.values.labels import count_labels

_MOST_EFFECTS = 200
_SHUFFLED_ROWS = 300
_STYLES = {",": "decimal comma", "dmy": "day first", "mdy": "month first"}

Weighted = list[tuple[Term, np.ndarray]]


def column_uses(
    columns: Sequence[Column], terms: Sequence[Term], rows: Rows
) -> dict[str, ColumnUse]:
    reading = defaultdict(list)
    for term in terms:
        for source in term.sources:
            reading[source.column].append(term)
    uses = {}
    for column in columns:
        facts = [_STYLES.get(column.style or ""), column.unit and f"in {column.unit}"]
        for term in reading[column.name]:
            facts += _facts(term, rows)
        uses[column.name] = ColumnUse(
            column.name, column.kind, ", ".join(dict.fromkeys(filter(None, facts)))
        )
    return uses


def _facts(term: Term, rows: Rows) -> list[str]:
    if isinstance(term, Spline | Product):
        return ["curve" if isinstance(term, Spline) else "interaction"]
    if term.source.part:
        return [term.source.part.replace("cosine", "cycle").replace("sine", "cycle")]
    absent = rows[term.source].null_count()
    match term:
        case Missing():
            return [f"{absent:,} missing (filled with the median, and flagged)"]
        case Levels():
            counts, merged = rows.once(
                (term.source, "counts"), lambda: count_labels(rows[term.source])
            )
            return [
                counted(len(counts), "level"),
                f"{len(counts) - len(term.levels):,} rare ones pooled" * term.other,
                f"{absent:,} missing (a level of their own)" * term.missing,
                *(f"{rare!r} read as {usual!r}" for rare, usual in merged[:2]),
                f"{len(merged) - 2:,} more spellings merged" * (len(merged) > 2),
            ]
        case Ngrams():
            return [counted(term.width, f"{'hashed ' * term.hashed}{term.splitter.unit} n-gram")]
        case Topics() | Sentences():
            return [f"vectors of size {term.width} from {getattr(term, 'encoder', 'SVD')}"]
    return [counted(term.width, "feature")] * (term.width > 1)


def effects(
    predictor: AnyPredictor, columns: Sequence[Column], labels: Sequence[str], rows: Rows
) -> list[Effect]:
    """One for each column and each interacting pair, largest first."""
    if isinstance(predictor, KernelPredictor):
        return _kernel_effects(predictor, columns, rows)
    outputs = predictor.output_names(labels)
    kinds = {column.name: column.kind for column in columns}
    shares = _shares(predictor, rows)
    sizes = {names: float(share.std(axis=0).max()) for names, (_, share) in shares.items()}
    found = []
    for names in sorted(filter(sizes.get, sizes), key=lambda names: -sizes[names])[:_MOST_EFFECTS]:
        weighted, share = shares[names]
        k = int(share.std(axis=0).argmax())  # with several classes, the one most affected
        weighted = [(term, coef[:, k]) for term, coef in weighted]
        if len(names) == 2:
            detail = _interaction(names, kinds, share[:, k], rows)
        else:
            detail = _main_effect(weighted, kinds[names[0]], share[:, k], rows)
        whose = f"for {outputs[k]!r}: " if outputs else ""
        found.append(Effect(names, sizes[names], whose + detail))
    return found


def _kernel_effects(
    predictor: KernelPredictor, columns: Sequence[Column], rows: Rows
) -> list[Effect]:
    """A kernel's score has no share for each column, so see how far shuffling one moves it."""
    random = np.random.default_rng(0)
    rows = rows.take(np.sort(random.permutation(rows.count)[:_SHUFFLED_ROWS]))
    scores, donors = predictor.scores(rows), rows.take(random.permutation(rows.count))
    values = {column.name: rows[Input(column.name)] for column in columns}
    found = []
    for column in columns[:_MOST_EFFECTS]:
        moved = predictor.scores(
            Rows(values | {column.name: donors[Input(column.name)]}, rows.count)
        )
        size = float((moved - scores).std(axis=0).max() / 2**0.5)  # as for an additive share
        found.append(Effect((column.name,), size, "through the kernel"))
    return sorted(found, key=lambda effect: -effect.size)


def _shares(predictor: Predictor, rows: Rows) -> dict[tuple[str, ...], tuple[Weighted, np.ndarray]]:
    """The terms of each column or pair, and what they add to each row's scores."""
    groups: dict[tuple[str, ...], Weighted] = defaultdict(list)
    for term, coef in predictor.weights():
        groups[tuple(sorted({source.column for source in term.sources}))].append((term, coef))
    return {
        names: (weighted, np.sum([term.encode(rows) @ coef for term, coef in weighted], axis=0))
        for names, weighted in groups.items()
    }


def _main_effect(weighted: Weighted, kind: str, share: np.ndarray, rows: Rows) -> str:
    term, coef = next((pair for pair in weighted if not isinstance(pair[0], Missing)), weighted[0])
    values = rows[Input(term.sources[0].column)]
    if isinstance(term, Missing):
        return f"{_signed(coef[0])} if missing"
    if isinstance(term, Ngrams):
        ends = [
            (f"{word}: ", np.argsort(sign * coef)[:5]) for word, sign in (("up", -1), ("down", 1))
        ]
        return "; ".join(word + listing(map(term.readable, top)) for word, top in ends)
    if kind == "category" and isinstance(term, Levels):
        return _extremes(term.labels(), coef)
    if kind in ("text", "sparse"):
        return _extremes(term.names(), coef)
    if kind == "boolean":
        return f"{_signed(coef[0])} if true"
    if kind == "number" and not any(isinstance(term, Spline) for term, _ in weighted):
        return f"{_signed(coef[0])} per unit"
    order = values.arg_sort(nulls_last=True).to_numpy()[: values.count()]
    if not len(order):
        return ""
    along = share[order] - share.mean()
    stops = sorted({0, int(along.argmin()), int(along.argmax()), len(order) // 2, len(order) - 1})
    points = {_value(values, kind, int(order[stop])): along[stop] for stop in stops}
    return ", ".join(f"{_signed(effect)} at {value}" for value, effect in points.items())


def _interaction(names: Sequence[str], kinds: dict[str, str], share: np.ndarray, rows: Rows) -> str:
    def at(row: int) -> str:
        place = ", ".join(_value(rows[Input(name)], kinds[name], row) for name in names)
        return f"{_signed(share[row] - share.mean())} at ({place})"

    return f"from {at(int(share.argmin()))} to {at(int(share.argmax()))}"


def _extremes(names: list[str], coef: np.ndarray) -> str:
    order = np.argsort(-coef)
    ends = order if len(order) <= 4 else [*order[:2], *order[-2:]]
    return ", ".join(f"{names[j][:40]} {_signed(coef[j])}" for j in ends)


def _value(values: pl.Series, kind: str, row: int) -> str:
    value = values[row]
    if value is None or kind == "category":
        return "missing" if value is None else value[:40]
    if kind == "date":
        return str(np.datetime64(int(value), "D"))
    if kind == "time":
        return f"{int(value):02}:{int(60 * (value % 1)):02}"
    return f"{value:.6g}"


def _signed(value: float) -> str:
    return number(float(value), 3, "+")
