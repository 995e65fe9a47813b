import re

import numpy as np
import pytest
from helpers import assert_refused, command, command_json, python

import glassnet as gn


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    done = command("train", "--epochs", 2, "--report", "report.html", cwd=folder)
    assert done.returncode == 0, done.stderr
    (folder / "output").write_text(done.stdout, encoding="utf-8")
    return folder


def test_train_says_what_it_did_and_what_to_try(folder):
    output = (folder / "output").read_text(encoding="utf-8")
    for phrase in (
        "13,002 parameters",
        "Test accuracy: 9",
        "taken for",
        "saved as digits.safetensors",
        "glassnet explain",
    ):
        assert phrase in output
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/svg+xml") >= 4
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_model_is_never_silently_overwritten(folder):
    before = (folder / "digits.safetensors").read_bytes()
    summary = command_json("train", "--epochs", 1, cwd=folder)
    assert (summary["model"], summary["parameters"], len(summary["epoch_seconds"])) == (
        "digits-2.safetensors",
        13002,
        1,
    )
    assert (
        command_json("evaluate", summary["model"], cwd=folder)["accuracy"]
        == summary["test_accuracy"]
    )
    assert_refused(command("train", "--out", "digits.safetensors", cwd=folder), "--overwrite")
    assert (folder / "digits.safetensors").read_bytes() == before


def test_explain_shows_the_models_own_numbers(folder):
    found = command_json("explain", "digits.safetensors", 3, "--weight", "0,2,400", cwd=folder)
    x, y = gn.load_data("mnist").test[3]
    seen, rule = gn.trace(gn.load(folder / "digits.safetensors"), x, target=y), found["chain_rule"]
    np.testing.assert_allclose(found["layers"][-1]["a"], seen["output"])
    product = rule["cost_by_a"] * rule["a_by_z"] * rule["z_by_weight"]
    assert product == pytest.approx(seen.gradient("layers.0.weight")[2, 400], rel=1e-4)
    terms = found["weighted_sum"]
    assert sum(terms["products"]) + terms["bias"] == pytest.approx(terms["z"], rel=1e-5)


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_figures_are_saved_even_on_a_legacy_code_page(folder, suffix, start):
    done = command(
        "explain",
        "digits.safetensors",
        "--report",
        f"f.{suffix}",
        cwd=folder,
        env={"PYTHONIOENCODING": "cp1252"},
    )
    assert "The network says 7" in done.stdout
    assert (folder / f"f.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train xor --hidden 16,x", "whole numbers"),
        ("train xor --hidden 99999999,99999", "the limit is"),
        ("train xor --activation step", "step activation is flat"),
        ("train xor --report notes.docx", "must end in"),
        ("train minst", "Did you mean 'mnist'"),
        ("evaluate nothing.safetensors", "no model file"),
        ("evaluate report.html", "not a safetensors file"),
        ("evaluate digits.safetensors moons", "Expected 784"),
        ("explain digits.safetensors 10000", "from 0 to 9,999"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(folder, words, message):
    assert_refused(command(*words.split(), cwd=folder), message)


def test_importing_and_help_load_nothing_heavy():
    assert python("import sys, glassnet.cli; print('numpy' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("exercise solve neuron --weights 0.5 -0.4", "--weights 0.5,-0.4"),
        ("train --hidden 8 8", "--hidden 8,8"),
        ("lm explain Was the bank flooded?", "in quotes"),
        ("predict photo.jpg digits.safetensors", "Name the model first"),
        ("evaluate gpt2", "is a language model"),
        ("lm generate Hello --model photo.jpg", "is a file"),
    ],
)
def test_a_beginners_slip_gets_advice(line, advice, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8" * 50)
    assert_refused(command(*line.split(), cwd=tmp_path), advice)
