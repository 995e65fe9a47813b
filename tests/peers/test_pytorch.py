import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, python, random_problem

import glassnet as gn
from glassnet.nn.activations import ACTIVATIONS

CURVES = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda z: F.gelu(z, approximate="tanh"),
    "silu": F.silu,
    "identity": lambda z: z,
}
COSTS = {
    ("softmax", "cross-entropy"): F.cross_entropy,
    ("sigmoid", "cross-entropy"): lambda z, y: (
        5 * F.binary_cross_entropy_with_logits(z, F.one_hot(y, 5).float())
    ),
    ("sigmoid", "quadratic"): lambda z, y: 5 * F.mse_loss(z.sigmoid(), F.one_hot(y, 5).float()),
}
X, Y = random_problem([12, 5], 80)


def twin(net):
    return {
        name: torch.tensor(array, requires_grad=True) for name, array in net.parameters().items()
    }


def scores(weights, curve, x):
    first, first_bias, second, second_bias = weights.values()
    return F.linear(
        curve(F.linear(torch.tensor(x).float(), first, first_bias)), second, second_bias
    )


@pytest.mark.parametrize(("output", "cost"), COSTS)
@pytest.mark.parametrize("activation", CURVES)
def test_outputs_costs_and_gradients(activation, output, cost):
    net = gn.Network([12, 20, 5], activation, output=output)
    seen, weights = gn.trace(net, X, target=Y, cost=cost), twin(net)
    z = scores(weights, CURVES[activation], X)
    loss = COSTS[output, cost](z, torch.tensor(Y))
    loss.backward()
    assert_same(
        {"z": seen["layers.1.z"], "cost": seen["cost"]},
        {"z": z.detach().numpy(), "cost": loss.detach().numpy()},
        2e-6,
    )
    assert_same(
        seen.gradients(*weights), {name: w.grad.numpy() for name, w in weights.items()}, 1e-6
    )


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize(
    ("optimizer", "theirs", "decay"),
    [
        ("sgd", torch.optim.SGD, 0.01),
        ("momentum", lambda p, lr: torch.optim.SGD(p, lr, momentum=0.9), 0),
        ("adam", torch.optim.AdamW, 0.1),
    ],
)
def test_a_hundred_steps(optimizer, theirs, decay, engine):
    net = gn.Network([12, 20, 5], "silu")
    weights = twin(net)
    groups = [{"params": [w], "weight_decay": decay * (w.ndim > 1)} for w in weights.values()]
    rule = theirs(groups, lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(rule, 100)
    for step in range(100):
        rows = np.arange(16) + 16 * (step % 5)
        rule.zero_grad()
        F.cross_entropy(scores(weights, F.silu, X[rows]), torch.tensor(Y[rows])).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 0.7)
        rule.step()
        schedule.step()
    settings = {
        "rate": 0.02,
        "schedule": "cosine",
        "weight_decay": decay,
        "clip": 0.7,
        "shuffle": False,
    }
    gn.train(net, (X, Y), steps=100, batch=16, optimizer=optimizer, engine=engine, **settings)
    assert_same(net.parameters(), {name: w.detach().numpy() for name, w in weights.items()}, 1e-5)


@pytest.mark.parametrize("activation", CURVES)
def test_a_round_trip_keeps_every_bit(activation):
    net = gn.Network([12, 20, 7, 5], activation, output="softmax", dropout=0.1)
    module = gn.to_torch(net)
    back = gn.from_torch(module)
    assert repr(back) == repr(net)
    assert {n: x.tobytes() for n, x in back.parameters().items()} == {
        n: x.tobytes() for n, x in net.parameters().items()
    }
    np.testing.assert_allclose(module(torch.tensor(X).float()).detach().numpy(), net(X), atol=1e-6)


class Handwritten(torch.nn.Module):
    def __init__(self, middle):
        super().__init__()
        self.last, self.first, self.middle = (
            torch.nn.Linear(6, 5, bias=False),
            torch.nn.Linear(12, 6),
            middle,
        )

    def forward(self, x):
        return F.softmax(self.last(self.middle(self.first(x.view(-1, 12)))), dim=1)


def test_a_module_with_its_own_forward_comes_over():
    module = Handwritten(F.relu)
    np.testing.assert_allclose(
        gn.from_torch(module)(X), module(torch.tensor(X).float()).detach().numpy(), atol=1e-6
    )


@pytest.mark.parametrize(
    ("middle", "name"),
    [
        (torch.nn.BatchNorm1d(6), "BatchNorm1d"),
        (torch.nn.LeakyReLU(0.2), "LeakyReLU"),
        (lambda h: h + F.relu(h), "add"),
        (torch.nn.Softmax(0), "Softmax"),
    ],
)
def test_an_unsupported_layer_is_refused_by_name(middle, name):
    with pytest.raises(gn.GlassnetError, match=f"PyTorch's {name} is not supported"):
        gn.from_torch(Handwritten(middle))


def table(tmp_path):
    x = np.random.default_rng(0).normal(50, 9, 200).round(1)
    rows = [
        f"{i}, {a}, {'aA'[i % 2]}, {a + 9 * (i % 2)}, {'None' if a < 50 else 'some'}"
        for i, a in enumerate(x)
    ]
    (tmp_path / "t.csv").write_text("\n".join([", x, group {{1}} \\, y, z", *rows]), "utf-8-sig")
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("mnist", {"epochs": 1, "batch": 500}),
        ("moons", {"preset": "lecture", "epochs": 40, "rate": 1}),
        (None, {"target": "z"}),
        (None, {"target": "y"}),
    ],
)
def test_the_exported_script_runs_and_trains_without_glassnet(data, options, tmp_path):
    source = data or table(tmp_path)
    model = gn.fit(source, **options).model
    script = gn.export(model, tmp_path / "out")[0]
    arguments = [str(script)] + [str(source)] * (data is None)
    hidden = f"import sys, runpy; sys.modules['glassnet'] = None; sys.argv = {arguments!r}; runpy.run_path(sys.argv[0], run_name='__main__')"
    first, *epochs, last = (float(line.split()[-1]) for line in python(hidden).stdout.splitlines())
    ours = gn.evaluate(
        model, data or pd.read_csv(source, skipinitialspace=True, na_filter=False).iloc[::-1]
    )
    assert first == pytest.approx(ours.accuracy or ours.r2, abs=2e-4)
    assert (len(epochs), last > first - 0.03) == (2, True)


def test_a_listed_activation_that_pytorch_lacks_is_refused(monkeypatch):
    def bent(z):
        return z / (1 + abs(z))

    monkeypatch.setitem(ACTIVATIONS, "bent", bent)
    with pytest.raises(gn.GlassnetError, match="no layer for the activation bent"):
        gn.to_torch(gn.Network([2, 3, 2], "bent"))
