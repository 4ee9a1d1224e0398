"""Threads, forks, interruption and the compiled-code cache."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from samples import sample
from threadpoolctl import threadpool_info, threadpool_limits

import truefit as tf
from truefit import progress, threads


def large_fit(seed):
    X, y = sample(seed, 40_000, 12, classes=2)
    return tf.LogisticRegression().fit(sp.csr_array(X) if seed % 2 else X, y).coef_


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info()]


def test_fits_from_many_threads_agree_and_leave_blas_as_it_was():
    before, expected = blas_threads(), [large_fit(seed) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(large_fit, range(6))), expected)
    assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_in_forked_children_after_the_pool_has_run():
    expected = [large_fit(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert np.array_equal(pool.map_async(large_fit, range(2)).get(120), expected)


@pytest.mark.parametrize(
    "model", [tf.LogisticRegression(), tf.LogisticRegressionCV(), tf.LinearSVC(), tf.SVC()]
)
def test_progress_is_reported_and_an_interrupt_leaves_the_model_unfitted(model):
    def interrupt(status):
        if "step" in status or "fold" in status:
            raise KeyboardInterrupt(status)

    before = blas_threads()
    with pytest.raises(KeyboardInterrupt), progress.watch(interrupt):
        model.fit(*sample(0, 1500, classes=3))
    assert not hasattr(model, "classes_")
    assert blas_threads() == before


def test_a_failing_task_stops_its_siblings():
    def task(item):
        while item == 0:
            threads.stop_if_abandoned()
        raise KeyError(item)

    with threadpool_limits(2), threads.managed(), pytest.raises(KeyError):
        threads.parallel(task, range(2))


def test_a_second_process_compiles_nothing(tmp_path):
    script = """
import numba.core.event, scipy.sparse as sp, truefit
X, y = sp.random(50, 5, 0.5, "csr", random_state=0), [0, 1] * 25
with numba.core.event.install_recorder("numba:compile") as compiled:
    truefit.LogisticRegression().fit(X, y), truefit.Ridge().fit(X, y)
print(len(compiled.buffer))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        int(subprocess.check_output([sys.executable, "-c", script], env=environment)) for _ in "12"
    )
    assert first > 0
    assert second == 0
