import math

import numpy as np
import pytest
import tokenizers
from helpers import TEXT, tiny_model

import glassnet as gn
from glassnet.data.text import read_text
from glassnet.language import tokens
from glassnet.language.chat import chat_text
from glassnet.language.sampling import Sampler, with_temperature

BPE = tokens.learn_tokenizer(TEXT, "bpe", 300)


def test_a_leading_space_makes_another_token_and_is_kept_visible():
    assert BPE.encode("bank") != BPE.encode(" bank")
    assert [token.text for token in BPE.tokens(" bank")] == [" bank"]
    assert BPE.merges(BPE.encode(" bank")[0])[0] == [" ", "b", "a", "n", "k"]
    assert BPE.decode(BPE.encode("cats  sit , yes ?")) == "cats  sit , yes ?"


def test_a_prompt_that_ends_in_a_space_is_kept_and_gets_a_hint():
    result = gn.generate(tiny_model(), "the bank ", max_tokens=1)
    assert result.prompt == "the bank "
    assert "ends in a space" in result.notes[0]


def test_an_emoji_over_several_tokens_is_streamed_once_and_whole():
    ids, stream = BPE.encode("🌊"), tokens.TextStream(BPE, BPE.encode("the"))
    assert [BPE.label(i) for i in ids] == ["<F0>", "<9F>", "<8C>", "<8A>"]
    assert [stream.add(i) for i in ids] == ["", "", "", "🌊"]


def test_a_long_text_is_tokenized_in_pieces_with_the_same_result(monkeypatch):
    monkeypatch.setattr(tokens, "PIECE", 37)
    assert BPE.encode_long(TEXT).tolist() == BPE.encode(TEXT)


def test_a_character_outside_the_vocabulary_is_named():
    with pytest.raises(gn.GlassnetError, match="'é' never occurred"):
        gn.generate(tiny_model(tokens="characters"), "thé")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_files_as_people_save_them(tmp_path, encoding):
    (tmp_path / "text").write_bytes("Grüße “aus”\r\nKöln".encode(encoding))
    assert read_text(tmp_path / "text") == "Grüße “aus”\nKöln"


def test_temperature_from_zero_to_infinity():
    scores = np.array([-100, -101, -103], np.float32)
    assert with_temperature(scores, 0).tolist() == [1, 0, 0]
    assert with_temperature(scores, 0.05) == pytest.approx([1, 0, 0], abs=1e-8)
    assert with_temperature(scores, 1e-320).tolist() == [1, 0, 0]
    assert with_temperature(scores, math.inf) == pytest.approx([1 / 3] * 3)
    assert Sampler(math.inf, top_k=2).probabilities(scores).tolist() == [0.5, 0.5, 0]
    for bad in (-1, math.nan):
        with pytest.raises(gn.GlassnetError, match="0 or more"):
            Sampler(bad)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.15, 0.5, 0.05, 0.3]),
        ({"top_k": 2}, [0, 0.625, 0, 0.375]),
        ({"top_p": 0.85}, np.array([0.15, 0.5, 0, 0.3]) / 0.95),
    ],
)
def test_draws_follow_the_probabilities(options, expected):
    sampler, rng = Sampler(**options), np.random.default_rng(0)
    draws = [sampler.draw(np.log([0.15, 0.5, 0.05, 0.3]), rng) for _ in range(3000)]
    assert np.bincount(draws, minlength=4) / 3000 == pytest.approx(expected, abs=0.025)


def test_a_seed_repeats_and_streaming_gives_the_same_text():
    model, pieces = tiny_model(), []
    first = gn.generate(model, "the", seed=3, stream=pieces.append, max_tokens=30, rivals=2)
    assert first.text == "".join(pieces) == model.tokenizer.decode(first.ids)
    assert (
        first.ids
        == gn.generate(model, "the", seed=3, max_tokens=30).ids
        != gn.generate(model, "the", seed=4, max_tokens=30).ids
    )
    assert first.choices[0].probability == pytest.approx(
        gn.softmax(model("the")[-1])[first.ids[0]].item(), rel=1e-4
    )


def test_generation_stops_at_any_end_token_and_slides_the_window():
    model = tiny_model()
    long = gn.generate(model, "the", seed=0, max_tokens=120)
    assert (len(long.ids), "window slid" in long.notes[0]) == (120, True)
    model.about["end_ids"] = [9999, long.ids[5]]
    short = gn.generate(model, "the", seed=0, max_tokens=120)
    assert (short.ids, short.stopped_by) == (
        long.ids[: long.ids.index(long.ids[5]) + 1],
        "end token",
    )


def chatty(template):
    model = tiny_model(context=200)
    model.tokenizer.settings |= {"chat_template": template, "bos_token": "!"}
    start = [("!", model.tokenizer.encode("!")[0])]
    model.tokenizer.inner.post_processor = tokenizers.processors.TemplateProcessing(
        "! $A", special_tokens=start
    )
    return model


def test_chat_has_one_start_token_and_reuses_its_cache_rightly():
    model = chatty(
        "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    )
    talk = gn.lm.chat(model, temperature=0, max_tokens=5)
    talk.say("the {{ bank }}")
    reply = talk.say("the river")
    text = chat_text(model, talk.messages[:-1])
    assert text.startswith("!user: the {{ bank }}\nassistant:")
    assert (
        reply.ids
        == gn.generate(
            model, model.tokenizer.encode(text, special=False), temperature=0, max_tokens=5
        ).ids
    )


def test_a_chat_template_cannot_reach_python():
    with pytest.raises(gn.GlassnetError, match="template cannot be used"):
        gn.lm.chat(chatty("{{ messages.__class__.__mro__ }}"))
