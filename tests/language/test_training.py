import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import TEXT, assert_refused, assert_same, command, command_json, tiny_model

import glassnet as gn

SMALL = {"blocks": 1, "width": 32, "context": 16, "batch": 8}
FLAGS = [word for name, value in SMALL.items() for word in (f"--{name}", str(value))]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT, encoding="utf-8")
    return tmp_path


@pytest.mark.parametrize("options", [{}, {"tokens": "bpe"}])
def test_it_learns_a_repeated_sentence(options):
    result = gn.lm.train(text=TEXT, steps=150, **SMALL, **options)
    assert result.validation_loss < 0.3
    assert gn.generate(
        result.model, "The river rose,", temperature=0, max_tokens=12
    ).text.startswith(" and the")


@pytest.mark.parametrize("preset", [None, "nanogpt"])
def test_compiled_training_matches_eager_training(preset):
    compiled, eager = (
        gn.lm.train(text=TEXT, preset=preset, steps=3, engine=e, **SMALL)
        for e in ("numba", "numpy")
    )
    assert_same(compiled.model.parameters(), eager.model.parameters(), 2e-4)
    assert compiled.validation_loss == pytest.approx(eager.validation_loss, rel=1e-4)


def test_fine_tuning_leaves_the_original_alone():
    model = tiny_model()
    before = gn.lm.perplexity(model, text=TEXT).loss
    tuned = gn.lm.train(text=TEXT, start_from=model, steps=30, rate=0.01).model
    assert gn.lm.perplexity(tuned, text=TEXT).loss < before / 2
    assert gn.lm.perplexity(model, text=TEXT).loss == before


def test_a_killed_run_resumes_to_the_same_weights(folder):
    words = ["lm", "train", "text.txt", *FLAGS, "--steps", "4000"]
    whole = command_json(
        *words, "--out", "whole", cwd=folder, env={"LC_ALL": "C", "PYTHONUTF8": "0"}
    )
    with subprocess.Popen(
        [sys.executable, "-m", "glassnet", *words, "--out", "cut"],
        cwd=folder,
        stdout=subprocess.PIPE,
    ) as process:
        for line in process.stdout:
            if b"Step 1,200" in line:
                time.sleep(0.01)
                process.kill()
    resumed = command_json("lm", "train", "text.txt", "--out", "cut", "--resume", cwd=folder)
    assert resumed["validation_loss"] == whole["validation_loss"]
    assert (folder / "cut/model.safetensors").read_bytes() == (
        folder / "whole/model.safetensors"
    ).read_bytes()
    assert "Ł" in gn.load(folder / "whole").tokenizer.inner.get_vocab()
    assert_refused(command(*words, "--out", "cut", cwd=folder), "--resume")


def test_stopping_and_resuming_is_exact(folder):
    whole = gn.lm.train(text=TEXT, steps=20, **SMALL)
    half = gn.lm.train(
        text=TEXT,
        steps=20,
        out=folder / "run",
        callback=lambda run: run.steps < 10 or run.stop(),
        **SMALL,
    )
    resumed = gn.lm.train(text=TEXT, out=folder / "run", resume=True)
    assert (half.finished, resumed.settings["steps_done"]) == (False, 10)
    for name, array in whole.model.parameters().items():
        np.testing.assert_array_equal(resumed.model.parameters()[name], array)
    with pytest.raises(gn.GlassnetError, match="not the data"):
        gn.lm.train(text=TEXT[::-1], out=folder / "run", resume=True)
    with pytest.raises(gn.GlassnetError, match="started with width 32"):
        gn.lm.train(text=TEXT, out=folder / "run", resume=True, width=64)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"too short", "at least 660 are needed"),
        (bytes(range(256)) * 9, "binary file"),
    ],
)
def test_a_file_that_cannot_be_learnt_from(folder, data, message):
    (folder / "bad").write_bytes(data)
    assert_refused(command("lm", "train", "bad", cwd=folder), message)
    assert not (folder / "my-gpt").exists()


def test_a_run_does_not_resume_with_other_tokens(tmp_path):
    options = {"text": TEXT, "out": tmp_path, "steps": 2, "engine": "numpy", "resume": True}
    assert gn.lm.train(tokens="bpe", **options).settings["found_no_checkpoint"]
    assert gn.lm.train(tokens="bpe", **options).settings["steps_done"] == 2
    with pytest.raises(gn.GlassnetError, match="not started with tokens characters"):
        gn.lm.train(tokens="characters", **options)
