"""A small saved model of each kind, with its answers. Every later release must give the same.

`python tests/saved.py` adds the kinds that have no file yet. It never replaces one.
"""

import io
import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import is_classifier

import truefit
from truefit.model.catalogue import LEARNERS
from truefit.model.classes import is_model

FOLDER = Path(__file__).with_name("model") / "saved"
SENTENCES = [["The", "cat", "sat"], ["Dogs", "bark"], ["A", "dog", "sat"]]
TAGS = [["B-NP", "I-NP", "O"], ["B-NP", "O"], ["B-NP", "I-NP", "O"]]
WIDE = "".join(f"{n % 2} {n % 2 + 1}:1 {n + 3}:2 {n + 40}:1\n" for n in range(36))


def table(rows):
    """Arithmetic alone makes it, so that no library's random numbers can change it."""
    n = np.arange(rows)
    size, town = n * 37 % 101 / 20, np.array(["Bern", "Köln", "北京"])[n % 3]
    score = np.abs(size - 2.5) * 2 + size * (town == "Bern") + n * 7 % 10 / 10
    return pl.DataFrame(
        {
            "size": size,
            "town": town,
            "gaps": [None if at % 7 == 0 else f"{at % 5},5 kg" for at in n],
            "member": np.array(["yes", "no"])[n // 3 % 2],
            "day": [f"{at % 28 + 1}.{at % 12 + 1}.{2020 + at % 3} {at % 5}:00" for at in n],
            "hour": [f"{at % 4 + 8}:30" for at in n],
            "note": [f"a {'fine' if high else 'dull'} day" for high in score > 4],
            "amount": score,
            "count": score.round(),
            "grade": np.array(["low", "mid", "top"])[np.digitize(score, [3, 5])],
        }
    )


def of_table(target="amount", columns=("size", "town"), rows=45, **options):
    task = "classification" if target == "grade" else "regression"
    return lambda: truefit.fit(table(rows).select(*columns, target), target, task=task, **options)


def of_class(cls):
    model, rows = cls(), table(45)
    if cls is truefit.SequenceTagger:
        return model.fit(SENTENCES, TAGS)
    if cls is truefit.TextEmbedder:
        model.set_params(n_components=2)
    if hasattr(model, "transform"):
        return model.fit(new_rows(model, rows))
    return model.fit(new_rows(model, rows), rows["grade" if is_classifier(model) else "count"])


def of_libsvm():
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(WIDE), file.flush()
        return truefit.fit(file.name)


def kinds():
    """How to make each: every public class, every `--model`, and every term."""
    public = [getattr(truefit, name) for name in truefit.__all__ if name != "TableModel"]
    classes = [cls for cls in public if isinstance(cls, type) and is_model(cls)]
    makers = {cls.__name__: lambda cls=cls: of_class(cls) for cls in classes}
    seen = []
    for name, learners in LEARNERS.items():
        for target, learner in zip(("count", "grade"), learners, strict=True):
            if learner and learner not in seen:
                seen.append(learner)
                makers[f"table-{name}-{target}"] = of_table(target, model=name)
    for form in ("words", "chars", "hashed", "svd"):
        options = {"text": form, "text_size": 4, "types": {"note": "text"}}
        makers[f"table-{form}"] = of_table(columns=["note"], **options)
    return makers | {
        "table-curves": of_table(rows=300),
        "table-columns": of_table(columns=["gaps", "member", "day", "hour"], linear=True),
        "table-ovo": of_table("grade", multiclass="ovo"),
        "table-nystrom": of_table("grade", model="svm", nystrom=5),
        "table-libsvm": of_libsvm,
    }


def new_rows(model, rows):
    if isinstance(model, truefit.NgramEncoder | truefit.TextEmbedder):
        return rows["note"].to_list()
    if isinstance(model, truefit.TableModel | truefit.TableEncoder):
        return rows.drop("amount", "count", "grade")
    return rows.select("size", "town")


def answers(model):
    """What each of its methods says of a few rows."""
    if isinstance(model, truefit.SequenceTagger):
        return {"predict": model.predict([["The", "dog", "barks"]])}
    found = {}
    for method in ("predict", "decision_function", "predict_proba", "transform"):
        rows = new_rows(model, table(50).tail(5))
        if isinstance(model, truefit.TableModel):
            if method == "predict_proba" and model.task == "regression":
                continue
            if model.columns[0].kind == "sparse":
                rows = io.StringIO(WIDE[:90].rpartition("\n")[0])
        if hasattr(model, method):
            result = getattr(model, method)(rows)
            found[method] = (result.toarray() if sparse.issparse(result) else result).tolist()
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / "answers.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    for name, make in kinds().items():
        if name not in known:
            truefit.save(model := make(), FOLDER / f"{name}.truefit")
            known[name] = answers(model)
            lines = (f"{json.dumps(key)}: {json.dumps(known[key])}" for key in sorted(known))
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
            print("Added", name)
