"""The agreement tests again, for the jax engine; and training across devices and processes."""

import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from engines.test_agreement import (  # noqa: F401
    test_an_activation_that_branches_on_a_value,
    test_an_activation_that_draws_its_own_random_numbers_is_not_frozen,
    test_an_activation_that_reads_an_array_which_changes,
    test_operations_and_their_gradients,
    test_picking_nothing,
    test_products_of_any_size_layout_and_weight_type,
    test_results_may_swap_or_reread_their_arguments,
    test_training_randomly_composed_networks,
    test_your_own_layer_and_activation_compile,
)
from engines.test_programs import test_a_generated_program  # noqa: F401
from explanations.test_language import (
    test_every_question_gets_the_same_answer_when_compiled,  # noqa: F401
)
from helpers import TEXT, assert_same, command, tiny_model
from language.test_edits import (  # noqa: F401
    test_a_mistake_inside_an_edit_is_reported_as_it_is,
    test_a_small_edit_to_a_narrow_weight_is_not_rounded_away,
)
from laws.test_plain_numpy import (  # noqa: F401
    test_side_effects_happen_at_every_step,
    test_such_changes_when_compiled,
    test_whole_numbers_stay_whole,
)
from training.test_by_hand import (  # noqa: F401
    test_a_compiled_step_follows_every_change_to_its_arguments,
    test_a_saturated_softmax_trains_exactly,
    test_bad_data_is_refused_and_nothing_changes,
    test_by_hand_compiled_and_the_trainer_agree,
    test_training_mode_is_the_same_when_compiled,
)

import glassnet as gn

RUN = "lm train text.txt --blocks 1 --width 32 --context 16 --batch 8 --preset nanogpt --engine jax".split()


@pytest.fixture
def engine():
    return "jax"


@pytest.mark.parametrize("family", ["gpt2", "qwen3"])
def test_language_models_run_record_and_edit(family):
    model, watch = (
        tiny_model(family),
        {"record": "blocks.*.attention.pattern", "edit": gn.lm.switch_off(0, 1)},
    )
    plain = [
        gn.generate(model, "the bank", seed=0, max_tokens=60, engine=e).ids
        for e in ("jax", "numpy")
    ]
    assert plain[0] == plain[1]
    watched = [
        gn.generate(model, "the bank", seed=0, max_tokens=2, engine=e, **watch)
        for e in ("jax", "numpy")
    ]
    assert_same(watched[0].recordings[1], watched[1].recordings[1])


def test_float64_stays_float64():
    nets = [gn.Network([2, 4, 2], dtype="float64") for _ in range(2)]
    for net, choice in zip(nets, ["jax", "numpy"], strict=True):
        gn.train(net, gn.load_data("moons"), steps=20, engine=choice)
    assert_same(nets[0].parameters(), nets[1].parameters(), 1e-12)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT, encoding="utf-8")
    return tmp_path


def start_pair(folder, *words, program=("-m", "glassnet")):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = {
        "cwd": folder,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "encoding": "utf-8",
        "env": os.environ | {"PYTHONUTF8": "1"},
    }
    return [
        subprocess.Popen(
            [sys.executable, *program, *words, "--cluster", f"127.0.0.1:{port},2,{n}"], **options
        )
        for n in (0, 1)
    ]


def finish(processes):
    for process in processes:
        _, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors


@pytest.mark.parametrize(
    "words",
    [
        [*RUN, "--steps", "30"],
        "train moons --epochs 3 --batch 30 --dropout 0.2 --engine jax".split(),
    ],
)
def test_two_processes_and_two_devices_reach_the_weights_of_one(folder, words):
    assert command(*words, "--out", "one", cwd=folder).returncode == 0
    assert (
        command(*words, "--out", "devices", cwd=folder, env={"JAX_NUM_CPU_DEVICES": "2"}).returncode
        == 0
    )
    finish(start_pair(folder, *words, "--out", "processes"))
    one, *others = (gn.load(folder / name).parameters() for name in ("one", "devices", "processes"))
    for other in others:
        assert_same(other, one, 2e-5)
        # The sums really were shared.
        assert any(not np.array_equal(other[name], one[name]) for name in one)


@pytest.mark.parametrize("late", [0, 1])
def test_a_process_may_end_long_after_the_other(folder, late):
    code = (
        "import sys, time, glassnet as gn; address, _, number = sys.argv[-1].split(',');"
        f"gn.join_cluster(address, 2, int(number)); time.sleep(2 * (int(number) == {late}))"
    )
    finish(start_pair(folder, program=("-c", code)))


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_process_is_killed_the_other_stops_and_the_run_resumes(folder, victim):
    pair = start_pair(folder, *RUN, "--steps", "1500", "--out", "run")
    next(line for line in pair[0].stdout if "Step 450" in line)
    time.sleep(0.05)
    pair[victim].kill()
    _, errors = pair[1 - victim].communicate(timeout=60)
    pair[victim].communicate()
    assert pair[1 - victim].returncode != 0
    assert "Lost contact with another process" in errors
    finish(start_pair(folder, *RUN, "--out", "run", "--resume"))
    assert gn.lm.train(text=TEXT, out=folder / "run", resume=True).settings["steps_done"] == 1500
