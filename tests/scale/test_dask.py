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
from truefit.sources import Traffic, cluster

LENGTHS = tuple(np.diff(CUTS).tolist())


@pytest.fixture(scope="module")
def running():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        # Or the timer from one killed worker would retire its successor, were that killed too.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as started,
        Client(started, set_as_default=False) as client,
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
    rows, lazy = frame.drop(columns="label"), lazy.drop(columns="label")
    assert isinstance(model.predict(lazy), da.Array)
    assert np.array_equal(model.predict(lazy).compute(), model.predict(rows))
    np.testing.assert_allclose(
        model.predict_proba(lazy).compute(), model.predict_proba(rows), 1e-13
    )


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


@pytest.fixture
def by_tasks(monkeypatch):
    """As on a cluster too large for its workers to be called directly."""
    monkeypatch.setattr(Client, "run", None)
    monkeypatch.setattr(Client, "nthreads", lambda _: dict.fromkeys(range(100), 1))


def test_a_large_cluster_gives_the_same_fit_through_tasks(client, by_tasks):
    X, y = sample(0, 300, classes=3)
    assert_same_fit(tf.LogisticRegression().fit(*arrays(X, y)), tf.LogisticRegression().fit(X, y))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_sample_on_the_workers_spares_passes_over_all_rows(client, classes, monkeypatch):
    X, y = sample(2, 60_000, classes=classes, density=1)
    X, y = X[np.argsort(y)], np.sort(y)  # so that most partitions hold one class
    lazy = da.from_array(X, (13_000, -1)), da.from_array(y, 13_000)
    plain = tf.LogisticRegression().fit(*lazy)
    monkeypatch.setattr(cluster.Cluster, "idle_entries", 2**17)
    sampled = tf.LogisticRegression().fit(*lazy)
    assert sampled.certificate_.converged
    assert sampled.certificate_.iterations < plain.certificate_.iterations
    least = objective_of(tf.LogisticRegression(tol=1e-12).fit(X, y), X, y)
    assert objective_of(sampled, X, y) / least - 1 <= sampled.certificate_.gap + 1e-14


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("model", [tf.LogisticRegression(), tf.LinearSVC(), tf.Ridge()])
def test_an_unusable_cell_on_a_worker_is_named(client, model, value):
    X, y = sample(0, 300, classes=2)
    X[200, 3] = value
    with pytest.raises(tf.InputError, match="in column 'x3', row 200"):
        model.fit(*arrays(X, y))


def test_a_bad_partition_is_named(client):
    X, y = sample(0, 300)
    y[50] = np.nan
    with pytest.raises(tf.InputError, match="Chunk 4: y contains NaN"):
        tf.Ridge().fit(*arrays(X, y))


def test_a_worker_that_dies_within_a_pass_changes_nothing(running, tmp_path):
    """This client is not Dask's default one, either."""

    def work(part):
        if part == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return [2**part]

    parts = [cluster.loaded(partial(int, number)) for number in range(6)]
    source = cluster.Cluster.of(running, parts, lambda part, _: part, Traffic())
    assert [source.total(work) for _ in range(3)] == [[63]] * 3
    assert (tmp_path / "died").exists()
    running.wait_for_workers(2, 60)  # its nanny starts another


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


def records():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((600, 8)), columns=list("abcdefgh"))
    frame["key"] = random.integers(0, 40, 600)
    return frame.assign(y=2 * frame.a + random.standard_normal(600), weight=random.random(600))


def assert_fits_as_in_memory(lazy, frame):
    def columns(rows):
        return rows[["a", "b", "c"]], rows.y, rows.weight

    expected = tf.Ridge().fit(*columns(frame))
    np.testing.assert_allclose(tf.Ridge().fit(*columns(lazy)).coef_, expected.coef_, rtol=1e-10)
    assert expected.score(*columns(lazy)) == pytest.approx(expected.score(*columns(frame)))


@pytest.fixture(params=["streamed", "client"])
def anywhere(request):
    if request.param == "client":
        request.getfixturevalue("client")


@pytest.fixture(params=["shuffle", "sort", "merge"])
def shuffled(request, anywhere):
    lazy, keys = dd.from_pandas(records(), 3), dd.from_pandas(pd.DataFrame({"key": range(40)}), 3)
    steps = {"shuffle": lazy.shuffle, "sort": lazy.sort_values, "merge": partial(lazy.merge, keys)}
    return steps[request.param](**{"by" if request.param == "sort" else "on": "key"})


def test_a_shuffled_frame_keeps_each_row_with_its_target(shuffled):
    assert_fits_as_in_memory(shuffled, records())


def test_arrays_of_a_shuffled_frame_are_refused_until_it_is_persisted(shuffled):
    def pairs(frame):
        X = frame[["a", "b"]]
        return (X.values, frame.y.values), (X, frame.y.values), (X.values, frame.y.compute())

    for X, y in (*pairs(shuffled), (shuffled[["a", "b"]], shuffled.y.compute())):
        with pytest.raises(tf.InputError, match="rows of X and y may not line up"):
            tf.Ridge().fit(X, y)
    expected = tf.Ridge().fit(records()[["a", "b"]], records().y)
    for X, y in pairs(shuffled.persist()):
        np.testing.assert_allclose(tf.Ridge().fit(X, y).coef_, expected.coef_)


def test_a_shuffle_that_only_gives_a_statistic_is_no_obstacle(anywhere):
    frame = records()
    lazy = dd.from_pandas(frame, 3)
    X = (lazy[["a", "b"]] * lazy.shuffle("key").c.map_partitions(np.abs).max()).values
    expected = tf.Ridge().fit(frame[["a", "b"]] * frame.c.abs().max(), frame.y)
    np.testing.assert_allclose(tf.Ridge().fit(X, lazy.y.values).coef_, expected.coef_)


def test_a_few_columns_of_parquet_files_fit_and_predict(tmp_path):
    frame = records()
    dd.from_pandas(frame, 6).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    assert_fits_as_in_memory(lazy, frame)
    assert_fits_as_in_memory(lazy[lazy.d > 0], frame[frame.d > 0])
    expected = tf.Ridge().fit(frame[["a"]], frame.y)
    for y in frame.y.to_numpy(), dd.from_pandas(frame.y, 4), da.from_array(frame.y.to_numpy(), 70):
        np.testing.assert_allclose(tf.Ridge().fit(lazy[["a"]], y).coef_, expected.coef_)
    beside = lazy.assign(guess=expected.predict(lazy[["a"]])).compute()
    np.testing.assert_allclose(beside.guess, expected.predict(frame[["a"]]))


def test_tables_and_partial_fit_refuse_to_gather_a_frame():
    frame = records().assign(text="a few words")
    lazy, model = dd.from_pandas(frame, 3), tf.fit(frame[["a", "y"]], target="y", linear=True)
    for attempt in (
        lambda: tf.fit(lazy, target="y"),
        lambda: model.predict(lazy),
        lambda: tf.TableEncoder().fit(lazy),
        lambda: tf.NgramEncoder().fit(lazy.text),
    ):
        with pytest.raises(tf.InputError, match="Dask frame is not gathered"):
            attempt()
    with pytest.raises(tf.InputError, match="Give Chunks or Dask data to fit"):
        tf.Ridge().partial_fit(lazy[["a"]], lazy.y)
