"""The tutorials, the Python examples and the notebook, word for word."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from support import REPOSITORY, environment


def blocks(page: str) -> list[tuple[str, str]]:
    """Each block of code, with its language."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (REPOSITORY / page).read_text(), re.DOTALL | re.MULTILINE)


def succeed(*command: str) -> str:
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


def follow(page: str) -> str:
    """Saves each file under the name in its first line, and runs the commands. Returns the last output."""
    said = ""
    for language, text in blocks(page):
        if language == "sh":
            said = succeed("bash", "-euc", text)
        elif language != "text":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
    return said


def test_the_engineers_tutorial_serves_what_predict_gives() -> None:
    known, new, *expected = map(float, re.findall(r"0\.\d+", follow("docs/tutorial-engineer.md")))
    assert [known, new] == pytest.approx(expected, abs=2e-6)


def test_the_researchers_tutorial_ends_with_a_table() -> None:
    # Generated rows stand in for the download.
    random = np.random.default_rng(1)
    Path("cache/data/frappe").mkdir(parents=True)
    for split in ["train", "validation", "test"]:
        rows = 10 * np.arange(10) + random.integers(4, size=(600, 10))
        lines = [
            f"{1 if row[0] > row[1] - 10 else -1} " + " ".join(f"{own}:1" for own in row) for row in rows
        ]
        Path(f"cache/data/frappe/frappe.{split}.libfm").write_text("\n".join(lines))
    table = follow("docs/tutorial-researcher.md")
    assert all(part in table for part in [r"\begin{tabular}", "MyNet", "DeepFM"])
    assert Path("results/nfm_frappe/figures/fig7.pdf").exists()


def test_the_python_examples_run() -> None:
    examples = [text for language, text in blocks("docs/python.md") if language == "python"]
    said = succeed(sys.executable, "-c", "\n".join(examples))
    assert "Item rate" in said and "did you mean `click`" in said


def test_the_notebook_shows_progress_and_the_report(monkeypatch: pytest.MonkeyPatch) -> None:
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(REPOSITORY / "examples/notebook.ipynb", as_version=4)  # type: ignore[no-untyped-call]
    NotebookClient(notebook).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.data.get("text/html", "") for output in outputs if "data" in output]
    assert any(page.startswith("<iframe") and "Leaderboard" in page for page in pages)
    assert any("Tuning the models" in output.get("text", "") for output in outputs)
    assert Path("clicks.onnx").exists()
