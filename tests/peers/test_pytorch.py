import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, random_problem

import glassnet as gn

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
