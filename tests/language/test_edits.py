"""Edits mean the same in a trace, in an explanation and during generation, on every engine."""

import numpy as np
import pytest
from helpers import narrowed, tiny_model

import glassnet as gn


@pytest.fixture(params=["numpy", "numba"])
def engine(request):
    return request.param


def narrow_model():
    return narrowed(tiny_model())


@pytest.mark.parametrize("texts", [("the", " bank"), ("the river rose", "the bank was flooded")])
@pytest.mark.parametrize(
    ("name", "token"), [("blocks.0.residual", 0), ("final", -1), ("output", -1)]
)
def test_a_patch_changes_the_prompt_and_nothing_after_it(texts, name, token, engine):
    model = tiny_model()
    other, ids = gn.trace(model, texts[0]), model.ids(texts[1]).tolist()
    edit, place = gn.lm.patch(other, name, token), token % len(ids)

    def by_hand(value):
        value[place] = other[name][token]
        return value

    found = gn.generate(model, texts[1], temperature=0, max_tokens=4, edit=edit, engine=engine)
    expected = gn.trace(model, ids + found.ids[:-1], edit={name: by_hand})["output"]
    assert found.ids == expected[len(ids) - 1 :].argmax(-1).tolist()
    stages = gn.lm.explain(model, texts[1], edit=edit, engine=engine)
    np.testing.assert_allclose(stages.scores, expected[len(ids) - 1], atol=1e-4)
    assert stages.blocks[-1].top[0].id == found.ids[0]


def test_a_small_edit_to_a_narrow_weight_is_not_rounded_away(engine):
    model, name = narrow_model(), "blocks.1.feed_forward.down.weight"
    seen = gn.trace(model, "the bank", record=name, edit={name: lambda w: w * 1.001}, engine=engine)
    np.testing.assert_allclose(seen[name], model.parameters()[name].astype(float) * 1.001, 1e-6)


def test_an_edited_unembedding_counts_after_every_block(engine):
    model, edit = tiny_model(), {"unembedding.weight": lambda w: -w}
    stages = gn.lm.explain(model, "the bank", edit=edit, engine=engine)
    assert stages.blocks[-1].top[0].id == stages.next[0].id == model("the bank").array[-1].argmin()


def test_a_mistake_inside_an_edit_is_reported_as_it_is(engine):
    model = tiny_model()
    with pytest.raises(gn.GlassnetError, match=r"^The head must be"):
        gn.generate(model, "the bank", edit=gn.lm.switch_off(0, 99), engine=engine)
    with pytest.raises(gn.GlassnetError, match="The token to patch"):
        patch = gn.lm.patch(gn.trace(model, "the"), "start", 2)
        gn.generate(model, "the bank was flooded", edit=patch, engine=engine)


def test_recorded_parameters_are_not_copied_for_each_token(engine):
    model = tiny_model()
    recordings = gn.generate(model, "the bank", max_tokens=3, record="*", engine=engine).recordings
    assert all(x["embedding.weight"] is recordings[0]["embedding.weight"] for x in recordings)
    assert [len(x["logits"]) for x in recordings] == [len(model.ids("the bank")), 1, 1]


def test_saving_keeps_a_change_that_sixteen_bits_cannot_hold(tmp_path):
    model = narrow_model()
    gn.save(model, tmp_path / "narrow")
    assert gn.load(tmp_path / "narrow").embedding.weight.itemsize == 2
    model.final.gain = model.final.gain * 1.001
    gn.save(model, tmp_path / "wide")
    assert gn.load(tmp_path / "wide").final.gain.tolist() == model.final.gain.tolist()


def test_a_chat_notices_new_weights():
    model = tiny_model(context=200)
    model.tokenizer.settings["chat_template"] = "{% for m in messages %}{{ m.content }}{% endfor %}"
    old = gn.lm.chat(model, temperature=0, max_tokens=5)
    old.say("the bank")
    down = model.blocks[0].feed_forward.down
    down.weight = -down.weight
    new = gn.lm.chat(model, temperature=0, max_tokens=5)
    new.messages = list(old.messages)
    assert old.say("the river").ids == new.say("the river").ids
