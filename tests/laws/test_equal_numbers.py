"""Law 1: equal numbers behave equally, in whatever form they come and whatever computed them."""

import copy

import numpy as np
import pytest
from helpers import narrowed, random_problem, tiny_model

import glassnet as gn

FORMS = [
    lambda x: np.asarray(x).tolist(),
    lambda x: np.asarray(x, np.float64),
    lambda x: np.asarray(x, np.float32),
    lambda x: np.asfortranarray(np.asarray(x)),
    lambda x: gn.Tensor(np.asarray(x)),
    lambda x: gn.Tensor(np.asarray(x), np.float64),
    lambda x: x * 1,
    lambda x: x[...],
    copy.deepcopy,
]


@pytest.mark.parametrize("seed", range(30))
def test_a_cost_depends_on_the_numbers_alone(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(1, 4, rng.integers(1, 3)), rng.integers(2, 6))
    scores, labels = rng.normal(size=shape), rng.integers(shape[-1], size=shape[:-1])
    y = np.eye(shape[-1])[labels]
    p, a = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True), 1 / (1 + np.exp(-scores))
    for cost, outputs, terms in [
        (gn.cross_entropy, gn.softmax(scores), -y * np.log(p)),
        (gn.binary_cross_entropy, gn.sigmoid(scores), -y * np.log(a) - (1 - y) * np.log(1 - a)),
        (gn.quadratic, gn.sigmoid(scores), (a - y) ** 2),
    ]:
        for form in FORMS:
            targets = FORMS[rng.integers(len(FORMS))]([labels, y][rng.integers(2)])
            assert cost(form(outputs), targets).item() == pytest.approx(terms.sum(-1).mean(), 1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_model_answers_every_form_alike(seed):
    rng = np.random.default_rng(seed)
    net, x = gn.Network([3, 5, 2], "relu", seed=seed), rng.integers(-9, 9, (4, 3))
    expected = gn.trace(net, x, target=[0, 1, 1, 0])
    for form in [*FORMS, lambda x: x.astype(np.float16), lambda x: x.astype(np.int8)]:
        seen = gn.trace(net, form(x), target=[0, 1, 1, 0])
        assert seen["output"].dtype == np.float32
        np.testing.assert_allclose(seen.gradient("input"), expected.gradient("input"), atol=1e-6)
        np.testing.assert_allclose(net(form(x)), expected["output"], atol=1e-6)


WRITES = [
    lambda w: w.__setitem__(..., 0),
    lambda w: w.__imul__(-1),
    lambda w: w.T.fill(0.5),
    lambda w: np.copyto(w, 1),
    lambda w: np.multiply(w, 2, out=w),
    lambda w: w[0].__iadd__(1),
    lambda w: np.fill_diagonal(w, 3),
    lambda w: w.flat.__setitem__(slice(None), 2),
    lambda w: np.add.at(w, 0, 1),
    lambda w: w.sort(),
]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("hidden", [3, 1000, 22_000])
def test_a_trace_keeps_its_values_whatever_the_models_size(hidden, write):
    net, x = gn.Network([784, hidden, 10], "tanh"), np.linspace(0, 1, 784)
    row = np.array(net.layers[0].weight[0])
    expected = gn.trace(net, x, target=1).gradient("input")
    seen = gn.trace(net, x, target=1)
    handed_out = seen["layers.0.weight"]
    for layer in net.layers:
        write(layer.weight)
    assert not np.array_equal(net.layers[0].weight[0], row)
    assert np.array_equal(seen["layers.0.weight"][0], row)
    assert np.array_equal(handed_out[0], row)
    np.testing.assert_array_equal(seen.gradient("input"), expected)


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_an_array_taken_before_training_is_still_the_weight(engine):
    net = gn.Network([4, 5, 3])
    w, start = net.layers[0].weight, net.layers[0].weight.copy()
    gn.train(net, random_problem([4, 3]), steps=5, engine=engine)
    assert w is net.layers[0].weight
    assert not np.array_equal(w, start)
    w[:] = 0
    assert net([1, 2, 3, 4]).tolist() == net([4, 3, 2, 1]).tolist()


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("write", WRITES[:7])
def test_a_chat_notices_a_weight_that_was_changed_in_place(write, engine):
    model = tiny_model(context=200)
    model.tokenizer.settings["chat_template"] = "{% for m in messages %}{{ m.content }}{% endfor %}"
    old, new = (gn.lm.chat(model, temperature=0, max_tokens=8, engine=engine) for _ in "ab")
    old.say("the bank was flooded")
    write(model.blocks[0].attention.value.weight)
    new.messages = list(old.messages)
    found, expected = (chat.say("the river", rivals=1).choices for chat in (old, new))
    assert [x.probability for x in found] == pytest.approx([x.probability for x in expected], 1e-3)


def test_a_change_that_sixteen_bits_would_lose_is_refused():
    down = narrowed(tiny_model()).blocks[0].feed_forward.down
    w, before = down.weight, down.weight.astype(np.float32)
    for change in (
        lambda: w.__iadd__(1e-4),
        lambda: w[0].__iadd__(1e-4),
        lambda: w.__setitem__((0, 0), w[0, 0] + 1e-4),
        lambda: w.__setitem__([0, 1], w[[0, 1]] + 1e-4),
    ):
        with pytest.raises(gn.GlassnetError, match="round this change away"):
            change()
    assert np.array_equal(w.astype(np.float32), before)
    w *= 2
    down.weight = w + 1e-4
    np.testing.assert_allclose(down.weight, 2 * before + 1e-4, atol=1e-7)
