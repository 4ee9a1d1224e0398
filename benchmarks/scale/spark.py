"""`truefit.fit` beside Spark MLlib, on the same Parquet files and cores.

    uv run --group spark python -m benchmarks.scale.spark [--rows N] [NAME ...]

Both fit with no penalty, so that they have one optimum, which NumPy then checks. Both are warm, and
the start of the JVM is not counted. Spark gets its fastest settings that come within 1e-6.
The estimator does what MLlib does: it reads the files and fits once. `truefit.fit` also types the
columns, and fits a second time for its held-out score, from disk. Each side may take 8 GB.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import truefit
from benchmarks.scale.files import write

JOBS = {"logistic": "numbers", "least-squares": "quantity"}
CORES = 2
TOLERANCES = 1e-2, 1e-3, 1e-4, 1e-5, 1e-6


def start_spark(folder):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.driver.extraJavaOptions": "--add-modules=jdk.incubator.vector",  # for its BLAS
        "spark.local.dir": folder,
        "spark.sql.shuffle.partitions": CORES,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def spark_fit(spark, path, classify, tol, block):
    """The coefficients by feature. MLlib caches its own blocks, so caching the frame only costs."""
    from pyspark.ml import classification, feature, regression

    frame = spark.read.parquet(str(path))
    names = [name for name in frame.columns if name != "y"]
    frame = feature.VectorAssembler(inputCols=names, outputCol="features").transform(frame)
    if classify:
        learner = classification.LogisticRegression(labelCol="y", tol=tol, maxBlockSizeInMB=block)
    else:
        learner = regression.LinearRegression(labelCol="y", solver="normal")
    model = learner.fit(frame)
    return {"(intercept)": model.intercept} | dict(zip(names, model.coefficients, strict=True))


def estimator_fit(path, classify):
    table = pl.read_parquet(path)
    X = table.drop("y")
    model = truefit.LogisticRegression(C=np.inf) if classify else truefit.LinearRegression()
    model.fit(X, table["y"])
    weights = np.append(model.intercept_, model.coef_)
    return dict(zip(["(intercept)", *X.columns], weights, strict=True))


def truefit_fit(path, **options):
    return dict(truefit.fit(path, "y", memory="8G", **options).coefficients().iter_rows())


def loss(path, coefficients, classify):
    total = 0.0
    for file in sorted(path.iterdir()):
        table = pl.read_parquet(file)
        score = coefficients["(intercept)"]
        for name in table.drop("y").columns:
            score = score + coefficients[name] * table[name].to_numpy()
        y = table["y"].to_numpy()
        total += (np.logaddexp(0, score) - y * score if classify else np.square(y - score)).sum()
    return total


def timed(fit, path):
    started = time.perf_counter()
    return fit(path), time.perf_counter() - started


def best_settings(spark, small, classify):
    """Found on a million rows, which also warms the JVM."""
    least = loss(small, truefit_fit(small, model="unpenalised"), classify)
    for tol in TOLERANCES:
        if loss(small, spark_fit(spark, small, classify, tol, 0), classify) <= least * (1 + 1e-6):
            break
    fits = [partial(spark_fit, spark, classify=classify, tol=tol, block=mb) for mb in (0.25, 1, 4)]
    return min(fits if classify else fits[:1], key=lambda fit: timed(fit, small)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(JOBS))
    parser.add_argument("--rows", type=int, default=10_000_000)
    asked = parser.parse_args()
    print("| Job | Side | Time | Speed-up | Loss above the least |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        spark = start_spark(folder)
        for name in asked.names:
            shape = JOBS[name]
            small = write(Path(folder, f"small-{name}"), shape, 1_000_000)
            path, classify = write(Path(folder, name), shape, asked.rows), shape != "quantity"
            sides = {
                "Spark MLlib": best_settings(spark, small, classify),
                "truefit's estimator": partial(estimator_fit, classify=classify),
                "truefit.fit": partial(truefit_fit, model="unpenalised"),
            }
            estimator_fit(small, classify)
            results = {side: timed(fit, path) for side, fit in sides.items()}
            losses = {side: loss(path, fit, classify) for side, (fit, _) in results.items()}
            for side, (_, seconds) in results.items():
                ratio, above = (
                    results["Spark MLlib"][1] / seconds,
                    losses[side] / min(losses.values()) - 1,
                )
                print(
                    f"| {name} | {side} | {seconds:.1f} s | {ratio:.1f}× | {above:.0e} |",
                    flush=True,
                )
        spark.stop()


if __name__ == "__main__":
    main()
