"""The manual's six worked models, and the parts that they use, against PyTorch."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same

import glassnet as gn

PAGE = (Path(__file__).parents[2] / "docs" / "examples.md").read_text(encoding="utf-8")


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Run the example whose heading has these words, and return its variables."""
    monkeypatch.chdir(tmp_path)

    def run(words):
        exec(re.search(rf"## [^\n]*{words}.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], names := {})
        return names

    return run


def in_torch(model):
    return {
        name: torch.tensor(np.array(x), requires_grad=not isinstance(x, gn.Statistic))
        for name, x in model.named_arrays().items()
    }


def assert_same_gradients(model, ours, theirs):
    weights = in_torch(model)
    cost, gradients = gn.value_and_grad(ours)(model)
    (expected := theirs(weights)).backward()
    assert cost == pytest.approx(expected.item(), 1e-5)
    assert_same(gradients, {n: x.grad.numpy() for n, x in weights.items() if x.requires_grad})
    return weights


def linear(w, name, x):
    return F.linear(x, w[f"{name}.weight"], w.get(f"{name}.bias"))


def norm(w, name, x):
    return F.layer_norm(x, x.shape[-1:], w[f"{name}.gain"], w[f"{name}.bias"])


def attention(w, name, x, heads, **options):
    q, k, v = (
        linear(w, f"{name}.{word}", x).unflatten(-1, (heads, -1)).transpose(1, 2)
        for word in ("query", "key", "value")
    )
    mixed = F.scaled_dot_product_attention(q, k, v, **options)
    return linear(w, f"{name}.merge", mixed.transpose(1, 2).flatten(2))


def test_the_loop_with_a_penalty(example):
    names = example("L2 penalty")
    assert names["accuracy"] > 0.95
    net, optimizer = gn.Network([784, 32, 10], "relu"), gn.AdamW(rate=0.003, epsilon=1e-5)
    w = in_torch(net)
    theirs = torch.optim.AdamW(w.values(), 0.003, eps=1e-5, weight_decay=0)
    for start in range(0, 640, 32):
        x, y = names["mnist"].train[start : start + 32]
        scores = linear(w, "layers.1", linear(w, "layers.0", torch.tensor(x)).relu())
        penalty = sum(w[f"layers.{i}.weight"].square().sum() for i in (0, 1))
        cost = F.cross_entropy(scores, torch.tensor(y).long()) + 1e-4 * penalty
        theirs.zero_grad()
        cost.backward()
        theirs.step()
        assert names["step"](net, optimizer, x, y) == pytest.approx(cost.item(), 1e-4)
    assert_same(net.parameters(), {name: x.detach().numpy() for name, x in w.items()}, 1e-4)


def test_the_autoencoder(example):
    names = example("autoencoder")
    assert names["error"] < names["blur"] / 3
    x = names["unseen"][:50]

    def theirs(w):
        code = linear(w, "encoder", torch.tensor(x)).relu()
        drawn = code @ w["encoder.weight"] + w["decoder.bias"]
        return 784 * F.mse_loss(drawn, torch.tensor(x))

    assert_same_gradients(names["model"], lambda model: gn.quadratic(model(x), x), theirs)


@pytest.mark.parametrize("training", [True, False])
def test_the_residual_network(example, training):
    names = example("residual")
    assert names["accuracy"] > 0.97
    model, (x, y) = names["again"], names["spirals"].test[:40]
    y = 1 - y  # wrong answers have gradients worth comparing

    def theirs(w):
        h = linear(w, "layers.0", torch.tensor(x))
        for i in range(1, 7):
            held = [w[f"layers.{i}.norm.{word}"] for word in ("mean", "variance", "gain", "bias")]
            h = h + F.batch_norm(linear(w, f"layers.{i}.inner", h), *held, training).relu()
        return F.cross_entropy(linear(w, "layers.7", h), torch.tensor(y).long())

    with gn.training_mode() if training else gn.testing_mode():
        after = assert_same_gradients(model, lambda model: gn.cross_entropy(model(x), y), theirs)
    assert_same(model.named_arrays(), {name: x.detach().numpy() for name, x in after.items()})


def test_the_character_model(example):
    names = example("character model")
    assert names["history"].validation_cost[-1] < 2
    x, y = (np.array(part[:100]) for part in names["data"])

    def theirs(w):
        hidden = linear(w, "hidden", w["embedding.weight"][x].flatten(1)).tanh()
        return F.cross_entropy(linear(w, "scores", hidden), torch.tensor(y))

    assert_same_gradients(names["model"], lambda m: gn.softmax_cross_entropy(m(x), y), theirs)


def test_the_gpt(example):
    names = example("GPT")
    assert names["history"].validation_cost[-1] < 2.4
    x, y = (names["ids"][start : start + 96].reshape(3, 32) for start in (0, 1))

    def theirs(w):
        h = w["embedding.weight"][x] + w["positions.weight"]
        for b in ("blocks.0", "blocks.1"):
            h = h + attention(
                w, f"{b}.attention", norm(w, f"{b}.attention_norm", h), 4, is_causal=True
            )
            up = linear(w, f"{b}.feed_forward.up", norm(w, f"{b}.feed_forward_norm", h))
            h = h + linear(w, f"{b}.feed_forward.down", F.gelu(up))
        scores = norm(w, "norm", h) @ w["embedding.weight"].T
        return F.cross_entropy(scores.flatten(0, 1), torch.tensor(y).flatten())

    assert_same_gradients(names["model"], lambda m: gn.softmax_cross_entropy(m(x), y), theirs)


def test_gradient_ascent(example):
    names = example("ascent")
    assert names["chance"] > 0.99
    w, picture = in_torch(names["net"]), torch.full((784,), 0.1, requires_grad=True)
    for _ in range(100):
        square = picture.view(28, 28)
        roughness = square.diff(dim=0).square().sum() + square.diff(dim=1).square().sum()
        score = linear(w, "layers.1", linear(w, "layers.0", picture).relu())[3]
        (slope,) = torch.autograd.grad(score - 0.3 * roughness - 0.05 * picture.sum(), picture)
        picture = (picture + 0.1 * slope).clip(0, 1).detach().requires_grad_()
    np.testing.assert_allclose(names["picture"], picture.detach(), atol=1e-3)


def test_masked_attention_and_rms_norm():
    x = np.random.default_rng(0).normal(size=(2, 5, 8)).astype(np.float32)
    is_token = np.arange(5) < [[5], [3]]
    model = gn.Network([gn.RMSNorm(8), gn.Attention(8, 2, causal=False, seed=0)])

    def ours(model):
        return (model.layers[1](model.layers[0](x), visible=is_token[:, None])[is_token] ** 2).sum()

    def theirs(w):
        h = F.rms_norm(torch.tensor(x), (8,), w["layers.0.gain"], 1e-5)
        mask = torch.tensor(is_token)[:, None, None]
        return attention(w, "layers.1", h, 2, attn_mask=mask)[is_token].square().sum()

    assert_same_gradients(model, ours, theirs)
