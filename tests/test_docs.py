"""The docs' examples and the notebook, at smoke size."""

import re
import sys
import types
from pathlib import Path

import jax
import nbclient
import nbformat
import pytest

import empjax
from experiments.report import docs

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["api.md", "custom.md", "methods.md", "model.md", "reward.md"])
@pytest.mark.slow
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    load = empjax.load_config
    monkeypatch.setattr(empjax, "load_config", lambda name, v="": load(name, f"{v},smoke"))
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "page"})
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed) and "nan" not in printed


def test_the_methods_page_lists_every_public_piece():
    text = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    assert [name for name in empjax.methods.__all__ if f"`{name}`" not in text] == []


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in empjax.__all__ if not re.search(rf"`(empjax\.)?{name}\b", text)] == []


def test_the_docs_tables_are_those_that_the_result_files_give():
    pages = docs.filled()
    assert {"README.md", "results.md"} <= {page.name for page in pages}
    for page, text in pages.items():
        assert page.read_text(encoding="utf-8") == text, "run python -m experiments.report.docs"


@pytest.mark.slow
def test_the_notebook_has_no_outputs_and_runs(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    for cell in notebook.cells:
        cell.source = cell.source.replace('VARIANTS = ""', 'VARIANTS = "direct,smoke"')
    client = nbclient.NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}})
    client.execute()
    outputs = [x.get("data", {}) for cell in notebook.cells for x in cell.get("outputs", [])]
    assert sum("image/png" in output for output in outputs) == 4
    assert (tmp_path / "runs/tour/password-direct-markov-smoke/result.json").exists()


def test_in_colab_the_notebook_installs_an_upload_and_leaves_jax_alone(tmp_path, monkeypatch):
    cells = nbformat.read(ROOT / "notebooks/tour.ipynb", as_version=4).cells
    install, commands = next(cell.source for cell in cells if cell.cell_type == "code"), []
    done = types.SimpleNamespace(returncode=0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    monkeypatch.setattr("subprocess.run", lambda command, **_: commands.append(command) or done)
    with pytest.raises(RuntimeError, match="Set SOURCE"):
        exec(install, {})
    for name in ("google.colab", "google.colab.files"):
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(upload=lambda: {"a.zip": b""}))
    exec(install, {})
    assert commands[0][5:8] == ["--no-deps", "--ignore-requires-python", str(tmp_path / "a.zip")]
    assert [x for x in commands[1] if re.match(r"jax\b", x)] == [f"jax=={jax.__version__}"]
