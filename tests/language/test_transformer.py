import numpy as np
import pytest
from helpers import assert_same, narrowed, tiny_model

import glassnet as gn
from glassnet.language.reading import Reader
from glassnet.language.watching import score_batch
from glassnet.nn.attention import Rotation

IDS = [5, 80, 5, 17, 200]
SENTENCE = "Was the bank flooded?"


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("family", ["gpt2", "qwen3"])
def test_tokens_fed_whole_in_parts_and_singly_give_the_same_logits(family, engine):
    model = tiny_model(family)
    for parts in ([IDS], [IDS[:3], IDS[3:]], [[i] for i in IDS]):
        reader = Reader(model, engine)
        scores = [reader.read(part) for part in parts][-1]
        assert_same({"logits": scores}, {"logits": model(IDS).array[-1]})


def test_a_long_text_is_read_in_chunks_and_the_cache_grows():
    model, ids = (
        tiny_model(context=1500),
        np.random.default_rng(0).integers(256, size=1300).tolist(),
    )
    reader = Reader(model)
    reader.read(ids[:700])
    assert_same({"logits": reader.read(ids[700:])}, {"logits": model(ids).array[-1]}, 1e-4)
    assert_same(
        {"scores": reader.score(ids)}, {"scores": score_batch(model, [ids], "numpy")[0]}, 1e-4
    )


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("family", ["llama", "bert"])
def test_padding_changes_nothing(family, engine):
    model = tiny_model(family)
    alone = model("the bank").array
    batch = gn.trace(model, ["the bank", SENTENCE], record="logits", engine=engine)["logits"]
    assert_same({"logits": batch[0, : len(alone)]}, {"logits": alone})


@pytest.mark.parametrize("family", ["gpt2", "qwen3", "bert"])
def test_gradients_at_every_name_match_finite_differences(family):
    model = tiny_model(family).astype("float64")
    seen = gn.trace(model, IDS, target=IDS[::-1])
    for name, gradient in seen.gradients(
        *[n for n in seen if "blocks.1" not in n and n not in ("input", "cost")]
    ).items():
        step = 1e-6 * np.random.default_rng(0).normal(size=gradient.shape)
        ahead, behind = (
            gn.trace(model, IDS, target=IDS[::-1], record=[], edit={name: seen[name] + change})[
                "cost"
            ]
            for change in (step, -step)
        )
        assert (gradient * step).sum() * 1e6 == pytest.approx(
            (ahead - behind) * 5e5, rel=1e-4, abs=1e-7
        ), name


def test_no_float64_gets_into_a_float32_transformer():
    assert {np.asarray(x).dtype.name for x in gn.trace(tiny_model(), IDS, target=3).values()} == {
        "float32",
        "int32",
    }


def test_rotation_pairs_each_number_with_the_one_half_a_width_on():
    turn = Rotation(gn.Tensor([1], "int32"), np.array([1, 0.01], np.float32))
    assert turn(gn.Tensor([[1, 0, 0, 0]])).tolist()[0] == pytest.approx(
        [0.5403, 0, 0.8415, 0], abs=1e-4
    )


def test_a_head_width_of_its_own_sets_the_sizes_and_the_scale():
    model = tiny_model(hidden_size=8, num_attention_heads=2, head_dim=6)
    seen = gn.trace(model, IDS)
    queries, keys, scores = (seen[f"blocks.0.attention.{x}"] for x in ("queries", "keys", "scores"))
    assert model.blocks[0].attention.query.weight.shape == (12, 8)
    np.testing.assert_allclose(scores, queries @ keys.mT / np.sqrt(6), atol=1e-5)
    assert seen.axes("blocks.0.attention.scores") == ("head", "query", "key")


def test_compiled_runs_record_and_edit_as_eager_ones_do():
    model = tiny_model()
    other = gn.trace(model, IDS[::-1])
    edit = gn.lm.switch_off(0, 1) | gn.lm.patch(other, "blocks.0.residual", token=2)
    edit["blocks.1.feed_forward.a"] = lambda a: a * 2 if a.sum() > 0 else -a
    names = [
        "blocks.*.attention.pattern",
        "blocks.0.attention.heads",
        "blocks.0.residual",
        "logits",
    ]
    eager, compiled = (
        dict(gn.trace(model, IDS, record=names, edit=edit, engine=e)) for e in ("numpy", "numba")
    )
    assert_same(compiled, eager)
    assert [head.any() for head in eager["blocks.0.attention.heads"]] == [True, False, True, True]
    np.testing.assert_array_equal(eager["blocks.0.residual"][2], other["blocks.0.residual"][2])

    steps = gn.generate(model, IDS, temperature=0, max_tokens=3, record=names, edit=edit)
    again = gn.generate(
        model, IDS, temperature=0, max_tokens=3, record=names, edit=edit, engine="numpy"
    )
    assert [step["blocks.0.attention.pattern"].shape for step in steps.recordings] == [
        (4, 5, 5),
        (4, 1, 6),
        (4, 1, 7),
    ]
    for found, expected in zip(steps.recordings, again.recordings, strict=True):
        assert_same(found, expected)
    assert steps.ids[0] == eager["logits"][-1].argmax()


def test_generation_sees_weights_that_were_changed_since_the_last_time():
    model = tiny_model()
    for change in (
        lambda: None,
        lambda: model.final.gain.__imul__(-1),
        lambda: setattr(model.final, "gain", np.arange(32)),
    ):
        change()
        assert gn.generate(model, IDS, temperature=0, max_tokens=1).ids == [model(IDS)[-1].argmax()]


def test_weights_too_large_for_a_cache_take_the_streaming_kernels(tmp_path):
    gn.save(tiny_model("gpt2", n_embd=520, n_inner=4100), tmp_path)
    model = gn.load(tmp_path)
    narrow = narrowed(model)
    for variant in (model, narrow, gn.load(tmp_path, precision="int8")):
        reader = Reader(variant)
        reader.read(IDS[:-1])
        assert_same({"logits": reader.read(IDS[-1:])}, {"logits": variant(IDS).array[-1]}, 1e-3)


def test_int8_stays_close(tmp_path):
    gn.save(model := tiny_model(), tmp_path)
    rounded = gn.load(tmp_path, precision="int8")
    assert rounded.blocks[0].feed_forward.up.weight.dtype == np.int8
    assert_same({"logits": rounded(IDS).array}, {"logits": model(IDS).array}, 0.1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m(""), "text is empty"),
        (lambda m: m([1] * 49), "49 tokens.*at most 48"),
        (lambda m: m([1, 9999]), "ids run from 0"),
        (
            lambda m: gn.trace(m, IDS, record="blocks.2.residual"),
            "Did you mean 'blocks.1.residual'",
        ),
        (lambda m: gn.generate(m, IDS, edit={"blocks.0.atention.heads": 0}), "Did you mean"),
        (lambda m: gn.generate(m, IDS, edit=gn.lm.switch_off(0, 4)), "from 0 to 3"),
        (lambda m: gn.generate(tiny_model("bert"), IDS), "such as gpt2"),
        (lambda m: gn.trace(tiny_model(context=10**6), [1] * 10**6), "needs about .* of memory"),
    ],
)
def test_mistakes_get_a_clear_message(mistake, message):
    with pytest.raises(gn.GlassnetError, match=message):
        mistake(tiny_model())
