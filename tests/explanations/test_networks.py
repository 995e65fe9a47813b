import numpy as np
import pytest
from helpers import command_json, random_problem

import glassnet as gn
from glassnet.explanations.experiment import Experiment


def test_layers_without_an_activation_are_one_matrix_and_fail_on_xor():
    net, xor = gn.Network([2, 8, 8, 1], "identity"), gn.load_data("xor")
    gn.train(net, xor)
    np.testing.assert_allclose(gn.collapse(net)(xor.train.inputs), net(xor.train.inputs), atol=1e-5)
    np.testing.assert_allclose(net(xor.train.inputs), 0.5, atol=0.01)
    assert "single matrix" in gn.diagnose(net).findings[0]
    with pytest.raises(gn.GlassnetError, match="activation tanh"):
        gn.collapse(gn.Network([2, 2, 2], "tanh"))


@pytest.mark.parametrize(("activation", "vanishes"), [("sigmoid", True), ("relu", False)])
def test_gradients_vanish_in_a_deep_sigmoid_network(activation, vanishes):
    result = gn.diagnose(gn.Network([4, *[32] * 7, 3], activation), random_problem([4, 3]))
    assert any("vanishes" in finding for finding in result.findings) == vanishes


def test_dead_and_saturated_neurons_are_counted():
    net = gn.Network([4, 8, 8, 3], ["relu", "tanh", "softmax"])
    net.layers[0].bias[:3] = net.layers[1].bias[:6] = -99
    layers = gn.diagnose(net, random_problem([4, 3])).layers
    assert (layers[0].dead, layers[1].saturated) == (3, pytest.approx(0.75, abs=0.01))


def test_learning_noise_by_heart_is_called_overfitting():
    assert "overfits" in gn.fit(random_problem([30, 2], 300)).diagnosis.findings[0]


def test_compare_tells_a_real_difference_from_noise():
    found = command_json(
        "compare",
        "spirals",
        "--seeds",
        4,
        "--variant",
        "activation=identity",
        "--variant",
        "rate=0.0301",
    )
    assert [variant["score_verdict"] for variant in found["variants"]] == ["", "worse", "noise"]
    assert len(found["variants"][0]["scores"]) == 4


def test_the_pair_and_the_hard_cases_do_not_come_from_the_test_set():
    data = gn.load_data("mnist")
    data = gn.Dataset(data.train.take(slice(3000)), data.test.take(slice(500)), data.about)
    scrambled = gn.Dataset(
        data.train, gn.Examples(data.test.stored, data.test.targets[::-1], 255), data.about
    )
    first, second = (
        gn.compare(x, ["more hard cases"], seeds=2, epochs=3) for x in (data, scrambled)
    )
    assert (first.pair, first.variants[1].change) == (second.pair, second.variants[1].change)
    experiment = Experiment(data, None, {}, 2, None)
    extra = experiment.remedies([4, 9])["more hard cases"][1][len(experiment.some) :]
    assert set(data.train.targets[extra]) == {4, 9}
    assert "<table" in first._repr_html_()


def test_compare_works_on_values_too():
    x = np.random.default_rng(0).normal(size=(200, 2))
    table = {"a": x[:, 0], "height": 3 * x[:, 1], "b": x[:, 1]}
    result = gn.compare(table, ["lower rate"], target="height", seeds=2, epochs=20)
    assert (result.score_name, result.pair) == ("R²", None)
    assert min(result.variants[0].scores) > 0.9
