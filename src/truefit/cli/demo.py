import tempfile
from pathlib import Path

import truefit
from truefit.cli import console
from truefit.cli.options import Json

_TARGET = "progression"
_NEW_ROWS = 5


def demo(json: Json = False) -> None:
    """Run the main job on a real table: the diabetes study that scikit-learn ships."""
    with console.working(), tempfile.TemporaryDirectory() as folder:
        import polars as pl
        from sklearn.datasets import load_diabetes

        study = load_diabetes(scaled=False)
        names = (
            "age sex bmi blood_pressure cholesterol ldl hdl cholesterol_ratio "
            "log_triglycerides glucose"
        )
        patients = pl.DataFrame(study.data, names.split()).with_columns(
            pl.Series(_TARGET, study.target)
        )
        train, model = Path(folder, "diabetes.csv"), Path(folder, "diabetes.truefit")
        patients.head(-_NEW_ROWS).write_csv(train)
        truefit.fit(train, _TARGET).save(model)
        fitted, new = truefit.load(model), patients.tail(_NEW_ROWS)
        predicted, actual = fitted.predict(new).tolist(), new[_TARGET].to_list()
    if json:
        console.show_json(fitted.summary().to_dict() | {"predicted": predicted, "actual": actual})
        return
    console.show(
        "How far has diabetes progressed after a year? (Efron, Hastie, Johnstone and "
        "Tibshirani)\n\n"
        f"$ truefit fit {train.name} --target {_TARGET} -o {model.name}\n{fitted.summary()}\n\n"
        f"$ truefit predict {model.name} new-patients.csv"
    )
    for prediction, truth in zip(predicted, actual, strict=True):
        console.show(f"  prediction {prediction:5.0f}   actual {truth:5.0f}")
    console.show("\nNow yours: truefit fit FILE --target COLUMN -o model.truefit")
