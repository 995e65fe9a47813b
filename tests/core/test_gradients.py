import numpy as np
import pytest
from helpers import OPERATIONS, check_gradients, operation, run_on

import glassnet as gn
from glassnet.core.tape import taping
from glassnet.nn.activations import ACTIVATIONS


@pytest.mark.parametrize("name", OPERATIONS)
def test_gradients_match_finite_differences(name):
    check_gradients(*operation(name, np.float64))


@pytest.mark.parametrize("cost", ["quadratic", "cross-entropy"])
@pytest.mark.parametrize("activation", sorted(ACTIVATIONS.keys() - {"step"}))
def test_every_layer_matches_finite_differences(activation, cost):
    net = gn.Network([3, 5, 4], [activation] * 2, dtype="float64")
    x, y = np.random.default_rng(0).normal(size=(6, 3)), [0, 1, 2, 3, 0, 1]
    seen = gn.trace(net, x, target=y, cost=cost)
    for name in [
        "input",
        "layers.0.z",
        "layers.0.a",
        "layers.1.z",
        "layers.1.a",
        *net.parameters(),
    ]:
        direction = np.random.default_rng(1).normal(size=seen[name].shape)
        ahead, behind = (
            gn.trace(net, x, target=y, cost=cost, edit={name: seen[name] + h * direction})["cost"]
            for h in (1e-6, -1e-6)
        )
        slope = (seen.gradient(name) * direction).sum()
        assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-5, abs=1e-7), name


def test_a_value_used_twice_gives_the_same_gradient_each_time_it_is_asked():
    def function(x):
        u = gn.named("u", x * x)
        return u * u + u

    seen = gn.trace(function, 3)
    assert [seen.gradient("input"), seen.gradient("input"), seen.gradient("u")] == [114, 114, 19]


def test_a_long_chain_meets_no_recursion_limit():
    def function(x):
        for _ in range(5000):
            x = x + 1
        return x

    assert gn.trace(function, 0).gradient("input") == 1


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_a_row_picked_twice_gets_both_gradients(engine):
    found = run_on(engine, lambda table: table[[1, 1, 0]].sum(), np.ones((3, 2), np.float32))
    np.testing.assert_allclose(found["d x0"] / found["d x0"][0, 0], [[1, 1], [2, 2], [0, 0]])


def test_stop_gradient_and_casts():
    seen = gn.trace(lambda x: gn.stop_gradient(x) * x.astype("float64") + x.astype("int32"), 3.5)
    assert seen["output"] == 15.25
    assert seen.gradient("input") == 3.5


def test_a_numpy_function_with_no_known_derivative_refuses_rather_than_giving_zero():
    seen = gn.trace(lambda x: x * np.arctan(x), 1.0)
    assert seen["output"] == pytest.approx(np.pi / 4)
    with pytest.raises(gn.GlassnetError, match="derivative of NumPy's arctan"):
        seen.gradient("input")


def test_a_float32_model_has_no_float64_on_its_tape():
    table = np.linspace(1, 2, 5)
    net = gn.Network(
        [3, 5, 5, 4], ["gelu", lambda z: table * z / np.sqrt(64) + gn.exp(table), "softmax"]
    )
    run = gn.trainer(net, (np.ones((8, 3)), np.arange(8) % 4), clip=1, weight_decay=0.1)
    with taping() as tape:
        run.lesson.learn(gn.Tensor.of(run.feed.rows(0, 1)[0]), gn.Tensor(0, np.int32))
    assert len(tape.nodes) > 100
    types = {x.dtype for node in tape.nodes for x in (node, *node.inputs)}
    assert {dtype.name for dtype in types if dtype.kind == "f"} == {"float32"}
