"""The loop in the user's hands: gn.grad, optimizer.step and gn.compile."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_same, random_problem

import glassnet as gn

X, Y = random_problem([4, 3], 16)


@pytest.fixture
def engine():
    return "numba"


def step(net, optimizer, x, y):
    cost, gradients = gn.value_and_grad(lambda net: gn.cross_entropy(net(x), y))(net)
    optimizer.step(net, gradients)
    return cost


def test_gradients_of_plain_numbers_to_any_order():
    assert gn.grad(lambda x: x**2)(3) == 6
    assert gn.grad(gn.grad(gn.grad(np.sin)))(1.0) == pytest.approx(-math.cos(1), 1e-12)
    assert gn.grad(lambda x: x * gn.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert gn.grad(gn.grad(lambda x: 3 * x))(1.0) == 0
    assert gn.grad(lambda p: p["a"] * p["b"].sum())({"a": 2.0, "b": np.ones(3)})["a"] == 3


@pytest.mark.parametrize("optimizer", [gn.GradientDescent(), gn.Momentum(), gn.AdamW(rate=0.1)])
@pytest.mark.parametrize("start", [0.0, [0, 1], np.zeros(2), {"w": 0.0}])
def test_descent_needs_no_model(optimizer, start):
    def cost(w):
        return ((w["w"] if isinstance(start, dict) else w) - 3) ** 2

    w, optimizer = copy.deepcopy((start, optimizer))
    for _ in range(300):
        w = optimizer.step(w, gn.grad(lambda w: cost(w).sum())(w))
    assert np.max(cost(np.array(w) if isinstance(w, list) else w)) < 1e-6


@pytest.mark.parametrize(
    "optimizer", [gn.GradientDescent(), gn.Momentum(clip=0.5), gn.AdamW(weight_decay=0.1)]
)
def test_by_hand_compiled_and_the_trainer_agree(optimizer, engine):
    nets = [gn.Network([4, 8, 3], "tanh", output="softmax") for _ in range(3)]
    for net, function in zip(nets, [step, gn.compile(step, engine)], strict=False):
        own = copy.deepcopy(optimizer)
        costs = [function(net, own, X, Y) for _ in range(120)]
    history = gn.train(
        nets[2], (X, Y), steps=120, optimizer=optimizer, schedule="constant", engine="numpy"
    )
    np.testing.assert_allclose(costs, history.cost, rtol=2e-3)
    for net in nets[:2]:
        assert_same(net.parameters(), nets[2].parameters(), 1e-3)


def test_a_compiled_step_follows_every_change_to_its_arguments(engine):
    calls = []

    def counted(net, optimizer, x, y, penalty):
        calls.append(1)
        cost, gradients = gn.value_and_grad(
            lambda net: gn.cross_entropy(net(x), y) + penalty * (net.layers[0].weight ** 2).sum()
        )(net)
        optimizer.step(net, gradients)
        return cost

    costs = []
    for function in (counted, gn.compile(counted, engine)):
        net, optimizer = gn.Network([4, 8, 3]), gn.Momentum()
        calls.clear()
        for n in range(30):
            optimizer.rate = 0.1 / (1 + n)
            net.layers[1].weight[0] *= 0.9
            if n == 10:
                net.layers[0].activation = gn.relu
            if n == 20:
                net.layers[0].bias = np.ones(8)
            costs.append(function(net, optimizer, X * n / 9, np.roll(Y, n), n / 100))
    np.testing.assert_allclose(costs[30:], costs[:30], rtol=1e-4)
    assert len(calls) == 3


def test_training_mode_is_the_same_when_compiled(engine):
    def learning(*arguments, seed):
        with gn.training_mode(seed):
            return step(*arguments)

    nets = [
        gn.Network(
            [
                gn.Layer(4, 8, seed=0),
                gn.BatchNorm(8),
                gn.Dropout(0.5),
                gn.Layer(8, 3, "softmax", seed=1),
            ]
        )
        for _ in "ab"
    ]
    for net, wrap in zip(nets, [lambda f: f, lambda f: gn.compile(f, engine)], strict=True):
        optimizer, inner, outer = gn.GradientDescent(), wrap(learning), wrap(step)
        for seed in range(4):
            inner(net, optimizer, X, Y, seed=seed)
        with gn.training_mode(9):
            costs = [outer(net, gn.GradientDescent(rate=0), X, Y) for _ in range(3)]
        assert len(set(costs)) == 3
    assert_same(nets[0].named_arrays(), nets[1].named_arrays(), 1e-4)
    with pytest.raises(gn.GlassnetError, match="training_mode"):
        step(nets[0], optimizer, X, Y)


def test_what_cannot_be_compiled_still_gives_the_right_result(engine):
    kept = []
    functions = [
        lambda x, n: x * 2 if x.sum() > 0 else -x,
        lambda x, n: sum(x * i for i in range(n)) + {1: 2, 2: 5}[n],
        lambda x, n: (kept.append(x * n), x + 1)[1],
    ]
    for function in functions:
        fast = gn.compile(function, engine)
        for x, n in [(np.ones(2), 1), (-np.ones(2), 2), (np.arange(2.0), 1)]:
            assert fast(x, n).tolist() == function(x, n).tolist()
    assert [x.tolist() for x in kept[::2]] == [x.tolist() for x in kept[1::2]]


def test_a_saturated_softmax_trains_exactly(engine):
    for function in (step, gn.compile(step, engine)):
        net = gn.Network([gn.Layer(1, 2, "softmax", weight=[[0], [900]])])
        assert function(net, gn.GradientDescent(rate=1), np.ones((1, 1)), np.array([0])) == 900
        assert net.layers[0].weight.tolist() == [[1], [899]]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("output", "x", "y", "message"),
    [
        ("softmax", X, Y + 1, "label 3 is out of range"),
        ("softmax", X * [1, np.nan, 1, 1], Y, "nan at position"),
        ("identity", X, Y, "softmax_cross_entropy"),
    ],
)
def test_bad_data_is_refused_and_nothing_changes(output, x, y, message, compiled, engine):
    net, function = (
        gn.Network([4, 3], output=output),
        gn.compile(step, engine) if compiled else step,
    )
    before = copy.deepcopy(net.parameters())
    with pytest.raises(gn.GlassnetError, match=message):
        function(net, gn.AdamW(), x, y)
    if engine != "jax":  # a device runs a test of computed numbers beside the step, not before it
        assert_same(net.parameters(), before, 0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: gn.grad(lambda x: x)([1, 2]), "slope of one number"),
        (lambda: gn.grad(lambda x: np.sqrt((x - x) ** 2))(1.0), "infinitely steep"),
        (lambda: gn.grad(math.sin)(1.0), "taken off the tape"),
        (
            lambda: gn.grad(lambda _: gn.Network([2, 1])([1, 1]))(gn.Network([2, 1])),
            "does not depend",
        ),
        (lambda: gn.AdamW().step(np.ones(2), np.ones(3)), "its gradient has"),
        (lambda: gn.AdamW().step({"w": 1.0}, gn.Network([2, 1])), "Give the model first"),
        (lambda: [step(gn.Network([4, 3]), o, X, Y) for o in [gn.AdamW()] * 2], "another model"),
        (lambda: gn.AdamW(rate=-1), "rate must be"),
        (lambda: gn.binary_cross_entropy([2.0], [1]), "sigmoid_cross_entropy"),
    ],
)
def test_mistakes_get_a_clear_message(mistake, message):
    with pytest.raises(gn.GlassnetError, match=message):
        mistake()


def one_weight():
    return gn.Linear(1, 1, bias=False, start=np.ones)


def descend(net, optimizer):
    optimizer.step(net, gn.grad(lambda net: net([1.0]).sum())(net))


def halving(net, optimizer, state):
    descend(net, optimizer)
    optimizer.rate *= 0.5


def with_a_twin(net, optimizer, state):
    descend(twin := copy.deepcopy(net), gn.Momentum())
    descend(net, optimizer)
    return twin([1.0])


def in_a_dictionary(net, optimizer, state):
    state["w"] = state["w"] - gn.grad(lambda w: (w * w).sum())(state["w"]) / 10
    state["log"].append(1)


class Welford(gn.Module):
    def __init__(self):
        self.mean = gn.Statistic([0.0])

    def forward(self, x):
        old = self.mean
        self.mean = self.mean + x
        return self.mean - old


@pytest.mark.parametrize(
    "function",
    [
        halving,
        with_a_twin,
        in_a_dictionary,
        lambda net, optimizer, state: descend(net, gn.Momentum()),
        lambda net, optimizer, state: net([state["rng"].random()]),
        lambda net, optimizer, state: state["big-endian"] * 2,
        lambda net, optimizer, state: state["part"]([3.0]) + state["part"].mean,
    ],
)
def test_compiling_never_changes_what_a_function_does(function):
    outcomes = []
    for call in (function, gn.compile(function)):
        net, optimizer = one_weight(), gn.GradientDescent()
        state = {"w": np.ones(1), "log": [], "rng": np.random.default_rng(0), "part": Welford()}
        state |= (
            {"big-endian": np.ones(2, ">f8")} if "big-endian" in function.__code__.co_consts else {}
        )
        results = [np.sum(np.asarray(call(net, optimizer, state), float)) for _ in range(3)]
        outcomes.append(
            [*results, net.weight.item(), optimizer.rate, *state["w"], len(state["log"])]
        )
    np.testing.assert_allclose(*outcomes, rtol=1e-6)
    assert Welford()([3.0]).item() == 3


def test_a_parameter_of_two_models_takes_one_step():
    a, b = one_weight(), one_weight()
    b.weight = a.weight
    gn.GradientDescent(rate=0.25).step(
        [a, b], gn.grad(lambda both: both[0]([1]) + both[1]([1]))([a, b])
    )
    assert a.weight.item() == 0.5
    assert gn.grad(lambda net: net([1]) + copy.deepcopy(net)([1]))(a)["weight"].item() == 2


def test_a_callback_can_change_the_rate():
    net, options = gn.Network([4, 3]), {"optimizer": "sgd", "engine": "numpy"}
    gn.train(
        net, (X, Y), epochs=5, callback=lambda run: setattr(run.optimizer, "rate", 0), **options
    )
    gn.train(once := gn.Network([4, 3]), (X, Y), epochs=1, **options)
    assert_same(net.parameters(), once.parameters(), 0)


def test_the_gradient_for_a_view_of_a_parameter_counts_every_use():
    layer = gn.Layer(2, 2, "identity")
    assert gn.grad(lambda row: layer([3, 4]).sum() + row[0])(layer.weight.T[1]).tolist() == [5, 4]


def test_compiled_arguments_of_unusual_kinds():
    @dataclass(slots=True)
    class Options:
        scale: float
        extra: set

    fast, options = gn.compile(lambda x, o: x * o.scale + len(o.extra)), Options(2, set())
    for scale in (2, 5):
        options.scale = scale
        options.extra.add(scale)
        assert fast(np.ones(1), options) == scale + len(options.extra)

    @gn.compile
    def changing(a, b):
        a += 1
        return a * b

    assert [changing(np.ones(1), np.ones(1)), changing(x := np.ones(1), x)] == [2, 4]


def test_a_first_call_that_has_to_start_again_takes_one_step():
    def function(net, optimizer, count):
        descend(net, optimizer)
        return int(count) + count.bit_length()

    net, optimizer = one_weight(), gn.AdamW(rate=0.1)
    assert gn.compile(function)(net, optimizer, 2) == 4
    assert (optimizer.memory.steps, net.weight.item()) == (1, pytest.approx(0.9))


def test_the_mode_must_be_said_wherever_the_model_is():
    models = {"net": gn.Network([4, 4, 3], dropout=0.5)}
    gradients = gn.grad(lambda m: m["net"](X).max() + gn.grad(lambda z: z * z)(1.0))(models)
    with pytest.raises(gn.GlassnetError, match="training_mode"):
        gn.AdamW().step(models, gradients)
