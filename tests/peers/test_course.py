"""What needs Jupyter, LaTeX or the real models."""

import re
import subprocess

import nbformat
import pytest
from helpers import command, command_json
from nbclient import NotebookClient

import glassnet as gn
from glassnet.api.classroom import LESSONS
from glassnet.exercises.questions import CLAIMS

NOTEBOOKS = sorted(LESSONS.glob("*.ipynb"))
AWKWARD = '[<b>&$x\\input{y}%#_~^"|*--Łódź 猫'


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_lesson_runs_from_top_to_bottom(path, tmp_path):
    notebook = NotebookClient(
        nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/" in str(output) for output in outputs)
    in_red = "".join(output["text"] for output in outputs if output.get("name") == "stderr")
    assert "Warning" not in in_red
    assert "Training" not in in_red


def test_only_a_running_notebook_gets_the_bar_in_a_cell(capsys):
    code = 'import glassnet as gn; run = gn.train(gn.Network([2, 3, 2]), "moons", engine="numpy")'
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    [bar] = NotebookClient(notebook).execute().cells[0].outputs
    assert bar.output_type == "display_data"
    exec("import ipykernel; " + code, {})
    assert capsys.readouterr() == ("", "")


def test_every_idea_has_a_section():
    text = "".join(path.read_text(encoding="utf-8") for path in NOTEBOOKS)
    assert sorted(map(int, re.findall(r"## Idea (\d+)", text))) == list(range(1, 17))


def test_the_latex_compiles_and_keeps_words_as_text(tmp_path):
    results = [gn.exercise.solve(kind) for kind in ("neuron", "network", "attention")]
    results += [
        gn.exercise.solve("neuron", activation=name) for name in ("tanh", "relu", "leaky_relu")
    ]
    sheets = gn.exercise.sheets([AWKWARD], title=AWKWARD, seed=1)
    results += [
        sheets,
        sheets.key,
        gn.exercise.solve(
            "temperature", scores={AWKWARD: 1, "*": -2}, temperature=[0, 1, float("inf")]
        ),
    ]
    for result in results:
        gn.report(result, tmp_path / "page.tex")
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "page.tex"],
            cwd=tmp_path,
            capture_output=True,
            errors="replace",
        )
        assert done.returncode == 0, done.stdout[-800:]
    printed = subprocess.run(
        ["pdftotext", "page.pdf", "-"], cwd=tmp_path, capture_output=True, encoding="utf-8"
    ).stdout
    assert "[<b>&$x\\input{y}%#" in printed.replace(" ", "")


def test_each_claims_command_runs():
    answers = [command_json(*words) for *_, words in CLAIMS]
    assert answers[1]["similarities"][0][0][1] == pytest.approx(1)
    assert min(answers[2]["weights"]) > 0
    assert answers[-1]["probabilities"]["Sydney"] > 0.6


def test_models_handed_out_on_a_stick_work_with_no_network(tmp_path):
    assert all(command_json("prepare", "--to", tmp_path / "stick")["tests"].values())
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "empty"),
        "GLASSNET_CACHE": str(tmp_path / "cache"),
    }
    done = command("prepare", "--from", tmp_path / "stick", env=offline)
    assert ("Copying about 1.26 GB" in done.stderr, "Ready" in done.stdout) == (True, True)
