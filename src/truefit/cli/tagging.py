"""What `fit`, `predict` and `evaluate` do with CoNLL files."""

import sys
import warnings
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from truefit.cli import console
from truefit.errors import InputError
from truefit.model import file
from truefit.tables.files.atomic import replacing
from truefit.tables.files.writing import write_table
from truefit.tables.table import ReadOptions, counted, listing
from truefit.tagging.conll import Conll, read_file
from truefit.tagging.scores import tagging_scores
from truefit.tagging.tagger import SequenceTagger
from truefit.text import aligned, printable

_TABLES = {".csv", ".parquet", ".json", ".jsonl", ".ndjson", ".xlsx"}
_HELD_OUT_RUNS = 100  # neighbouring sentences share their subject, so they are held out in runs


def refuse(**given: Any) -> None:
    for option in (name for name, value in given.items() if value):
        raise InputError(
            f"--{option.replace('_', '-')} is for tables, and does not apply to tagging."
        )


def fit(
    data: str,
    target: str | None,
    drop: list[str],
    seed: int,
    output: Path | None,
    json: bool,
    reading: dict[str, Any],
) -> None:
    with console.working():
        conll = read_file(data, ReadOptions(**reading))
        inputs, position = conll.roles(target)
        inputs = _without(inputs, drop)
        sentences, tags = conll.tokens(inputs), conll.tags(position)
        tagger = SequenceTagger(random_state=seed).fit(sentences, tags)
        tagger.file_layout_ = conll.width, inputs, position
        held_out = _held_out(tagger, sentences, tags, seed)
        if output is not None:
            file.save(tagger, output)
    console.tell_notes(conll.notes)
    summary = {
        "task": "tagging",
        "sentences": len(sentences),
        "tokens": len(conll.cells),
        "columns": [column + 1 for column in inputs],
        "target": position + 1,
        "tags": tagger.classes_.tolist(),
        "scheme": tagger.scheme_,
        "features": len(tagger.chain_.keys),
        "mistakes": tagger.mistakes_,
        "held_out": held_out,
    }
    console.show_json(summary) if json else console.show("\n".join(_summary_lines(summary)))


def predict(
    tagger: SequenceTagger, data: str, output: Path | None, json: bool, reading: dict[str, Any]
) -> None:
    """Each line as it came, with the predicted tag added; or a table with a row for each token."""
    with console.working():
        conll, sentences = _read(tagger, data, reading)
        tags = tagger.predict(sentences)
    console.tell_notes(conll.notes)
    if json or (output and _TABLES.intersection(output.suffixes[-2:])):
        table = {
            "sentence": np.repeat(np.arange(len(tags)) + 1, np.diff(conll.bounds)),
            "token": list(chain.from_iterable(conll.column(_layout(tagger)[1][0]))),
            "prediction": list(chain.from_iterable(tags)),
        }
        console.tell_notes(write_table(pl.DataFrame(table), output, ".json"))
        return
    lines = conll.with_column(tags)
    if output is not None and str(output) != "-":
        with replacing(output) as stream:
            stream.write("\n".join([*lines, ""]).encode())
    elif sys.stdout.isatty():
        console.show("\n".join("\t".join(map(printable, line.split("\t"))) for line in lines))
    else:
        sys.stdout.buffer.write("\n".join([*lines, ""]).encode())


def evaluate(tagger: SequenceTagger, data: str, json: bool, reading: dict[str, Any]) -> None:
    with console.working():
        conll, sentences = _read(tagger, data, reading)
        if conll.width <= (position := _layout(tagger)[2]):
            raise InputError(f"To evaluate, {conll.name} needs the tags, in column {position + 1}.")
        tags, known = conll.column(position), set(map(str, tagger.classes_))
        unseen = Counter(tag for tag in chain.from_iterable(tags) if tag not in known)
        if unseen.total() > len(conll.cells) / 2:
            raise InputError(
                f"Column {position + 1} of {conll.name} holds {listing(unseen)}, which are not the "
                f"model's tags, {listing(tagger.classes_)}."
            )
        predicted = [list(map(str, sentence)) for sentence in tagger.predict(sentences)]
        scores = tagging_scores(tags, predicted, phrases=True if tagger.scheme_ else None)
    if unseen:
        conll.notes.append(
            f"The model never saw the tags of {counted(unseen.total(), 'token')}, which count as "
            f"wrong: {listing(unseen)}."
        )
    console.tell_notes(conll.notes)
    if json:
        console.show_json({"task": "tagging", **scores})
    else:
        console.show("\n".join([f"Score on {_size(scores)}", *_score_lines(scores)]))


def _without(inputs: tuple[int, ...], drop: list[str]) -> tuple[int, ...]:
    names = {str(column + 1): column for column in inputs}
    dropped = {part.strip() for entry in drop for part in entry.split(",")}
    if not dropped < names.keys():
        raise InputError(
            f"--drop takes some of the columns {', '.join(names)}, and must leave one."
        )
    return tuple(column for name, column in names.items() if name not in dropped)


def _layout(tagger: SequenceTagger) -> tuple[int, tuple[int, ...], int]:
    """A tagger fitted in Python reads its columns in order, and then the tags."""
    if not (columns := tagger.chain_.columns):
        raise InputError("This tagger was fitted on feature dicts, so use it from Python.")
    return tagger.file_layout_ or (columns + 1, tuple(range(columns)), columns)


def _read(tagger: SequenceTagger, data: str, reading: dict[str, Any]) -> tuple[Conll, list[Any]]:
    width, inputs, _ = _layout(tagger)
    conll = read_file(data, ReadOptions(**reading))
    if conll.width == len(inputs):
        inputs = tuple(range(conll.width))
    if not max(inputs) < conll.width <= width:
        raise InputError(
            f"{conll.name} has {counted(conll.width, 'column')}, but the model was fitted on "
            f"{width}, of which it reads {_numbers([column + 1 for column in inputs])}."
        )
    last = {row[inputs[-1]] for row in conll.cells.values()}
    if (
        inputs[1:]
        and tagger.scheme_
        and conll.width < width
        and {"O"} != last <= {*tagger.classes_}
    ):
        raise InputError(
            f"Column {inputs[-1] + 1} of {conll.name} holds tags, so one of the "
            f"{len(inputs)} columns that the model reads is missing."
        )
    return conll, conll.tokens(inputs)


def _held_out(
    tagger: SequenceTagger, sentences: list[Any], tags: list[Any], seed: int
) -> dict[str, Any] | None:
    """The score, on a tenth of the sentences, of a tagger fitted on the others."""
    if len(sentences) < 10:
        return None
    runs = np.array_split(np.arange(len(sentences)), min(_HELD_OUT_RUNS, len(sentences)))
    shuffled = [runs[at] for at in np.random.default_rng(seed).permutation(len(runs))]
    parts = np.concatenate(shuffled[len(runs) // 10 :]), np.concatenate(shuffled[: len(runs) // 10])
    fitted, scored = (([sentences[at] for at in part], [tags[at] for at in part]) for part in parts)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the full fit has given them
        scores = SequenceTagger(random_state=seed).fit(*fitted).evaluate(*scored)
    trivial = _commonest_tags(*fitted, scored[0])
    baseline = tagging_scores(scored[1], trivial, phrases="f1" in scores)
    return scores | {
        "baseline": {key: baseline[key] for key in ("accuracy", "f1") if key in scores}
    }


def _commonest_tags(sentences: list[Any], tags: list[Any], new: list[Any]) -> list[list[str]]:
    tokens, labels = chain.from_iterable(sentences), list(chain.from_iterable(tags))
    best = dict(
        pair for pair, _ in reversed(Counter(zip(tokens, labels, strict=True)).most_common())
    )
    usual = Counter(labels).most_common(1)[0][0]
    return [[best.get(token, usual) for token in sentence] for sentence in new]


def _summary_lines(summary: dict[str, Any]) -> list[str]:
    scheme, mistakes = summary["scheme"], summary["mistakes"]
    facts = [
        ("tokens", f"{_numbers(summary['columns'])}, giving {summary['features']:,} features"),
        ("tags", f"column {summary['target']}: {listing(summary['tags'])}"),
        ("scheme", f"{scheme}, enforced" if scheme else "none; any tag may follow any other"),
        (
            "training",
            f"{counted(len(mistakes), 'pass')}, the last correcting {mistakes[-1]:,} tokens",
        ),
    ]
    lines = [f"Sequence tagger, fitted on {_size(summary)}", *aligned(facts), ""]
    if (scores := summary["held_out"]) is None:
        return [*lines, "There are too few sentences to hold some out for a score."]
    baseline = ", ".join(f"{name} {value:.2%}" for name, value in scores["baseline"].items())
    return [
        *lines,
        f"Score on held-out text, {_size(scores)}",
        *_score_lines(scores),
        f"  Baseline, each token's commonest tag: {baseline.replace('f1', 'F1')}",
    ]


def _score_lines(scores: dict[str, Any]) -> list[str]:
    lines = [f"  Token accuracy {scores['accuracy']:.2%}"]
    if "f1" not in scores:
        return lines
    kinds = [("all phrases", scores), *(item for item in scores["kinds"].items() if item[0])]
    rows = [
        (
            kind,
            *(f"{rates[key]:7.2%}" for key in ("precision", "recall", "f1")),
            f"{rates['phrases']:7,}",
        )
        for kind, rates in kinds
    ]
    return lines + aligned([("", "precision", " recall", "     F1", "phrases"), *rows])


def _size(counts: dict[str, Any]) -> str:
    return f"{counted(counts['tokens'], 'token')} in {counted(counts['sentences'], 'sentence')}"


def _numbers(columns: list[int]) -> str:
    return f"column{'s' * (len(columns) > 1)} {', '.join(map(str, columns))}"
