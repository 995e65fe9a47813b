import random
import threading

import pytest
from helpers import ask_lab, running_lab, tiny_model

import glassnet as gn
from glassnet.lab.actions import ACTIONS
from glassnet.lab.worker import Worker

NEURON = {
    "weights": [0.5, -0.4],
    "bias": 0.1,
    "inputs": [1, 0],
    "target": 1,
    "activation": "sigmoid",
    "rate": 1,
}
PLAYGROUND = {
    "data": "moons",
    "hidden": [3],
    "activation": "tanh",
    "optimizer": "adam",
    "rate": 0.03,
}
SCENE = {"model": "tiny", "text": "the bank was"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    gn.save(tiny_model(), folder := tmp_path_factory.mktemp("models") / "tiny")
    return folder


@pytest.fixture(scope="module")
def lab(folder):
    with running_lab("--model", folder) as (url, _):
        yield url


def test_only_this_computers_own_pages_may_ask(lab):
    assert ask_lab(lab, "neuron", NEURON)[1]["cost"] == pytest.approx(0.125559, abs=1e-6)
    assert ask_lab(lab, "neuron", NEURON, Host="elsewhere.example")[0] == 403
    assert ask_lab(lab, "neuron", NEURON, Origin="http://elsewhere.example")[0] == 403


def test_a_shared_lab_needs_its_token_and_keeps_the_hosts_files_to_itself(folder):
    with running_lab("--share", "--hide-solutions", "--model", folder) as (url, _):
        assert [
            ask_lab(x, "neuron", NEURON)[0] for x in (url, url + "x", url.partition("?")[0])
        ] == [200, 403, 403]
        looked = ask_lab(url, "transformer/look", {"scene": SCENE})[1]
        assert (looked["tokens"][-1], str(folder) in str(looked)) == (" was", False)
        assert (
            "offers only"
            in ask_lab(url, "transformer/look", {"scene": SCENE | {"model": str(folder)}})[1][
                "error"
            ]
        )
        assert (
            "hidden" in ask_lab(url, "exercise/solution", {"kind": "neuron", "seed": 1})[1]["error"]
        )
        checked = ask_lab(
            url, "exercise/check", {"kind": "neuron", "seed": 1, "answers": {"z": "99"}}
        )[1]
        assert checked["parts"]["z"]["feedback"] == "Not yet."


def test_visitors_have_their_own_state_and_rewinding_replays_exactly(lab):
    ask_lab(lab, "playground/start", PLAYGROUND, "one")
    frames = [ask_lab(lab, "playground/advance", visitor="one")[1] for _ in range(3)]
    assert ask_lab(lab, "playground/advance", visitor="two")[1]["gone"]
    assert (
        ask_lab(lab, "playground/rewind", {"frame": 1}, "one")[1]["weights"] == frames[0]["weights"]
    )
    assert ask_lab(lab, "playground/advance", visitor="one")[1]["weights"] == frames[1]["weights"]
    ask_lab(lab, "leave", visitor="one")
    assert ask_lab(lab, "playground/advance", visitor="one")[1]["gone"]


def test_the_transformer_view_gets_the_librarys_numbers(lab, folder):
    found = ask_lab(
        lab,
        "transformer/look",
        {"scene": SCENE | {"block": 1, "head": 2, "off": [[0, 1]]}, "temperature": 0.5},
    )[1]
    edit = gn.lm.switch_off(0, 1)
    expected = gn.lm.explain(folder, SCENE["text"], temperature=0.5, edit=edit).next
    assert [x["probability"] for x in found["next"]] == pytest.approx(
        [x.probability for x in expected], rel=1e-4
    )
    assert found["weights"] == pytest.approx(
        gn.trace(gn.load(folder), SCENE["text"], edit=edit)["blocks.1.attention.pattern"][2, -1],
        abs=1e-6,
    )


def test_damaged_and_oversized_requests_get_an_answer_and_never_a_crash(lab):
    rng, junk = (
        random.Random(0),
        [None, -1, 10**30, 1e308, "", "<b>", "\ud800", "\0", [], [1] * 99, {"a": {}}, [[0, 99]]],
    )
    good = {
        "neuron": NEURON,
        "playground/start": PLAYGROUND,
        "playground/inspect": {"example": 0, "weight": [0, 0, 0]},
        "playground/set": {"value": 1, "weight": [0, 0, 0]},
        "exercise/check": {"kind": "claims", "seed": 0, "answers": {}},
        "transformer/near": {"model": "tiny", "words": ["bank"]},
        "transformer/look": SCENE | {"block": 0, "token": 0, "off": []},
    }
    for name, body in good.items():
        for key, value in [(key, value) for key in body for value in junk]:
            changed = body | {key: value}
            status, _ = ask_lab(lab, name, {"scene": changed} if "look" in name else changed)
            assert status == 200, (name, key, value)
    for name in ACTIONS.keys() - {"leave", "gpt/start"}:
        for data in (rng.randbytes(300), b"[" * 5000, b"[]"):
            assert "error" in ask_lab(lab, name, data)[1]
    assert "larger than the limit" in ask_lab(lab, "neuron", b" " * 100_001)[1]["error"]


def test_the_newest_request_wins_and_quick_ones_go_first():
    worker, release, order = Worker(), threading.Event(), []
    worker.submit("busy", release.wait, quick=True)
    jobs = [("slow", "training", False), ("slider", "old", True), ("slider", "new", True)]
    futures = [
        worker.submit(channel, lambda name=name: order.append(name), quick)
        for channel, name, quick in jobs
    ]
    release.set()
    futures[0].result(10)
    assert order == ["new", "training"]
