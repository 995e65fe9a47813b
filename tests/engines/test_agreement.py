"""Every compiled engine must give the NumPy engine's results."""

import copy
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from helpers import OPERATIONS, assert_same, operation, random_problem, run_on

import glassnet as gn
from glassnet import engines
from glassnet.core.layout import scatter
from glassnet.nn.activations import ACTIVATIONS
from glassnet.training.optimizers import AdamW


@pytest.fixture
def engine():
    return "numba"


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_and_their_gradients(name, engine):
    case = operation(name, np.float32)
    assert_same(run_on(engine, *case), run_on("numpy", *case))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-7), (np.float64, 2e-15)])
def test_curves_are_accurate_over_their_whole_range(dtype, tolerance):
    edges = [0, -0.0, np.inf, -np.inf, np.nan, 1e-20, -1e-20, 1e30, -1e30, 800, -800]
    x = np.array([*edges, *np.linspace(-85, 85, 2001), *np.geomspace(1e-9, 9, 500)], dtype)
    curves = {"exp": gn.exp, "log": gn.log, "tanh": gn.tanh, "sigmoid": gn.sigmoid, "erf": gn.erf}
    found, expected = (
        engines.program(lambda given: {name: f(given["x"]) for name, f in curves.items()}, engine)(
            {"x": values}
        )
        for engine, values in [("numba", x), ("numpy", x.astype(np.float64))]
    )
    for name in curves:
        allowed = tolerance * (4 if name == "erf" else 1)
        np.testing.assert_allclose(found[name], expected[name], allowed, err_msg=name)


@pytest.mark.parametrize("shape", [(20_000_001,), (3, 300_000), (2, 4096 * 65)])
def test_a_very_long_sum_does_not_drift(shape):
    x = np.full(shape, 0.1, np.float32)
    x[..., -1] = 7
    found = engines.program(lambda given: {"sum": given["x"].sum(-1)})({"x": x})["sum"]
    np.testing.assert_allclose(found, x.sum(-1, np.float64), rtol=1e-5)


@pytest.mark.parametrize("index", [np.s_[:, [0]], np.s_[[1], [2]], np.s_[[[0], [2], [1]], [3]]])
def test_picked_numbers_that_are_then_broadcast(index, engine):
    x, w = np.arange(1, 13, dtype=np.float32).reshape(3, 4), np.ones(21, np.float32)
    program = engines.program(lambda given: {"y": given["x"][index] * given["w"]}, engine)
    assert_same(program({"x": x, "w": w}), {"y": x[index] * w})


def test_picking_nothing(engine):
    program = engines.program(lambda given: {"y": given["x"][[]], "z": given["x"][0][[]]}, engine)
    found = program({"x": np.ones((3, 4), np.float32)})
    assert (found["y"].shape, found["z"].shape) == ((0, 4), (0,))


@pytest.mark.parametrize("stored", [np.float32, ml_dtypes.bfloat16, np.float16, np.int8])
def test_products_of_any_size_layout_and_weight_type(stored, engine):
    rng = np.random.default_rng(0)
    sizes = [1, 2, 3, 5, 16, 17, 33, 70, 130, 400, 700]
    program = engines.program(lambda given: {"c": given["a"] @ given["b"]}, engine)
    for _ in range(60 if stored is np.float32 and engine == "numba" else 12):
        m, k, n = rng.choice(sizes, 3)
        a = np.asarray(rng.normal(size=(m, k)), np.float32, order=rng.choice(["C", "F"]))
        b = np.asarray(rng.normal(size=(k, n)) * 4, order=rng.choice(["C", "F"])).astype(stored)
        assert_same(program({"a": a, "b": b}), {"c": a @ b.astype(np.float64)})


@pytest.mark.parametrize("seed", range(10))
def test_training_randomly_composed_networks(seed, engine):
    rng = np.random.default_rng(seed)
    sizes = [*rng.integers(1, 70, rng.integers(1, 4)), rng.integers(2, 12)]
    curves = rng.choice(sorted(ACTIVATIONS.keys() - {"step"}), len(sizes) - 1).tolist()
    # Adam divides a gradient by its own size. With the usual epsilon, one that cancels to 1e-8
    # turns float32 rounding into a visible step, in the NumPy engine too.
    optimizers = ["sgd", "momentum", AdamW(epsilon=1e-5)]
    settings = {
        "optimizer": optimizers[rng.choice(3)],
        "cost": rng.choice(["quadratic", "cross-entropy"]),
        "batch": rng.choice([1, 7, 40]),
        "clip": rng.choice([None, 0.5]),
        "weight_decay": rng.choice([0, 0.1]),
    }
    net = gn.Network(sizes, curves, dropout=rng.choice([0, 0.3]), seed=seed)
    assert_trains_alike(net, random_problem(sizes), engine, steps=12, rate=0.01, **settings)


def assert_trains_alike(net, data, engine, before=lambda: None, **settings):
    twins = copy.deepcopy(net), copy.deepcopy(net)
    for twin, choice in zip(twins, [engine, "numpy"], strict=True):
        before()
        gn.train(twin, data, engine=choice, **settings)
    assert_same(twins[0].parameters(), twins[1].parameters(), 1e-4)
    assert not np.array_equal(twins[0].layers[0].weight, net.layers[0].weight)


class Gate(gn.Module):
    def __init__(self, size):
        self.openness = np.linspace(-1, 1, size)

    def forward(self, x):
        return x * gn.sigmoid(self.openness) - x.mean(-1, keepdims=True)


def test_your_own_layer_and_activation_compile(engine):
    net = gn.Network(
        [
            gn.Layer(4, 6, lambda z: z / (1 + abs(z)), seed=0),
            Gate(6),
            gn.Layer(6, 3, "softmax", seed=1),
        ]
    )
    data = random_problem([4, 3])
    assert_trains_alike(net, data, engine, steps=6)
    source = gn.trainer(net, data, engine=engine).source()
    assert "Nothing was generated" not in source
    assert "(NumPy)" not in source


def test_an_activation_that_branches_on_a_value(engine):
    net = gn.Network([4, 6, 3], [lambda z: z * 2 if z.sum() > 0 else gn.tanh(z), "softmax"])
    assert_trains_alike(net, random_problem([4, 3]), engine, steps=20, batch=4)


def test_an_activation_that_reads_an_array_which_changes(engine):
    gains = np.ones(6)
    net = gn.Network([4, 6, 3], [lambda z: gn.tanh(z * gains) * gains[0], "softmax"])
    options = {"before": lambda: gains.fill(1), "callback": lambda _: gains.__imul__(1.5)}
    assert_trains_alike(net, random_problem([4, 3]), engine, epochs=4, **options)


def test_an_activation_that_draws_its_own_random_numbers_is_not_frozen(engine):
    rng = np.random.default_rng(0)

    def step(given):
        return {"x": given["x"] + (rng.random() < 0.99)}  # two captures would nearly always agree

    engines.program(step, engine, afresh=True)({"x": (x := np.zeros(1, np.float32))}, repeat=1000)
    assert 970 < x[0] < 1000


def test_an_activation_that_catches_every_exception(engine):
    def careful(z):
        try:
            return z / float(abs(gn.stop_gradient(z)).max())
        except Exception:
            return z

    assert_trains_alike(
        gn.Network([4, 6, 3], [careful, "softmax"]), random_problem([4, 3]), engine, steps=5
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_row_maxima_with_negative_infinite_and_missing_values(dtype):
    x = np.random.default_rng(0).integers(-99, -1, (4, 21)).astype(dtype)
    if dtype is not np.int32:
        x[0], x[1, 20], x[2, 3] = -np.inf, np.inf, -np.nan
    np.testing.assert_array_equal(
        engines.program(lambda given: {"y": given["x"].max(-1)})({"x": x})["y"], x.max(-1)
    )


def test_results_may_swap_or_reread_their_arguments(engine):
    def step(given):
        a, b, c = given.values()
        return {"a": b, "b": a + 1, "c": c.T * 2 + c[0], "old": a[1:]}

    outcomes = []
    for choice in (engine, "numpy"):
        state = {
            name: np.arange(9, dtype=np.float32).reshape(3, 3) * k for k, name in enumerate("abc")
        }
        outcomes.append(engines.program(step, choice)(state, repeat=3) | state)
    assert_same(*outcomes)


def test_attention_over_a_cache_is_planned_once_for_every_length():
    captures = []

    def step(given):
        captures.append(1)
        length = given["slots"].shape[0]
        keys = scatter(given["keys"], given["position"], given["key"], axis=1, add=False)
        pattern = gn.softmax(given["query"] @ keys[:, :length].mT)
        return {"keys": keys, "pattern": pattern, "mix": pattern @ keys[:, :length]}

    rng = np.random.default_rng(0)
    program, cache = engines.program(step), rng.normal(size=(2, 64, 8)).astype(np.float32)
    for length in (3, 41):
        query, key = rng.normal(size=(2, 2, 1, 8)).astype(np.float32)
        slots, position = (
            engines.Prefix(np.arange(64, dtype=np.int32), length),
            np.array([length - 1], np.int32),
        )
        found = program(
            {"keys": cache, "slots": slots, "position": position, "key": key, "query": query}
        )
        np.testing.assert_array_equal(cache[:, length - 1 : length], key)
        pattern = np.exp(query @ cache[:, :length].mT)
        pattern /= pattern.sum(-1, keepdims=True)
        assert_same(found, {"pattern": pattern, "mix": pattern @ cache[:, :length]})
    assert len(captures) == 1


def test_an_id_out_of_range_is_an_error_and_not_a_crash():
    program = engines.program(lambda given: {"row": given["table"][given["id"]]})
    with pytest.raises(IndexError):
        program({"table": np.ones((3, 2), np.float32), "id": np.array([10**9], np.int32)})


def test_several_threads_can_train_at_once():
    def weights(_):
        net = gn.Network([300, 200, 5])
        gn.train(net, random_problem([300, 5], 128), steps=30, batch=64)
        return net.layers[0].weight.tobytes()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(weights, range(6)))) == 1
