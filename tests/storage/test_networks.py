import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import glassnet as gn


@pytest.mark.parametrize(
    "model",
    [
        gn.Network([3, 4, 2], ["gelu", "softmax"], dropout=0.25),
        gn.Neuron([1, 2, 3], 4, "relu", "float64"),
        gn.Layer(3, 2),
    ],
)
def test_a_model_comes_back_as_it_was(model, tmp_path):
    gn.save(model, tmp_path / "model")
    loaded = gn.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert loaded([1, 2, 3]).tolist() == model([1, 2, 3]).tolist()


def test_code_is_never_saved_so_its_model_needs_one_like_it(tmp_path):
    def relu(z):  # not the built-in one, whatever its name
        return z * z

    net = gn.Network([2, 2], relu, seed=1)
    gn.save(net, tmp_path / "own")
    with pytest.raises(gn.GlassnetError, match="like=model"):
        gn.load(tmp_path / "own")
    assert (
        gn.load(tmp_path / "own", like=gn.Network([2, 2], relu))([1, 2]).tolist()
        == net([1, 2]).tolist()
    )
    with pytest.raises(gn.GlassnetError, match="has shape"):
        gn.load(tmp_path / "own", like=gn.Network([2, 3], relu))


def test_a_damaged_file_is_refused_or_still_gives_the_same_model(tmp_path):
    net, path, rng = gn.Network([3, 4, 2]), tmp_path / "model", np.random.default_rng(0)
    gn.save(net, path)
    whole = path.read_bytes()
    for place in rng.integers(len(whole), size=150):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        for number, data in enumerate([whole[:place], flipped]):
            (damaged := tmp_path / f"{place}-{number}").write_bytes(data)
            with pytest.raises(gn.GlassnetError, match=damaged.name):
                gn.load(damaged)


def test_a_foreign_file_is_refused(tmp_path):
    save_file({"weight": np.ones(3)}, tmp_path / "other")
    with pytest.raises(gn.GlassnetError, match="not one that glassnet saved"):
        gn.load(tmp_path / "other")


def test_a_kill_during_saving_leaves_the_previous_file_whole(tmp_path):
    gn.save(gn.Neuron([1]), tmp_path / "model")
    script = """
import os, glassnet as gn
import safetensors.numpy
def die_halfway(arrays, path, metadata):
    path.write_bytes(b"half")
    os._exit(9)
safetensors.numpy.save_file = die_halfway
gn.save(gn.Neuron([2]), "model")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert gn.load(tmp_path / "model").weight.tolist() == [1]


def test_files_of_format_1_still_open():
    saved = Path(__file__).parent / "saved"
    rows = {"colour": ["red", "blue"], "size": [1, 19]}
    assert gn.predict(gn.load(saved / "format-1-table.safetensors"), rows).labels == [
        "small",
        "large",
    ]
    run = gn.resume(saved / "format-1-run.safetensors", gn.load_data("xor"))
    assert run.steps == 10
    run.run()
    assert gn.evaluate(run.model).accuracy == 1
