"""Law 2: a gradient is right or refused. It equals finite differences of the reported cost."""

import math
from collections import OrderedDict, defaultdict, deque, namedtuple
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import random_problem

import glassnet as gn


def added_up(x):
    total = np.zeros(x.shape)
    total += x
    return total * total


def stored(x):
    out = np.zeros(x.shape)
    out[0] = x[1] * x[2]
    return out + x


# Each turns four numbers into four numbers, as it would in NumPy.
RIGHT = [
    lambda x: x + np.split(x, 2)[0].sum(),
    lambda x: x + gn.Tensor([x[0], x[1]]).sum() if isinstance(x, gn.Tensor) else x + x[:2].sum(),
    lambda x: np.where(x > 0, np.sqrt(x), 0) + x,
    lambda x: x * np.log(x - x.min())[x.argmax()],
    lambda x: x * [x[3], 1, 2, x[0]],
    lambda x: np.tanh(np.outer(x, x)).dot(x),
    lambda x: (x - x.mean()) / np.std(x) + 0.3,
    lambda x: np.cumsum(np.sort(x)) / np.linalg.norm(x),
    lambda x: x * 2 if x.sum() > 0 else -x,
    lambda x: x + np.floor(x),
    added_up,
]
DOUBTFUL = [
    lambda x: x + np.mean([x[0], x[1]]),
    lambda x: x * float(x[0]),
    lambda x: x + math.sin(x[1]),
    lambda x: x * np.asarray(x),
    lambda x: x + np.array(x.tolist()),
    lambda x: x + np.arctan(x),
    lambda x: x + np.meshgrid(x, x)[0][0],
    lambda x: x + np.modf(x)[0],
    lambda x: x + np.fft.fft(x).real,
    lambda x: x * np.median(x),
    stored,
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(150))
def test_a_generated_function(seed):
    rng = np.random.default_rng(seed)
    pool = RIGHT if seed % 2 else RIGHT + DOUBTFUL
    steps = [pool[i] for i in rng.integers(len(pool), size=rng.integers(1, 4))]
    x, mix = rng.normal(size=(2, 4))

    def function(x):
        for step in steps:
            x = step(x)
        return (x * mix).sum()

    try:
        seen = gn.trace(function, gn.Tensor(x, np.float64))
        found = seen.gradient("input")
    except gn.GlassnetError:
        assert any(step in DOUBTFUL or step is added_up for step in steps)
        return
    expected = [(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    assert seen["output"] == pytest.approx(function(x), 1e-5)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "x", "slopes"),
    [
        (lambda x: x.sum() + np.split(x, 2)[0].sum(), [1, 2, 3, 4], [2, 2, 1, 1]),
        (lambda x: x[0] + gn.Tensor([x[0], x[1]]).sum(), [1, 2], [2, 1]),
        (lambda x: gn.where(x > 0, gn.sqrt(x), 0).sum(), [0, 4], [0, 0.25]),
        (lambda x: gn.where(x > 0, x * gn.log(x), 0).sum(), [0, 1], [0, 1]),
        (lambda x: gn.log(x)[1], [0, 4], [0, 0.25]),
        (lambda x: abs(x).sum() + np.linalg.norm(x), [0, 0], [0, 0]),
        (lambda x: (x * float(gn.stop_gradient(x)[0])).sum(), [3, 4], [3, 3]),
    ],
)
def test_known_slopes(function, x, slopes):
    assert gn.trace(function, x).gradient("input").tolist() == slopes


def test_looking_at_numbers_is_not_refused(capsys):
    def function(x):
        print(x, f"{x[0]:.1f}", x.argmax())
        cost = (0.5 * x * x).sum()
        print(float(cost))
        return cost

    assert gn.trace(function, [1, 2]).gradient("input").tolist() == [1, 2]
    assert "2.5" in capsys.readouterr().out


Pair = namedtuple("Pair", "first second")


class Box:
    def __init__(self, *layers):
        self.layers = layers


HOLDERS = [
    (lambda a, b: OrderedDict(a=a, b=b), lambda x: x.values()),
    (lambda a, b: defaultdict(list, a=[a, b]), lambda x: x["a"]),
    (lambda a, b: deque([a, b]), list),
    (Pair, list),
    (lambda a, b: SimpleNamespace(a=a, b=b), lambda x: (x.a, x.b)),
    (Box, lambda x: x.layers),
]


@pytest.mark.parametrize(("hold", "take"), HOLDERS)
def test_layers_in_any_container_are_counted_trained_and_saved(hold, take, tmp_path):
    class Model(gn.Module):
        def __init__(self):
            self.held = hold(gn.Layer(4, 5, seed=0), gn.Layer(5, 3, seed=1))

        def forward(self, x):
            first, second = take(self.held)
            return second(first(x))

    model, plain = Model(), gn.Network([gn.Layer(4, 5, seed=0), gn.Layer(5, 3, seed=1)])
    for each in (model, plain):
        gn.train(each, random_problem([4, 3]), steps=5, engine="numpy")
    gn.save(model, tmp_path / "model")
    assert model.count_parameters() == 43
    assert (
        gn.load(tmp_path / "model", like=Model())([1, 2, 3, 4]).tolist()
        == plain([1, 2, 3, 4]).tolist()
    )


def tied(net):
    net.layers[2].weight = net.layers[1].weight
    return lambda: 0


def tied_by_a_view(net):
    net.layers[2].weight = net.layers[1].weight.T[::-1]
    return lambda: 0


def spread_of_all(weights):
    return np.concatenate([w.ravel() for w in weights]).var()


WAYS_TO_A_PARAMETER = [
    lambda net: lambda: (net.layers[0].weight ** 2).sum(),
    lambda net: lambda w=net.layers[1].weight: np.sum(np.abs(w)),
    lambda net: lambda row=net.layers[0].weight[1]: row @ row,
    lambda net: lambda w=net.layers[1].weight: w.T.dot(w).std(),
    lambda net: lambda: sum(np.linalg.norm(w + 1) for w in net.parameters().values()),
    lambda net: partial(spread_of_all, list(net.parameters().values())),
    tied,
    tied_by_a_view,
]


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("reach", WAYS_TO_A_PARAMETER)
def test_a_step_follows_the_slope_of_the_cost_that_it_reports(reach, engine):
    net, data = gn.Network([3, 4, 4, 4], "tanh", dtype="float64"), random_problem([3, 4], 8)
    penalty = reach(net)

    def step(rate):
        def cost(a, y):
            return gn.quadratic(a, y) + 2 * penalty()

        return gn.train(
            net, data, cost=cost, steps=1, optimizer="sgd", rate=rate, engine=engine
        ).cost[0]

    rng, weights = np.random.default_rng(0), net.parameters()
    before = {name: np.array(w) for name, w in weights.items()}
    directions = {name: rng.normal(size=w.shape) for name, w in weights.items()}
    costs = []
    for h in (1e-6, -1e-6, 0):
        net.set_parameters({name: before[name] + h * directions[name] for name in before})
        costs.append(step(rate=0 if h else 1))
    moved = sum(((before[n] - w) * directions[n]).sum() for n, w in net.parameters().items())
    assert moved == pytest.approx((costs[0] - costs[1]) / 2e-6, 1e-5)
    assert np.shares_memory(net.layers[2].weight, net.layers[1].weight) == (
        reach in (tied, tied_by_a_view)
    )
