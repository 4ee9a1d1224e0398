"""Full disks, kills, missing folders and crowds lose nothing and end in a result or a message."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import truefit

PACKAGE = Path(truefit.__file__).parent


def python(script, *arguments, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=inherited | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        text=True,
    )


@contextmanager
def full_disk():
    """No file can grow past 500 bytes. Python would cut its bytecode short, so it writes none."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with mock.patch.object(sys, "dont_write_bytecode", True):
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def printed(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return output


@pytest.mark.parametrize(
    "command",
    [
        "fit pets.csv -t kind -o old.truefit",
        "predict m.truefit pets.csv -o old.csv",
        "predict m.truefit pets.csv -o old.parquet",
        "predict m.truefit pets.csv -o old.jsonl",
        "report m.truefit -o old.html",
        "export m.truefit --table t -o old.sql",
        "export m.truefit -o old.onnx",
    ],
)
def test_a_full_disk_leaves_the_old_file(run, command):
    run("fit", "pets.csv", "-t", "kind", "-o", "m.truefit")
    (old := Path(command.split()[-1])).write_text("old")
    before = set(Path().iterdir())
    with full_disk():
        result = run(*command.split())
    assert result.code != 0
    assert f"Error: Cannot write {old}: File too large" in result.err
    assert (old.read_text(), set(Path().iterdir())) == ("old", before)


def test_a_kill_during_a_save_leaves_the_old_model(run):
    run("fit", "pets.csv", "-t", "kind", "-o", "m.truefit")
    before = Path("m.truefit").read_bytes()
    saver = python("""
import time, truefit, zipfile
def stall(archive, *arguments, write=zipfile.ZipFile.writestr):
    write(archive, *arguments), archive.fp.flush(), print(flush=True), time.sleep(60)
zipfile.ZipFile.writestr = stall
truefit.load("m.truefit").save("m.truefit")
""")
    with saver:
        saver.stdout.readline()
        saver.kill()
    assert saver.returncode == -signal.SIGKILL
    assert Path("m.truefit").read_bytes() == before
    assert run("fit", "pets.csv", "-t", "kind", "-o", "m.truefit").code == 0


def test_a_name_that_starts_with_a_tilde_needs_no_home(run):
    shutil.copy("pets.csv", "~pets.csv")
    assert run("fit", "~pets.csv", "-t", "kind", "-o", "~m.truefit").code == 0
    assert run("predict", "~m.truefit", "~pets.csv", "-o", "~out.csv").code == 0
    assert Path("~out.csv").exists()


# The quickest use of a kernel, which is compiled for the type that is named.
MULTIPLY = """
import sys, numpy as np, scipy.sparse as sp, truefit.design
X = truefit.design.as_design(sp.csr_array(np.diag([1, 2, 3]).astype(sys.argv[1])))
print(X.matvec(np.array([[1, 0.5, 2]])).tolist())
"""
EXPECTED = [[1.0, 1.0, 6.0]]


def test_an_install_that_cannot_be_written_with_no_home(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "truefit", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {module.parent for module in tmp_path.rglob("*.py")}:
        (folder / "__pycache__").touch()  # unlike a permission, a file in the way stops root too
    before = set(tmp_path.rglob("*"))
    script = f"{MULTIPLY}assert truefit.__file__.startswith({str(tmp_path)!r})"
    process = python(script, "float64", PYTHONPATH=tmp_path, HOME=os.devnull)
    assert printed(process) == f"{EXPECTED}\n"
    assert set(tmp_path.rglob("*")) == before


def test_processes_that_start_together_on_a_cold_cache(tmp_path):
    for _ in ("cold", "warm"):
        runs = [python(MULTIPLY, kind, NUMBA_CACHE_DIR=tmp_path) for kind in ("float32", "float64")]
        assert list(map(printed, runs)) == [f"{EXPECTED}\n"] * 2
        assert list(tmp_path.rglob("*.nbc"))


@pytest.fixture
def doubler(tmp_path):
    """Makes the same kernel anew, as a new process would."""
    (source := tmp_path / "doubler.py").write_text("def double(x):\n    return 2 * x\n")

    def make():
        from truefit.kernels.jit import kernel

        exec(compile(source.read_text(), source, "exec"), names := {"__name__": "builtins"})
        return kernel(names["double"])

    return make


def test_a_cache_that_two_processes_have_mixed_up_is_not_believed(doubler, tmp_path):
    first = doubler()
    assert (first(2), first(0.25)) == (4, 0.5)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert doubler()(0.25) == 0.5


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_cache_that_was_cut_short_is_made_again(doubler, tmp_path, ending):
    doubler()(2)
    os.truncate(next(tmp_path.rglob(f"*.{ending}")), 30)
    assert doubler()(2) == 4
    assert (again := doubler())(2) == 4
    assert again.stats.cache_hits


def test_a_kernel_runs_when_its_cache_cannot_be_saved(doubler):
    double = doubler()
    with full_disk():
        assert double(2) == 4
