"""`predict` and `evaluate` in pieces, the cap itself, a cluster and a device."""

import errno
import json
import os
import re
import signal
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import truefit
from truefit import progress
from truefit.cli import main
from truefit.errors import InputError
from truefit.model.scores import Marks, measure
from truefit.model.streaming import budget, sizes, source, spill

PLENTY = "64G"
OTHERS = ["sales", "grade", "w", "owner"]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["truefit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def model(shops, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.truefit"
    truefit.fit(shops[::30], "size", drop=OTHERS, linear=True).save(path)
    return path


@pytest.fixture
def folder(shops, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for number, part in enumerate(shops.iter_slices(30_000)):
        part.write_csv(folder / f"{number}.csv")
    return folder


@pytest.mark.parametrize("output", ["o.csv", "o.parquet"])
def test_predictions_are_those_in_memory(run, model, shops_csv, folder, output):
    options = "--keep", "town,owner", "--explain"
    assert run("predict", model, shops_csv, *options, "-o", f"whole-{output}")[0] == 0
    assert run("predict", model, folder, *options, "-o", output, "--memory", PLENTY)[0] == 0
    read = pl.read_csv if output.endswith("csv") else pl.read_parquet
    assert_frame_equal(read(output), read(f"whole-{output}"), rel_tol=1e-12)


def test_the_evaluation_and_its_notes_are_those_in_memory(run, model, shops_csv):
    whole, streamed = (
        run("evaluate", model, shops_csv, "--weight", "w", "--json", *options)
        for options in ([], ["--memory", PLENTY])
    )
    mine, theirs = json.loads(streamed[1]), json.loads(whole[1])
    assert mine.pop("baseline") == pytest.approx(theirs.pop("baseline"), abs=1e-12)
    assert mine == pytest.approx(theirs, abs=1e-12)
    assert re.findall("Note.*", streamed[2]) == re.findall("Note.*", whole[2]) != []


@pytest.fixture
def short_of_memory(monkeypatch):
    """From the call on, a table seems too large, and no file may be read whole."""

    def begin():
        monkeypatch.setattr(source, "free_memory", lambda: 20_000_000)
        monkeypatch.setattr("truefit.tables.reading.read_bytes", None)

    return begin


def test_the_methods_of_a_model_stream_a_large_file(model, shops, shops_csv, short_of_memory):
    classifier = truefit.load(model)
    regression = truefit.fit(shops[::30], "sales", drop=["size", *OTHERS[1:]], model="unpenalised")

    def answers():
        return [
            classifier.predict(shops_csv) == "large",
            classifier.predict_proba(shops_csv),
            list(classifier.evaluate(shops_csv).values()),
            regression.predict_interval(shops_csv),
            regression.explain(shops_csv).to_numpy(),
        ]

    expected = answers()
    short_of_memory()
    for mine, theirs in zip(answers(), expected, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-12)


def test_results_that_would_not_fit_are_refused(model, shops_csv, short_of_memory, monkeypatch):
    short_of_memory()
    monkeypatch.setattr(budget, "free_memory", lambda: 150_000_000)
    with pytest.raises(InputError, match=r"a result for every row needs .* writes them to a file"):
        truefit.load(model).explain(shops_csv)


@pytest.mark.parametrize("memory", [None, PLENTY])
def test_compare_samples_a_large_file_and_says_so(shops_csv, short_of_memory, monkeypatch, memory):
    short_of_memory()
    monkeypatch.setattr(sizes.Sizes, "sampled_rows", lambda *_: 6000)
    monkeypatch.setattr(sizes.Sizes, "lacks_for_curves", lambda *_: "900MB")
    models = "linear,auto,huber,svm"
    result = truefit.compare(shops_csv, "sales", drop=OTHERS[1:], models=models, memory=memory)
    assert "a sample of 6,000 of 90,000 rows" in str(result)
    assert "read in pieces" in str(result)
    assert [model.name for model in result.tried] == ["linear"]
    assert "needs --memory 900MB" in result.skipped["auto"]
    assert all("needs all the rows" in result.skipped[name] for name in ("huber", "svm"))


def test_compare_owns_up_to_a_cap_that_its_models_passed(shops, tmp_path, monkeypatch):
    shops[:500].write_csv(path := tmp_path / "t.csv")
    statuses = []
    monkeypatch.setattr(budget, "_peak", lambda: 65 * 10**9 * any("fold" in s for s in statuses))
    with progress.watch(statuses.append), pytest.warns(UserWarning, match="held 65000MB"):
        truefit.compare(path, "sales", drop=OTHERS[1:], models="linear", memory=PLENTY)


@pytest.mark.parametrize("spread", [1e-6, 3.0])
def test_the_area_under_the_curve_needs_bounded_memory(spread):
    rng = np.random.default_rng(0)
    signal = np.sort(rng.normal(size=400_000))
    y, scores = (signal > rng.normal(size=len(signal))) * 1, spread * signal[:, None] - 2
    pieces = [Marks.of(y[at], scores[at], None, True) for at in np.split(np.arange(len(y)), 8)]
    total = sum(pieces[1:], pieces[0])
    assert len(total.ranking.score) < 140_000
    assert total.metrics() == pytest.approx(measure(y, scores, None, True), abs=1e-6)


def test_a_date_order_that_only_the_last_rows_prove(run, tmp_path):
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 1, 1), eager=True)
    train = pl.DataFrame({"day": days.dt.strftime("%d/%m/%Y"), "y": np.arange(len(days)) ** 1.1})
    with pytest.warns(truefit.DataWarning, match="given away"):
        truefit.fit(train, "y", linear=True).save("m")
    (tmp_path / "new.csv").write_text("day,n\n" + "02/03/2020,1\n" * 60_000 + "02/28/2020,1\n")
    _, out, _ = run("predict", "m", "new.csv", "--memory", PLENTY)
    assert out == run("predict", "m", "new.csv")[1]
    assert float(out.split()[1]) == pytest.approx(
        truefit.load("m").predict({"day": "2020-02-03"})[0]
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "2.csv: it seems to be cut short"),
        (lambda text: text.replace("noise", "other", 1), "2.csv: its columns are not those of"),
        (lambda text: text + "oops,1,Bern,1,1,,,1,1\n", "row 30001 of 2.csv: 'oops' is not a"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_written(run, model, folder, tmp_path, damage, message):
    text = (folder / "2.csv").read_text()
    (folder / "2.csv").write_text(damage(text))
    for output in (["-o", "o.csv"], []):
        code, out, err = run("predict", model, folder, "--memory", PLENTY, *output)
        assert (code, out) == (2, "")
        assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]


def test_a_file_of_the_folder_is_never_overwritten(run, model, folder):
    assert "it is an input" in run("predict", model, folder, "-o", folder / "1.csv")[2]


def test_pieces_have_no_name_on_disk_and_a_full_disk_is_explained(shops_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    load = spill.Spill().keep(np.arange(5))
    assert load().tolist() == [0, 1, 2, 3, 4]
    assert sys.platform == "win32" or not list(tmp_path.iterdir())

    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(InputError, match=r"No space left on device\. .*TMPDIR"):
        truefit.fit(shops_csv, "sales", memory=PLENTY)


@pytest.mark.parametrize(
    ("text", "size"), [("500MB", 5e8), ("2G", 2e9), ("1.5 gb", 1.5e9), ("1GiB", 2**30), (99, 99)]
)
def test_sizes(text, size):
    assert budget.read_size(text) == size


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/a/b", ("a/memory.max", "a/memory.current", "a/memory.stat")),
        (
            "4:memory:/gone",
            tuple(f"memory/memory.{n}" for n in ("limit_in_bytes", "usage_in_bytes", "stat")),
        ),
    ],
)
def test_a_container_limits_the_free_memory(tmp_path, monkeypatch, line, files):
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    for name, text in zip(
        files, ("5000", "900", "inactive_file 7\ntotal_active_file 7"), strict=True
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(budget, "_GROUPS", (tmp_path / "cgroup", tmp_path))
    assert budget.free_memory() == 5000 - 900 + 7


def measured(*arguments, **environment):
    script = (
        "import atexit; from truefit.cli import main\n"
        "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
    )
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def peak(result):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", result.stdout)[1])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_least_cap_that_a_refusal_names_is_enough_and_holds(model, shops_csv, tmp_path):
    def predict(cap):
        return measured("predict", model, shops_csv, "-o", tmp_path / "o.csv", "--memory", cap)

    least = int(re.search(r"at least (\d+)MB", predict("10MB").stderr)[1])
    result = predict(f"{least}MB")
    assert result.returncode == 0
    assert peak(result) <= least * 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_cap_holds_however_much_is_left_to_compile(shops, tmp_path):
    pl.concat([shops] * 4).write_parquet(path := tmp_path / "t.parquet")

    def fit(cap, *options):
        arguments = "fit", path, "-t", "size", "--drop", ",".join(OTHERS), "--memory", cap
        return measured(*arguments, *options, NUMBA_CACHE_DIR=str(tmp_path))

    least = int(re.search(r"at least (\d+)MB", fit("10MB").stderr)[1])
    for options in ([], ["--model", "lasso"]):  # with no kernel compiled, and then with some
        result = fit(f"{least}MB", *options)
        assert result.returncode == 0
        assert peak(result) <= least * 1e6


def test_a_cap_that_was_passed_is_owned_up_to(run, model, shops_csv, monkeypatch):
    monkeypatch.setattr(budget, "_peak", iter([0, 65 * 10**9]).__next__)
    assert "held 65000MB at its peak" in run("evaluate", model, shops_csv, "--memory", PLENTY)[2]


@pytest.fixture(scope="module")
def cluster():
    import dask
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        # Or the timer from one killed worker would retire its successor, were that killed too.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
    ):
        yield cluster.scheduler_address


def test_a_cluster_gives_the_same_model_and_keeps_the_rows(
    run, cluster, shops, folder, monkeypatch
):
    options = {"drop": OTHERS[:2], "weight": "w", "linear": True, "seed": 1}
    monkeypatch.setattr(sizes.Sizes, "sampled_rows", lambda *_: 6000)
    local = truefit.fit(folder, "size", memory=PLENTY, **options)
    for reader in ("read_csv", "read_parquet"):
        monkeypatch.setattr(pl, reader, None)  # this process parses nothing
    remote = truefit.fit(folder, "size", scheduler=cluster, **options)
    assert remote.certificate_.converged
    assert remote.summary().columns == local.summary().columns
    assert remote.summary().held_out.model == pytest.approx(local.summary().held_out.model)
    np.testing.assert_allclose(remote.predict_proba(shops), local.predict_proba(shops), atol=1e-6)

    remote.save("m")
    code, out, _ = run("predict", "m", folder, "--scheduler", cluster)
    assert code == 0
    assert [line.partition(",")[0] for line in out.split()[1:]] == local.predict(shops).tolist()
    scores = json.loads(run("evaluate", "m", folder, "--scheduler", cluster, "--json")[1])
    assert scores["log_loss"] == pytest.approx(local.evaluate(shops)["log_loss"])


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
@pytest.mark.parametrize("moment", ["Reading the table:", "Fitting all rows"])
def test_killing_a_worker_mid_fit_changes_nothing(cluster, shops, folder, monkeypatch, moment):
    from distributed import Client

    monkeypatch.setattr(sizes.Sizes, "sampled_rows", lambda *_: 6000)
    options = {"drop": OTHERS, "linear": True, "scheduler": cluster}
    killed = []

    def kill_the_busiest(status):
        if status.startswith(moment) and not killed:
            held = client.has_what()
            killed.append(client.run(os.getpid)[max(held, key=lambda at: len(held[at]))])
            os.kill(killed[0], signal.SIGKILL)

    with Client(cluster, set_as_default=False) as client:
        expected = truefit.fit(folder, "size", **options)
        with progress.watch(kill_the_busiest):
            found = truefit.fit(folder, "size", **options)
        client.wait_for_workers(2, 60)  # its nanny starts another
        assert killed[0] not in client.run(os.getpid).values()
    assert found.certificate_.converged
    assert found.summary().rows == len(shops)
    assert found.summary().held_out.model == pytest.approx(expected.summary().held_out.model)
    assert_frame_equal(found.coefficients(), expected.coefficients(), rel_tol=1e-9, abs_tol=1e-12)


def test_a_cluster_names_a_truncated_file(run, cluster, shops, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for name in "abc":
        shops[:100].write_parquet(folder / f"{name}.parquet")
    (folder / "b.parquet").write_bytes((folder / "b.parquet").read_bytes()[:-50])
    code, _, err = run("fit", folder, "-t", "size", "--scheduler", cluster, "-o", "m")
    assert (code, (tmp_path / "m").exists()) == (2, False)
    assert "b.parquet: the file is damaged or cut short" in err


@pytest.mark.parametrize("memory", [None, PLENTY])
def test_the_final_fit_runs_on_the_device(shops, tmp_path, monkeypatch, memory):
    import array_api_strict as xp

    sent = []

    def to_device(values, name):
        sent.append(values.shape[0])
        return xp.asarray(values)

    shops[:3000].write_parquet(path := tmp_path / "t.parquet")
    options = {"drop": OTHERS[:2], "weight": "w", "linear": True}
    expected = truefit.fit(path, "size", **options)
    monkeypatch.setattr("truefit.devices.to_device", to_device)
    model = truefit.fit(path, "size", device="cpu", memory=memory, **options)
    assert model.summary().rows in sent
    assert model.certificate_.converged
    np.testing.assert_allclose(model.predict_proba(shops), expected.predict_proba(shops), atol=1e-4)
    with pytest.raises(InputError, match="--device: kernel SVM runs only on the CPU"):
        truefit.fit(path, "size", device="cpu", model="svm")


def test_a_device_that_is_not_there_is_refused_before_the_work():
    with pytest.raises(InputError, match="device"):
        truefit.fit("absent.csv", "y", device="abacus")


def test_pytorch_gives_the_same_model_and_names_a_missing_gpu(run, shops):
    torch = pytest.importorskip("torch")
    shops[:3000].drop(OTHERS).write_csv("t.csv")
    for name, options in (("plain", []), ("torch", ["--device", "cpu"])):
        assert run("fit", "t.csv", "-t", "size", "-o", name, *options)[0] == 0
    mine, theirs = (truefit.load(name).predict_proba("t.csv") for name in ("torch", "plain"))
    np.testing.assert_allclose(mine, theirs, atol=1e-4)
    absent = f"cuda:{torch.cuda.device_count()}"
    code, _, err = run("fit", "t.csv", "-t", "size", "--device", absent)
    assert (code, f"Cannot use the device {absent!r}" in err) == (2, True)
