"""Dask collections, with and without a cluster of worker processes on loopback."""

import os
import signal
from functools import partial
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from samples import sample
from scale_samples import CUTS, MODELS, TUNED, assert_same_fit, in_chunks, objective_of
from sklearn.base import clone

import truefit as tf
from truefit import progress

LENGTHS = tuple(np.diff(CUTS).tolist())


@pytest.fixture(scope="module")
def running():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running):
    with running.as_current(), dask.config.set(scheduler=running.get):
        yield running


def arrays(X, y):
    return da.from_array(X, (LENGTHS, 4)), da.from_array(y, 77)


def table():
    X, y = sample(3, 300, classes=3)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(town=np.repeat(list("zyxwv"), 60))
    frame["label"] = np.array(["b", "c", "a"])[np.sort(y)]
    parts = [frame[start:stop] for start, stop in pairwise(CUTS)]
    return frame, dd.from_map(lambda at: parts[at], range(len(parts)), meta=frame[:0])


@pytest.mark.parametrize(
    "name",
    [
        "least squares",
        "lasso",
        "balanced logistic",
        "sparse logistic",
        "softmax",
        "squared hinge, one against the rest",
        "ridge by leaving one out",
        "tuned lasso",
        "tuned logistic",
    ],
)
def test_a_cluster_gives_the_fit_in_memory(client, name):
    model, classes = (MODELS | TUNED)[name]
    X, y = sample(0, 300, classes=classes)
    assert_same_fit(clone(model).fit(*arrays(X, y)), clone(model).fit(X, y), 2e-5)


def test_partitions_that_are_empty_uneven_of_one_class_or_lack_a_level(client):
    frame, lazy = table()
    model = tf.LogisticRegression().fit(lazy.drop(columns="label"), lazy.label)
    expected = tf.LogisticRegression().fit(frame.drop(columns="label"), frame.label)
    assert_same_fit(model, expected)
    for method in ("predict", "predict_proba"):
        lazily = getattr(model, method)(lazy.drop(columns="label"))
        assert isinstance(lazily, da.Array)
        assert np.array_equal(lazily.compute(), getattr(model, method)(frame.drop(columns="label")))


def test_without_a_cluster_the_partitions_are_streamed():
    frame, lazy = table()
    weights = np.arange(300) % 3
    model = tf.Ridge().fit(lazy[["a", "town"]], frame.b.to_numpy(), da.from_array(weights, 50))
    assert_same_fit(model, tf.Ridge().fit(frame[["a", "town"]], frame.b, weights))
    with pytest.raises(tf.InputError, match="X has 300 rows, but y has 299"):
        tf.Ridge().fit(lazy[["a"]], frame.b[1:])


def test_other_models_refuse_to_gather():
    X, y = arrays(*sample(0, 300, classes=2))
    for model in (tf.SVC(), tf.SGDClassifier(), tf.LinearSVC(loss="hinge")):
        for rows in (X, dd.from_dask_array(X)):
            with pytest.raises(tf.InputError, match="needs all its rows in memory"):
                model.fit(rows, y)


def traffic(client):
    """The bytes that the workers have fetched from each other."""
    fetched = client.run(
        lambda dask_worker: sum(one["total"] for one in dask_worker.transfer_incoming_log)
    )
    return sum(fetched.values())


def test_only_sums_travel(client):
    def load(seed):
        random = np.random.default_rng(seed)
        X = random.standard_normal((50_000, 10))
        return X, X[:, 0] + random.logistic(size=len(X)) > 0

    chunks = tf.Chunks([partial(load, seed) for seed in range(20)], client)
    before = traffic(client)
    assert tf.LogisticRegression().fit(chunks).certificate_.converged
    assert traffic(client) - before < 4e6 / 100  # of one chunk
    assert chunks.traffic.received / chunks.passes < 4000
    assert chunks.traffic.sent / chunks.passes < 12_000


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_wide_sparse_problem_sends_only_vectors(client, l1_ratio):
    random = np.random.default_rng(0)
    X = sp.random_array((300, 20_000), density=1e-3, rng=random, format="csr") * 3
    y, model = random.integers(0, 2, 300), tf.LogisticRegression(l1_ratio=l1_ratio)
    found = clone(model).fit(chunks := in_chunks(X, y, client=client))
    assert objective_of(found, X, y) == pytest.approx(objective_of(model.fit(X, y), X, y), rel=2e-6)
    for total in (chunks.traffic.sent, chunks.traffic.received):
        assert total / chunks.passes < 5 * 8 * 20_000


def test_a_bad_partition_is_named(client):
    X, y = sample(0, 300)
    y[50] = np.nan
    with pytest.raises(tf.InputError, match="Chunk 4: y contains NaN"):
        tf.Ridge().fit(*arrays(X, y))


def test_killing_a_worker_mid_fit_changes_nothing(client):
    X, y = sample(1, 300, classes=3)
    expected = tf.LogisticRegression().fit(*arrays(X, y))
    killed = []

    def kill_the_busiest(status):
        if "step 2" in status and not killed:
            held = client.has_what()
            killed.append(client.run(os.getpid)[max(held, key=lambda at: len(held[at]))])
            os.kill(killed[0], signal.SIGKILL)

    with progress.watch(kill_the_busiest):
        found = tf.LogisticRegression().fit(*arrays(X, y))
    assert killed
    assert killed[0] not in client.run(os.getpid).values()
    assert found.certificate_.iterations == expected.certificate_.iterations
    assert_same_fit(found, expected, 1e-12)
