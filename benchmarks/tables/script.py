"""What a user of pandas and scikit-learn would run in place of `truefit fit` and `predict`.

python -m benchmarks.tables.script fit TRAIN.csv MODEL
python -m benchmarks.tables.script predict MODEL NEW.csv OUT.csv
"""

import pickle
import sys
from pathlib import Path

import pandas as pd


def fit(train: str, model: str) -> None:
    from threadpoolctl import threadpool_limits

    from benchmarks.tables import peers

    frame = pd.read_csv(train)
    classify = frame.y.dtype != float
    with threadpool_limits(1 if classify else None, "blas"):  # its faster setting
        pipeline = peers.linear(classify).fit(frame.drop(columns="y"), frame.y)
    Path(model).write_bytes(pickle.dumps(pipeline))


def predict(model: str, new: str, out: str) -> None:
    pipeline, frame = pickle.loads(Path(model).read_bytes()), pd.read_csv(new)
    if hasattr(pipeline, "predict_proba"):
        answers = pd.DataFrame(pipeline.predict_proba(frame), columns=pipeline.classes_)
        answers.insert(0, "prediction", pipeline.classes_[answers.to_numpy().argmax(axis=1)])
    else:
        answers = pd.DataFrame({"prediction": pipeline.predict(frame)})
    answers.to_csv(out, index=False)


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
