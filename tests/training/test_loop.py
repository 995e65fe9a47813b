import numpy as np
import pytest
from helpers import python, random_problem

import glassnet as gn

DATA = random_problem([4, 3], 300)


def weights(net):
    return {name: array.tolist() for name, array in net.parameters().items()}


def trained(**settings):
    net = gn.Network([4, 8, 3], dropout=0.2)
    return net, gn.train(net, DATA, **settings)


def test_a_seed_repeats_a_run_and_another_seed_does_not():
    first, again, other = (weights(trained(epochs=3, seed=seed)[0]) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("name", ["xor", "circles", "moons", "spirals"])
def test_the_toy_sets_are_learnt(name):
    assert gn.fit(name).evaluation.accuracy > 0.97


def test_the_digit_network_learns_mnist():
    fitted = gn.fit()
    assert fitted.model.count_parameters() == 13002
    assert fitted.evaluation.accuracy > 0.965


def test_the_lecture_preset_learns_mnist():
    assert gn.fit("mnist", "lecture").evaluation.accuracy > 0.93


def test_validation_examples_are_scored_but_never_learnt_from():
    run = gn.trainer(gn.Network([4, 8, 3]), DATA, epochs=2, validation=0.2)
    history, aside = run.run(), run.feed.validation
    used = np.concatenate([run.feed.rows(step, 1)[0] for step in range(run.feed.steps_per_epoch)])
    assert sorted([*used, *aside]) == list(range(300))
    x, y = DATA[0][aside], DATA[1][aside]
    assert history.validation_accuracy[-1] == np.mean(run.model(x).argmax(1) == y)
    assert history.validation_cost[-1] == pytest.approx(gn.trace(run.model, x, target=y)["cost"])


def test_a_step_shows_the_gradient_that_it_then_follows():
    net = gn.Network([4, 8, 3], dropout=0.5)
    run = gn.trainer(net, DATA, batch=1, optimizer="sgd", rate=0.5)
    for _ in range(3):
        seen = run.step()
        for name, array in net.parameters().items():
            np.testing.assert_allclose(array, seen[name] - 0.5 * seen.gradient(name), atol=1e-6)


def test_dropout_silences_its_share_while_training_and_none_afterwards():
    net = gn.Network([4, 500, 3], "sigmoid", dropout=0.3)
    run = gn.trainer(net, DATA, batch=100, engine="numpy")
    first, second = run.step(), run.step()
    silent = [seen["layers.0.dropped"] == 0 for seen in (first, second)]
    assert silent[0].mean() == pytest.approx(0.3, abs=0.01)
    assert (silent[0] & silent[1]).mean() == pytest.approx(0.09, abs=0.01)
    assert first["layers.0.dropped"].mean() == pytest.approx(first["layers.0.a"].mean(), rel=0.02)
    assert "layers.0.dropped" not in gn.trace(net, DATA[0])


def test_a_callback_can_stop_the_run_and_change_weights():
    def callback(run):
        run.model.layers[0].bias = np.full(8, 7)
        if run.epoch == 2:
            run.stop()

    net, history = trained(epochs=9, rate=0, callback=callback)
    assert len(history.cost) == 2
    assert net.layers[0].bias.tolist() == [7] * 8


def test_ctrl_c_keeps_the_work_so_far():
    def interrupt(run):
        if run.epoch == 2:
            raise KeyboardInterrupt

    net, history = trained(epochs=9, schedule="constant", callback=interrupt)
    assert history.interrupted
    assert weights(net) == weights(trained(epochs=2, schedule="constant")[0])


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_blowing_up_names_the_step_and_keeps_the_last_finite_weights(engine):
    neuron, data = gn.Neuron([1], 0, "identity"), ([[1]], [0])
    # Each step multiplies z by −399, so the cost z² passes 3.4e38 after eight steps.
    with pytest.raises(gn.DivergedError, match=r"step 9\b.*lower rate"):
        gn.train(neuron, data, optimizer="sgd", rate=100, engine=engine)
    assert neuron([1]).item() == pytest.approx(399.0**8, rel=1e-4)


def test_resuming_in_a_new_process_gives_identical_weights(tmp_path):
    settings = {"steps": 20, "batch": 64, "clip": 1.0, "optimizer": gn.AdamW(betas=(0.8, 0.9))}
    whole, half = (
        gn.trainer(gn.Network([2, 8, 2], dropout=0.2), gn.load_data("moons"), **settings)
        for _ in "ab"
    )
    whole.run()
    half.run(10)
    gn.save(half, tmp_path / "run")
    script = "import glassnet as gn; t = gn.resume('run', gn.load_data('moons')); t.run(); gn.save(t, 'run')"
    python(script, cwd=tmp_path)
    resumed = gn.resume(tmp_path / "run", gn.load_data("moons"))
    assert weights(resumed.model) == weights(whole.model)
    assert resumed.history.cost == pytest.approx(whole.history.cost)
    with pytest.raises(gn.GlassnetError, match="not the data"):
        gn.resume(tmp_path / "run", gn.load_data("circles"))


def test_frozen_parameters_stay():
    net, _ = trained(epochs=1, freeze="layers.0.*")
    start = weights(gn.Network([4, 8, 3]))
    assert [name for name, array in weights(net).items() if array != start[name]] == [
        "layers.1.weight",
        "layers.1.bias",
    ]


@pytest.mark.parametrize(
    ("net", "data", "settings", "message"),
    [
        (gn.Network([4, 3, 3], ["step", "softmax"]), DATA, {}, "step activation is flat"),
        (gn.Network([4, 3], lambda z: np.asarray(z) ** 2), DATA, {}, "cost must|No gradient"),
        (gn.Network([5, 3]), DATA, {}, "Expected 5 numbers"),
        (gn.Network([4, 2]), DATA, {}, "label 2 is out of range"),
        (gn.Network([4, 1], "sigmoid"), DATA, {}, "stay between 0 and 1"),
        (gn.Network([4, 3]), (DATA[0], DATA[1][1:]), {}, "do not pair up"),
        (gn.Network([1, 2]), ([[1], [np.inf]], [0, 1]), {}, "inf at position"),
        (gn.Network([4, 3]), DATA, {"epoch": 3}, "Did you mean 'epochs'"),
        (gn.Network([4, 3]), DATA, {"rate": float("nan")}, "rate must be a number"),
        (gn.Network([4, 3]), DATA, {"batch": 0}, "batch must be"),
        (gn.Network([4, 3]), DATA, {"engine": "gpu"}, "no engine called"),
    ],
)
def test_mistakes_get_a_clear_message(net, data, settings, message):
    with pytest.raises(gn.GlassnetError, match=message):
        gn.train(net, data, **settings)


def test_arguments_in_the_wrong_places():
    net, moons = gn.Network([2, 4, 2]), gn.load_data("moons")
    for call, advice in [
        (lambda: gn.train(net, *moons.train[:]), "as one pair"),
        (lambda: gn.evaluate(net, *moons.test[:]), "as one pair"),
        (lambda: gn.train(gn.Network, moons), "Make the model first"),
        (lambda: gn.train(moons, net), "The model comes first"),
        (lambda: gn.evaluate(moons, net), "The model comes first"),
    ]:
        with pytest.raises(gn.GlassnetError, match=advice):
            call()
    assert gn.evaluate(net, moons.test).accuracy == gn.evaluate(net, moons).accuracy
