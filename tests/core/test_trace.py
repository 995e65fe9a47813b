from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glassnet as gn


@pytest.fixture
def net():
    return gn.Network([3, 4, 2], "sigmoid")


def test_exercise_a():
    seen = gn.trace(gn.Neuron([0.5, -0.4], bias=0.1), [1, 0], target=1)
    found = [seen["z"], seen["a"], seen["cost"], seen.gradient("bias"), seen.gradient("weight")[0]]
    assert found == pytest.approx([0.6, 0.645656, 0.125559, -0.162137, -0.162137], abs=1e-6)
    assert seen.gradient("weight")[1] == 0


def test_two_layers_match_the_formula_for_one_input_and_for_a_batch(net):
    x = np.random.default_rng(0).normal(size=(5, 3))
    first, second = net.layers
    hidden = 1 / (1 + np.exp(-(x @ first.weight.T + first.bias)))
    expected = 1 / (1 + np.exp(-(hidden @ second.weight.T + second.bias)))
    np.testing.assert_allclose(net(x), expected, rtol=1e-5)
    np.testing.assert_allclose(net(x[2].tolist()), expected[2], rtol=1e-5)
    assert gn.trace(net, x).axes("layers.0.a") == ("example", "neuron")


def test_only_what_is_asked_for_is_kept(net):
    seen = gn.trace(net, [1, 2, 3], record="layers.*.z")
    assert list(seen) == ["layers.0.z", "layers.1.z"]
    with pytest.raises(gn.GlassnetError, match="not recorded"):
        seen["layers.0.a"]
    with pytest.raises(gn.GlassnetError, match="gradients=True"):
        seen.gradient("layers.0.z")


@pytest.mark.parametrize("option", [{"record": ["layer.0.z"]}, {"edit": {"layer.0.z": 0}}])
def test_an_unknown_name_suggests_near_ones(net, option):
    with pytest.raises(gn.GlassnetError, match=r"Did you mean 'layers\.0\.z'"):
        gn.trace(net, [1, 2, 3], **option)


def test_edits_flow_on_and_belong_to_one_call(net):
    def silence(a):
        a[1] = 0
        return a

    before = net([1, 2, 3]).tolist()
    seen = gn.trace(net, [1, 2, 3], target=0, edit={"layers.0.a": silence})
    assert seen["layers.0.a"][1] == 0
    assert (seen.gradient("layers.0.z") == 0).tolist() == [False, True, False, False]
    assert seen["output"].tolist() != before
    assert net([1, 2, 3]).tolist() == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda a: None, "returned nothing"),
        (np.ones(3), r"shape \(3,\)"),
    ],
)
def test_a_mistaken_edit_is_refused(net, edit, message):
    with pytest.raises(gn.GlassnetError, match=message):
        gn.trace(net, [1, 2, 3], edit={"layers.0.a": edit})


def test_a_trace_does_not_change_when_the_model_or_the_input_does(net):
    x = np.array([1, 2, 3], np.float32)
    seen, reference = gn.trace(net, x, target=1), gn.trace(net, x, target=1).gradients()
    x[:] = net.layers[1].weight[:] = 0
    for name, gradient in reference.items():
        np.testing.assert_array_equal(seen.gradient(name), gradient)


def test_threads_do_not_see_each_others_edits(net):
    def run(value):
        return gn.trace(net, [1, 2, 3], edit={"layers.0.z": value})["layers.0.z"][0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(100))) == list(range(100))


def test_a_shared_layer_has_one_set_of_parameters_and_two_sets_of_values():
    layer = gn.Layer(1, 1, "identity", weight=[[3]])
    seen = gn.trace(gn.Network([layer, layer]), [2])
    assert (seen["layers.0.z"], seen["layers.0.z:2"]) == (6, 18)
    assert seen.gradient("layers.0.weight") == 12
