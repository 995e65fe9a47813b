import math

import numpy as np
import pytest

import glassnet as gn


def test_cross_entropy_of_a_hopeless_answer_is_not_clipped():
    seen = gn.trace(lambda z: gn.softmax_cross_entropy(z, 0), [0, 900])
    assert (seen["output"], seen.gradient("input").tolist()) == (900, [-1, 1])
    net = gn.Network([gn.Layer(1, 2, "softmax", weight=[[0], [900]])])
    seen = gn.trace(net, [1], target=0)
    assert (seen["cost"], seen.gradient("layers.0.z").tolist()) == (900, [-1, 1])


def test_quadratic_cost_sums_over_outputs_and_averages_over_examples():
    assert gn.quadratic([[1, 2], [3, 4]], [[0.0, 0.0], [0.0, 0.0]]).item() == 15


def test_weights_can_be_set_by_hand():
    layer = gn.Layer(2, 2, "identity")
    layer.weight, layer.bias = [[1, 2], [3, 0]], [10, 20]
    layer.weight[1][1] = 4
    assert layer([1, 1]).tolist() == [13, 27]
    with pytest.raises(gn.GlassnetError, match=r"shape \(2,\), not \(2, 1\)"):
        layer.bias = [[10], [20]]


@pytest.mark.parametrize(
    ("activation", "sizes", "last"),
    [
        ("sigmoid", [2, 3, 2], "sigmoid"),
        ("relu", [2, 3, 2], "softmax"),
        ("relu", [2, 3, 1], "identity"),
        ("relu", [2, 1], "relu"),
        (None, [2, 3], "softmax"),
    ],
)
def test_the_last_activation_suits_an_output(activation, sizes, last):
    assert gn.Network(sizes, activation).layers[-1].activation.__name__ == last


def test_float64_on_request():
    assert gn.Neuron([0.1], 0.2, "identity", dtype="float64")([1]).item() == 0.1 + 0.2
    assert gn.Network([2, 2]).astype("float64")([1, 2]).dtype == np.float64
    assert gn.Network([2, 2])(np.ones(2)).dtype == np.float32


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: gn.Network([3, 2])([1, 2]), "Expected 3 numbers"),
        (lambda: gn.Network([2, 2])([[1, 2], [3, np.nan]]), r"nan at position \[1, 1\]"),
        (lambda: gn.Network([2, 2])([[1, 2], [3]]), "equal length"),
        (lambda: gn.Network([784, 10**9, 10]), "the limit is"),
        (lambda: gn.Network([784, 0, 10]), "whole number"),
        (lambda: gn.Network([784]), "size of each"),
        (lambda: gn.Network([2, 2], "sigmod"), "Did you mean 'sigmoid'"),
        (lambda: gn.trace(gn.Network([2, 3]), [1, 2], target=3), "label 3 is out of range"),
        (lambda: gn.trace(gn.Network([2, 3]), [1, 2], target=[1, 0]), "do not fit"),
        (lambda: gn.Tensor([1, 2]) + gn.Tensor([1, 2, 3]), "do not fit together"),
    ],
)
def test_mistakes_get_a_clear_message(mistake, message):
    with pytest.raises(gn.GlassnetError, match=message):
        mistake()


@pytest.mark.parametrize("curve", [lambda z: max(0, z), lambda z: 1 / (1 + math.exp(-z))])
def test_an_activation_written_for_one_number_is_told_what_to_use(curve):
    with pytest.raises(gn.GlassnetError, match=r"gn\.maximum and gn\.exp"):
        gn.Network([2, 3, 2], curve)([1, 0])
