"""Law 4: an idle edit changes nothing, and edits compose."""

import numpy as np
import pytest
from helpers import assert_same

import glassnet as gn


def there_and_back(a):
    a *= 2
    a[...] = a / 2
    return a


IDLE = [lambda a: a, lambda a: a * 1, lambda a: a.copy(), lambda a: a.T.T[...], there_and_back]
COSTS = [None, "quadratic", "cross-entropy", gn.cross_entropy, lambda a, y: gn.cross_entropy(a, y)]


def problem(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 6, rng.integers(2, 5)).tolist()
    net = gn.Network(
        sizes, rng.choice(["relu", "tanh", "gelu"]), output="softmax", seed=seed, dtype="float64"
    )
    options = {"target": rng.integers(sizes[-1], size=3), "cost": COSTS[seed % len(COSTS)]}
    x = rng.normal(size=(3, sizes[0]))
    return rng, lambda edit=None: gn.trace(net, x, edit=edit, **options)


def everything(seen):
    found = dict(seen) | {f"d {name}": x for name, x in seen.gradients().items()}
    return {name: np.asarray(x) for name, x in found.items()}


@pytest.mark.parametrize("seed", range(25))
def test_an_idle_edit_changes_no_value_and_no_gradient(seed):
    rng, run = problem(seed)
    expected = everything(run())
    for name in [*run(), "*"]:
        assert_same(
            everything(run({name: IDLE[rng.integers(len(IDLE) - (name in ("cost", "*")))]})),
            expected,
            1e-9,
        )


@pytest.mark.parametrize("seed", range(25))
def test_edits_of_one_value_compose_in_their_order(seed):
    rng, run = problem(seed)
    name = rng.choice([name for name in run() if name[-1] == "z" or "weight" in name])
    scale, shift = rng.normal(size=2)

    def first(a):
        a.T[0] *= scale
        return a

    both = run({name: first, f"{name}*": lambda a: a + shift})
    assert_same(everything(both), everything(run({name: lambda a: first(a) + shift})), 1e-12)
    expected = np.array(run()[name])
    np.testing.assert_allclose(both[name], first(expected) + shift)


@pytest.mark.parametrize("edit", IDLE[:3])
@pytest.mark.parametrize(("activation", "target"), [("sigmoid", [0, 0]), ("softmax", 0)])
def test_an_idle_edit_keeps_a_saturated_cost_exact(activation, target, edit):
    layer = gn.Layer(1, 2, activation, weight=[[-300], [200]])
    plain, edited = (
        gn.trace(layer, [1], target=target, cost="cross-entropy", edit=x)
        for x in (None, {"a": edit})
    )
    assert edited["cost"] == plain["cost"] == (200 if activation == "sigmoid" else 500)
    assert edited.gradient("z").tolist() == plain.gradient("z").tolist()


def test_an_edit_that_only_looks_leaves_the_gradient():
    net, seen = gn.Network([2, 3, 1]), []
    edit = {"layers.0.a": lambda a: (seen.append(np.asarray(a)), a)[1]}
    plain, edited = (gn.trace(net, [1, 2], target=0.5, edit=x) for x in (None, edit))
    assert_same(everything(edited), everything(plain), 0)
    assert seen[0].tolist() == plain["layers.0.a"].tolist()


def test_a_name_whose_value_is_not_handed_on():
    def function(x):
        gn.named("u", u := x * x)
        return 3 * u

    assert gn.trace(function, 2).gradient("u") == 3
    with pytest.raises(gn.GlassnetError, match="would do nothing"):
        gn.trace(function, 2, record="output", edit={"u": 0})


def test_an_edit_of_a_parameter_reaches_every_use_and_ends_with_the_call():
    net = gn.Network([gn.Layer(1, 1, "identity", weight=[[3]])])
    w = net.layers[0].weight
    seen = gn.trace(net, [1], target=[0], cost=lambda a, y: (a + w).sum(), edit={"*.weight": 5})
    assert (seen["cost"], seen.gradient("layers.0.weight"), w.item()) == (10, 2, 3)
