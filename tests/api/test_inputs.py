"""A trained model gives the same answers however its data is handed to it."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import glassnet as gn

QUICK = {"engine": "numpy", "epochs": 8}
rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"a": rng.normal(50, 9, 300), "b": rng.normal(0, 2, 300)})
FRAME["price"] = 1000 + 20 * FRAME.a - 30 * FRAME.b
FRAME["grade"] = np.digitize(FRAME.a, [45, 55]) + 1


@pytest.fixture
def prices():
    data = gn.load_data(FRAME, target="price", ignore="grade")
    return gn.fit(data, **QUICK).model, data


@pytest.fixture(scope="module")
def pixels():
    data = gn.load_data("mnist").train.take(slice(1500))
    return data.stored, data.targets


def test_a_data_sets_own_rows_are_not_scaled_twice(prices):
    model, data = prices
    assert gn.evaluate(model, data.test[:]).r2 == gn.evaluate(model, data).r2 > 0.9
    x, y = data.test[0]
    assert gn.explain(model, x, y).cost == gn.trace(model, x, target=y)["cost"]
    gn.train(model, data.train[:], rate=1e-3, **QUICK)
    assert gn.evaluate(model, data).r2 > 0.9


def test_training_further_keeps_the_models_scaling(prices, tmp_path):
    model, dear = prices[0], FRAME[FRAME.price > 2100]
    before = gn.predict(model, FRAME).labels
    with pytest.raises(gn.GlassnetError, match="scaled differently"):
        gn.trainer(model, gn.load_data(dear, target="price", ignore="grade"))
    dear.to_csv(tmp_path / "dear.csv", index=False)
    gn.save(gn.trainer(model, tmp_path / "dear.csv", rate=1e-9, **QUICK), tmp_path / "run")
    run = gn.resume(tmp_path / "run", tmp_path / "dear.csv", engine="numpy")
    run.run()
    assert gn.predict(run.model, FRAME).labels == pytest.approx(before, rel=1e-5)


def test_a_target_is_a_class_by_its_name():
    model = gn.fit(FRAME, target="grade", **QUICK).model
    assert [gn.explain(model, FRAME, grade).target for grade in (1, "2", 3.0)] == ["1", "2", "3"]
    with pytest.raises(gn.GlassnetError, match="no class called '0'"):
        gn.explain(model, FRAME, 0)


@pytest.mark.parametrize("as_table", [True, False])
def test_pictures_as_arrays_of_any_type(pixels, as_table):
    x, y = pixels
    data = gn.load_data((x, y + 1)) if as_table else gn.load_data("mnist")
    model = gn.fit(data, steps=200, augment=0, engine="numpy").model
    expected = gn.predict(model, x / 255).labels
    accuracy = np.mean(np.array(expected, int) == y + as_table)
    assert accuracy > 0.8
    for form in (x, x.reshape(-1, 28, 28), x.astype(int), x.astype(float)):
        assert gn.predict(model, form).labels == expected
        assert gn.evaluate(model, (form, y + as_table)).accuracy == accuracy
    for frame in (pd.DataFrame(x), pd.DataFrame(x / 255)):
        assert gn.predict(model, frame).labels == expected
        assert gn.evaluate(model, (frame[::-1], y[::-1] + as_table)).accuracy == accuracy
    assert gn.evaluate(model, data.test[:]).accuracy == gn.evaluate(model, data).accuracy


def test_a_folder_with_some_of_the_classes(pixels, tmp_path):
    for number, (x, y) in enumerate(zip(*pixels, strict=True)):
        if y > 6 and number < 150:
            (tmp_path / str(y)).mkdir(exist_ok=True)
            Image.fromarray(x.reshape(28, 28)).save(tmp_path / f"{y}/{number}.png")
    folder, model = gn.load_data(tmp_path), gn.fit("mnist", epochs=1).model
    scores = [gn.evaluate(model, x).accuracy for x in (folder, folder.test, folder.test[:])]
    assert scores == [scores[0]] * 3 and scores[0] > 0.6
    gn.train(model, folder, rate=1e-9, **QUICK)
    assert gn.predict(model, pixels[0][:2]).labels == ["5", "0"]
    with pytest.raises(gn.GlassnetError, match="3 classes, but the model has 10 outputs"):
        gn.train(gn.Network([784, 10]), folder)

    fitted = gn.fit(tmp_path, **QUICK)
    again = gn.evaluate(fitted.model, tmp_path)
    assert (again.examples, again.accuracy) == (len(folder.test), fitted.evaluation.accuracy)


def test_a_network_made_by_hand_knows_its_columns_by_name():
    frame = (FRAME[["a", "b"]] - [50, 0]) / 5
    gn.train(net := gn.Network([2, 8, 3]), (frame, FRAME.grade - 1), **QUICK)
    assert gn.predict(net, frame[["b", "a"]]).labels == gn.predict(net, frame.to_numpy()).labels
    first = gn.predict(net, frame[:1]).predictions[0].probabilities.tolist()
    for row in (frame.iloc[0][::-1], {"B": frame.b[0], "A": frame.a[0]}):
        assert gn.predict(net, row).predictions[0].probabilities.tolist() == first
    assert gn.evaluate(net, (frame[["b", "a"]], FRAME.grade - 1)).accuracy > 0.8


def test_an_untrained_lone_output_is_a_value_unless_it_is_squashed():
    line = gn.Layer(1, 1, "identity", weight=[[2]], bias=[37])
    assert gn.predict(gn.Network([line]), [0, 1]).labels == [37, 39]
    assert gn.explain(gn.Network([line]), [1]).label is None
    assert gn.predict(gn.Neuron([1, 1]), [[3, 1], [-3, 1]]).labels == ["1", "0"]


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_your_own_cost_gets_targets_in_the_outputs_shape(engine):
    nets = [gn.Network([2, 4, 2]) for _ in range(2)]
    for net, cost in zip(
        nets, ["quadratic", lambda a, y: ((a - y) ** 2).sum(-1).mean()], strict=True
    ):
        gn.train(net, gn.load_data("moons"), cost=cost, batch=2, steps=30, engine=engine)
    np.testing.assert_allclose(nets[0].layers[0].weight, nets[1].layers[0].weight, atol=1e-6)
    assert gn.trace(nets[1], [1, 2], target=1)["cost"] == pytest.approx(
        gn.trace(nets[0], [1, 2], target=1)["cost"]
    )


def test_your_own_optimizers_settings_are_resumed(tmp_path):
    class Scaled(gn.Optimizer):
        def __init__(self, by=1.0):
            self.factor = by

        def direction(self, gradient, memory):
            return self.factor * gradient

    moons = gn.load_data("moons")
    gn.save(gn.trainer(gn.Network([2, 2]), moons, optimizer=Scaled(5.0)), tmp_path / "run")
    assert gn.resume(tmp_path / "run", moons).recipe.rule.factor == 5


def test_a_target_given_apart_need_not_have_been_the_last_column():
    frame = FRAME[["price", "a", "b"]]
    model = gn.fit(frame, target="price", **QUICK).model
    x, y = frame[["a", "b"]][:50], frame.price[:50]
    assert (
        gn.evaluate(model, (x.to_numpy(), y.to_numpy())).r2 == gn.evaluate(model, (x, y)).r2 > 0.9
    )
    assert gn.evaluate(model, frame[:2].to_dict("records")).examples == 2
    with pytest.raises(gn.GlassnetError, match="`target` does not apply"):
        gn.evaluate(model, frame, target="a")


def test_rows_remember_their_data_set(prices):
    model, data = prices
    rows, expected = data.test.inputs, gn.predict(model, data.test.inputs).labels
    for form in (list(rows), np.stack(list(rows)), np.concatenate([rows[:9], rows[9:]])):
        assert gn.predict(model, form).labels == expected
    other = gn.load_data(FRAME[:100], target="price", ignore="grade").test
    for call in (gn.evaluate, gn.train, lambda model, part: gn.predict(model, part.inputs)):
        with pytest.raises(gn.GlassnetError, match="scaled differently"):
            call(model, other)


def test_a_copy_of_scaled_rows_is_not_scaled_again(prices):
    model, data = prices
    x, y = map(np.array, data.test[:])
    for call, rows in [(gn.predict, x), (gn.explain, x[0]), (gn.evaluate, (x, y))]:
        with pytest.raises(gn.GlassnetError, match="look scaled already"):
            call(model, rows)
    raw = FRAME[["a", "b"]].to_numpy(np.float32)
    assert gn.evaluate(model, (raw, FRAME.price)).r2 > 0.9
    assert len(gn.predict(model, [0, 0]).labels) == 1


def test_test_rows_are_not_claimed_to_be_unseen_after_training_on_them(prices):
    model = prices[0]
    assert gn.evaluate(model, FRAME).examples == 60
    gn.train(model, FRAME[::-1], **QUICK)
    assert (gn.evaluate(model, FRAME).examples, gn.evaluate(model, FRAME).notes) == (300, [])


def test_a_model_knows_its_header_even_if_that_looks_like_data(tmp_path):
    FRAME[["a", "b", "grade"]].set_axis([2019, 7, 1], axis=1).to_csv(
        tmp_path / "t.csv", index=False
    )
    model = gn.fit(tmp_path / "t.csv", header=True, **QUICK).model
    assert len(gn.predict(model, tmp_path / "t.csv").labels) == len(FRAME)
