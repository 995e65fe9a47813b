"""Damaged files, full disks, closed pipes, Ctrl-C, and two runs at once."""

import errno
import gzip
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_refused, command, tiny_model
from PIL import Image

import glassnet as gn
from glassnet.data.idx import read_idx
from glassnet.data.images import as_input, open_picture

GLASSNET = [sys.executable, "-m", "glassnet"]
FRAME = pd.DataFrame(
    {"a": [n / 7 for n in range(20)], "b": ["x, y", "z"] * 10, "c": [0, 1, 1, 0] * 5}
)


def damaged(data, rng):
    """Cut, repeat or overwrite a stretch, with random bytes or with ones that mean something."""
    start = rng.randrange(len(data))
    stop = min(len(data), start + rng.choice([0, 1, 4, 40, len(data)]))
    telling = [
        b"",
        b'"',
        b",",
        b"\n",
        b";",
        b"-",
        b"9" * 12,
        b"\xff" * 4,
        b"\0",
        data[start:stop] * 3,
    ]
    return data[:start] + rng.choice([*telling, rng.randbytes(stop - start)]) + data[stop:]


def saved_by(write):
    write(file := io.BytesIO())
    return file.getvalue()


PICTURE = Image.radial_gradient("L").resize((40, 30))
READERS = {
    "t.csv": (FRAME.to_csv(index=False).encode(), gn.load_data),
    "t.data": (FRAME.to_csv(sep=" ", header=False).encode(), gn.load_data),
    "t.xlsx": (saved_by(FRAME.to_excel), gn.load_data),
    "i.gz": (gzip.compress(b"\0\0\x08\x02\0\0\0\x03\0\0\0\x09" + bytes(range(27))), read_idx),
    "i.idx": (b"\0\0\x08\x02\0\0\0\x03\0\0\0\x09" + bytes(range(27)), read_idx),
    **{
        f"p.{kind}": (
            saved_by(lambda file, kind=kind: PICTURE.save(file, kind)),
            lambda path: as_input(open_picture(path), {"image": [28, 28], "strokes": True}),
        )
        for kind in ("png", "jpeg", "gif")
    },
}


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_with_a_message(name, tmp_path):
    (data, read), rng, refused = READERS[name], random.Random(0), 0
    for _ in range(200 if name in ("t.csv", "t.data") else 50):
        (tmp_path / name).write_bytes(damaged(data, rng))
        try:
            read(tmp_path / name)
        except gn.GlassnetError:
            refused += 1
    assert refused


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_a_damaged_model_folder_is_read_or_refused_with_a_message(family, tmp_path):
    gn.save(tiny_model(family), whole := tmp_path / "whole")
    rng, config = random.Random(0), json.loads((whole / "config.json").read_text())
    junk = [None, -1, 0, 10**12, 1.5, "x", [], [1], {"a": 1}, True]
    changes = [
        ("config.json", json.dumps(config | {key: value}).encode())
        for key in config
        for value in junk
    ]
    changes += [
        (path.name, damaged(path.read_bytes()[:3000], rng))
        for path in whole.iterdir()
        for _ in range(8)
    ]
    for number, (name, data) in enumerate(changes):
        (shutil.copytree(whole, folder := tmp_path / str(number)) / name).write_bytes(data)
        try:
            assert gn.load(folder)([1, 2]).shape[0] == 2
        except gn.GlassnetError as error:
            assert len(str(error)) > 20


def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    gn.save(gn.Neuron([1]), tmp_path / "model")

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(gn.GlassnetError, match=r"Cannot write .*model: No space"):
        gn.save(gn.Neuron([2]), tmp_path / "model")
    assert (gn.load(tmp_path / "model").weight.tolist(), len(list(tmp_path.iterdir()))) == ([1], 1)


def test_a_place_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    done = command("train", "--out", Path("file", "model"), cwd=tmp_path)
    assert_refused(done, "not a folder that you can write to")
    assert done.stdout == ""


@pytest.mark.parametrize("words", ["exercise solve network --json", "train xor --epochs 2"])
def test_a_closed_pipe_makes_no_noise(words, tmp_path):
    with subprocess.Popen(
        [*GLASSNET, *words.split()], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        errors = process.stderr.read().decode()
    assert ("Traceback" in errors, "BrokenPipe" in errors) == (False, False)


def test_two_runs_at_once_share_a_cache_and_keep_both_models(tmp_path):
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"GLASSNET_CACHE": str(tmp_path / "cache")},
        "stdout": subprocess.PIPE,
    }
    runs = [
        subprocess.Popen([*GLASSNET, "train", "xor", "--epochs", "50", "--json"], **options)
        for _ in range(2)
    ]
    names = {json.loads(run.communicate()[0])["model"] for run in runs}
    assert names == {"xor.safetensors", "xor-2.safetensors"}
    assert len({gn.load(tmp_path / name).layers[0].weight.tobytes() for name in names}) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_saves_the_model(tmp_path):
    words = [*GLASSNET, "train", "moons", "--epochs", "1000000", "--engine", "numpy"]
    listening = {
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    }  # even in a background job
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, **listening) as process:
        process.stdout.readline()
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert b"Stopped early" in process.stdout.read()
    assert process.returncode == 130
    assert gn.evaluate(gn.load(tmp_path / "moons.safetensors")).accuracy > 0.8
