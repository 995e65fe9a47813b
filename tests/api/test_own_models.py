"""Modules of your own, and rows of parts, get all that a Network gets."""

import copy
import pickle

import numpy as np
import pytest
from helpers import TEXT, assert_same, python, random_problem, tiny_model

import glassnet as gn
from glassnet.explanations.graph import graph_of

DATA = random_problem([4, 3], 65)


class Own(gn.Module):
    def __init__(self):
        self.first, self.norm = gn.Linear(4, 6, seed=0), gn.BatchNorm(6)
        self.last = gn.Layer(6, 3, "softmax", bias=False, seed=1)
        self._mean, self._count = np.zeros(6), 0
        self.rng, self.seen = np.random.default_rng(0), {"draws": [0.0]}

    def forward(self, x):
        h = gn.named("h", gn.relu(self.norm(self.first(x))))
        if gn.is_training():
            self._mean, self._count = 0.9 * self._mean + 0.1 * h.mean(0), self._count + 1
            self.seen["draws"].append(self.rng.random())
            h = h * (1 + self.seen["draws"][-2] / 10)
        return self.last(
            h - gn.stop_gradient(self._mean) + gn.uniform(6) * gn.is_training() / (1 + self._count)
        )


def parts():
    first, second = gn.Layer(4, 4, "relu", seed=0), gn.Layer(4, 4, bias=False, seed=1)
    second.weight = first.weight.T
    return gn.Network(
        [
            first,
            gn.BatchNorm(4),
            gn.Dropout(0.2),
            second,
            gn.RMSNorm(4),
            gn.Layer(4, 3, "softmax", seed=2),
        ]
    )


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("make", [Own, parts])
def test_running_statistics_are_saved_and_resumed(make, engine, tmp_path):
    whole, half = (gn.trainer(make(), DATA, steps=12, engine=engine) for _ in "ab")
    whole.run()
    half.run(5)
    gn.save(half, tmp_path / "run")
    like = {"like": make()} if make is Own else {}
    resumed = gn.resume(tmp_path / "run", DATA, engine=engine, **like)
    resumed.run()
    gn.save(resumed.model, tmp_path / "model")
    loaded = gn.load(tmp_path / "model", **like)
    assert_same(loaded.named_arrays(), whole.model.named_arrays(), 0)
    assert loaded(DATA[0]).tolist() == whole.model(DATA[0]).tolist() != make()(DATA[0]).tolist()


@pytest.mark.parametrize("make", [Own, parts])
def test_a_traced_step_counts_once(make):
    stepped, run = (gn.trainer(make(), DATA, steps=4, engine="numpy") for _ in "ab")
    run.run()
    for _ in range(4):
        stepped.step()
    assert_same(stepped.model.named_arrays(), run.model.named_arrays(), 1e-5)


@pytest.mark.parametrize(
    "twin_of",
    [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), lambda x: x.astype("float64")],
)
def test_a_copy_keeps_its_ties_and_is_apart_from_the_original(twin_of):
    net = gn.Network([2, 3, 2])
    net.layers[1].weight = net.layers[0].weight.T
    twin = twin_of(net)
    twin.layers[0].weight[0, 1] = 7
    assert twin.layers[1].weight[1, 0] == 7 != net.layers[1].weight[1, 0]
    assert twin.count_parameters() == 11


def test_parts_that_are_given_one_array_share_it():
    class Scale(gn.Module):
        def __init__(self, w):
            self.w = w

    w = np.ones(3)
    assert gn.Network([Scale(w), Scale(w), Scale(np.ones(3))]).count_parameters() == 6


def test_own_modules_are_evaluated_explained_and_diagnosed(tmp_path):
    model, moons = gn.Network([gn.Layer(2, 4, "tanh", seed=0), Own()]), gn.load_data("moons")
    model.layers[1].last = gn.Layer(6, 2, "softmax", seed=1)
    gn.train(model, moons, steps=600, rate=0.03, engine="numpy")
    x, y = moons.test[:]
    assert gn.evaluate(model).accuracy == np.mean(model(x).argmax(1) == y) > 0.9
    decision, seen = gn.explain(model, 0), gn.trace(model, x[:1], target=y[:1])
    names = ["layers.0", "layers.1.first", "layers.1.norm", "layers.1.h", "layers.1.last"]
    assert [layer.name for layer in decision.layers] == names
    assert (
        decision.cost
        == seen["cost"]
        == pytest.approx(-np.log(model(x[:1])[0, y[0]].item()), abs=1e-6)
    )
    np.testing.assert_allclose(decision.layers[3].a_gradient, seen.gradient("layers.1.h")[0])
    model.layers[1].norm.bias[:4] = -100
    diagnosis = gn.diagnose(model)
    assert diagnosis.layers[2].dead == 4
    for result in (decision, diagnosis):
        gn.report(result, tmp_path / "page.html")


def test_a_class_for_each_step_of_a_sequence():
    labels = np.random.default_rng(0).integers(3, size=(300, 7))
    net = gn.Network([gn.Layer(3, 3, "softmax", weight=9 * np.eye(3))])
    data = np.eye(3)[labels], labels
    assert gn.train(net, data, epochs=1, rate=0).validation_accuracy == [1]
    assert gn.evaluate(net, data).matrix.trace() == 2100
    assert gn.predict(net, data[0][0]).labels == [[str(n) for n in labels[0]]]
    assert gn.explain(net, data[0][0]).label == str(labels[0, -1])


@pytest.mark.parametrize(
    ("make", "targets", "message"),
    [
        (lambda: gn.Network([4, 32, 1], "tanh"), DATA[0][:, 0] ** 2, "between -1 and 1"),
        (lambda: gn.Network([4, 1], "relu"), DATA[0][:, 0], "at or above 0"),
        (lambda: gn.Network([4, 8, 4], "relu"), abs(np.tanh(DATA[0])), "add up to 1"),
        (lambda: gn.Network([4, 4, 1], output="softmax"), DATA[1] % 2, "always be 1"),
    ],
)
def test_outputs_that_cannot_reach_their_targets_are_refused(make, targets, message):
    with pytest.raises(gn.GlassnetError, match=message):
        gn.train(make(), (DATA[0], targets))


@pytest.mark.parametrize(
    ("start", "spread"),
    [("lecun", 0.05), ("he", 0.0707), ("xavier", 0.0577), (0.02, 0.02), ("zeros", 0)],
)
def test_starting_weights(start, spread):
    assert gn.Network([400, 200], start=start).layers[0].weight.std() == pytest.approx(spread, 0.02)


def test_networks_and_text_share_checkpoints(tmp_path):
    (text := tmp_path / "text.txt").write_text(TEXT, encoding="utf-8")
    for number, (make, data, more) in enumerate(
        [(parts, DATA, {}), (tiny_model, text, {"context": 8})]
    ):
        whole, stopped, resumed = make(), make(), make()
        options = {"steps": 30, "engine": "numpy", "checkpoint": tmp_path / str(number), **more}
        gn.train(whole, data, **options | {"checkpoint": None})
        gn.train(stopped, data, callback=lambda run: run.stop(), **options)
        with pytest.raises(gn.GlassnetError, match="already exists"):
            gn.train(resumed, data, **options)
        gn.train(resumed, data, resume=True, **options)
        assert_same(resumed.named_arrays(), whole.named_arrays(), 0)


def test_a_graph_shows_each_step_with_its_value_and_gradient(tmp_path):
    def function(x):
        u = gn.named("u", x * x)
        return u * u + 2 * u

    seen = gn.trace(function, 3)
    assert [(x.names, x.step, x.sources, x.value, x.gradient) for x in graph_of(seen).boxes] == [
        (["input"], "", [], 3, 120),
        (["u"], "square", [0, 0], 9, 20),
        ([], "square", [1, 1], 81, 1),
        ([], "• × 2", [1], 18, 1),
        (["output"], "+", [2, 3], 99, 1),
    ]
    assert "<img" in seen._repr_html_()
    larger = gn.trace(gn.Network([2, 3, 2]), [1, 2], target=0)
    boxes = graph_of(larger).boxes
    assert [boxes[i].names for i in boxes[-1].sources] == [["layers.1.a", "output"]]
    gn.report(larger, tmp_path / "graph.svg")


def test_numpy_alone_is_enough():
    script = """
import sys
class OnlyNumpy:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {"numpy", "glassnet", *sys.stdlib_module_names}:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, OnlyNumpy())
import glassnet as gn
net, moons = gn.Network([2, 8, 2], "gelu"), gn.load_data("moons")
gn.train(net, moons, steps=600, engine="numpy")
print(gn.evaluate(net).accuracy > 0.8, gn.explain(net, [0, 1]).label, len(gn.diagnose(net).layers))
print(gn.trace(net, [0, 1], target=0).gradient("input").shape, gn.compile(lambda x: x * 2)(2))
for call in (lambda: gn.save(net, "x"), lambda: gn.show(gn.evaluate(net)), lambda: gn.figures(gn.diagnose(net)),
             lambda: gn.train(net, moons, engine="numba"), lambda: gn.load_data(sys.executable)):
    try:
        call()
    except gn.GlassnetError as error:
        print(error)
"""
    lines = python(script).stdout.splitlines()
    assert lines[:2] == ["True 0 2", "(2,) 4"]
    for line, library in zip(
        lines[2:], ["safetensors", "rich", "matplotlib", "numba", "pandas"], strict=True
    ):
        assert f"needs {library}" in line


@pytest.mark.parametrize(
    ("outputs", "cost"),
    [(1, "sigmoid-cross-entropy"), (2, "softmax-cross-entropy"), (2, "cross-entropy")],
)
def test_a_model_that_gives_scores_is_judged_by_their_probabilities(outputs, cost):
    x = np.random.default_rng(0).normal(size=(400, 3))
    model, y = gn.Linear(3, outputs, seed=0), (x[:, 0] > 0) * 1
    history = gn.train(model, (x, y), epochs=30, cost=cost, engine="numpy")
    lead = np.diff(np.asarray(model(x)), prepend=0)[:, -1]
    assert (
        gn.evaluate(model, (x, y)).accuracy
        == np.mean((lead > 0) == y)
        > 0.95
        < history.validation_accuracy[-1]
    )
    chance = gn.predict(model, x[0]).predictions[0].probabilities[-1]
    assert (
        chance
        == pytest.approx(1 / (1 + np.exp(-lead[0])), 1e-5)
        == gn.explain(model, x[0]).values[-1]
    )


def test_a_softmax_written_by_hand_gets_cross_entropy_too():
    class Mine(gn.Linear):
        def forward(self, x):
            e = 2 * np.exp(super().forward(x))
            return e / e.sum(1)[:, None]

    costs = [
        gn.train(model, DATA, steps=3, engine="numpy").cost
        for model in (Mine(4, 3, seed=0), gn.Network([4, 3]))
    ]
    np.testing.assert_allclose(*costs, rtol=1e-5)


@pytest.mark.parametrize(
    ("mask", "message"),
    [(np.zeros((4, 4, 4)) - np.inf, "true where"), (np.ones((4, 4), bool), "needs the axes")],
)
def test_a_mask_that_could_be_misread_is_refused(mask, message):
    with pytest.raises(gn.GlassnetError, match=message):
        gn.Attention(8, 2)(np.ones((4, 4, 8)), visible=mask)
