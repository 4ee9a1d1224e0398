"""The manual's Python examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parent.parent
SELF_CONTAINED = [
    "README.md",
    *(
        f"docs/{n}.md"
        for n in (
            "estimators",
            "certificates",
            "tuning",
            "svm",
            "inference",
            "adding-a-loss",
            "reports",
            "export",
            "chunks-dask-gpu",
            "choosing-a-model",
        )
    ),
]


@pytest.mark.parametrize("page", SELF_CONTAINED)
def test_examples_run(page, capsys, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], ids=lambda p: p.name
)
def test_links_resolve(page):
    targets = re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_is_current():
    writer = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert writer["page"]() == writer["PAGE"].read_text(encoding="utf-8")
