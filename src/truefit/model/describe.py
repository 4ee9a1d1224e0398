"""What became of each column, in words."""

from collections import defaultdict
from collections.abc import Sequence

from truefit.model.summary import ColumnUse
from truefit.tables.columns import Column
from truefit.tables.table import counted
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.numeric import Missing, Spline
from truefit.tables.terms.product import Product
from truefit.tables.terms.vectors import Sentences, Topics

_STYLES = {",": "decimal comma", "dmy": "day first", "mdy": "month first"}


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
    absent = rows.missing(term.source)
    match term:
        case Missing():
            return [f"{absent:,} missing (filled with the median, and flagged)"]
        case Levels():
            counts, merged = rows.labels(term.source)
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
