"""What real models do with the course's examples, as measured with transformers."""

import pytest
from helpers import command_json

import glassnet as gn

TROPHY = "The trophy did not fit in the suitcase because {} was too {}."


@pytest.mark.parametrize(
    ("model", "expected"), [("gpt2", [0.212, 0.654]), ("smollm2", [0.354, 0.894])]
)
def test_what_it_refers_to(model, expected):
    found = [
        gn.lm.choose(model, TROPHY.format("the _", size), ["trophy", "suitcase"]).probabilities[
            answer
        ]
        for size, answer in [("big", "trophy"), ("small", "suitcase")]
    ]
    assert found == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize(
    ("model", "flips"), [("bert", (6, 2)), ("roberta", (14, 0)), ("gpt2", (0, 0))]
)
def test_heads_that_flip(model, flips):
    result = gn.lm.attention(
        model,
        TROPHY.format("it", "big"),
        "it",
        versus=TROPHY.format("it", "small"),
        between=("trophy", "suitcase"),
    )
    assert (len(result.flips), len(result.wrong_way)) == flips


def test_bank_looks_at_flooded_only_out_of_habit():
    found = command_json(
        "lm", "attention", "Was the bank flooded?", "--word", "bank", "--block", 2, "--head", 0
    )
    assert found["weights"][found["tokens"].index("flooded")] == pytest.approx(1, abs=0.005)
    assert found["habit"] == "next word"
    assert gn.lm.attention("gpt2", "Was the bank flooded?", "bank").weights[3] == 0


def test_king_minus_man_plus_woman():
    found = command_json("lm", "analogy", "king", "man", "woman")
    best = [
        (x["text"], round(x["similarity"], 3))
        for x in (found["left_out"][0], found["neighbours"][0])
    ]
    assert best == [(" king", 0.776), (" queen", 0.709)]


def test_next_token_and_masked_word():
    found = command_json("lm", "explain", "The trophy was too")["next"][:3]
    assert [(x["text"], round(x["probability"], 4)) for x in found] == [
        (" good", 0.1367),
        (" big", 0.1021),
        (" small", 0.071),
    ]
    assert gn.lm.explain("bert", "The capital of France is [MASK].").next[0].text == "paris"


def test_chat():
    assert (
        "Paris"
        in command_json("lm", "chat", "What is the capital of France?", "--temperature", 0)["text"]
    )
