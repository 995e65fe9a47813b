"""Law 3: code does on every engine what it does in plain NumPy, side effects included."""

import numpy as np
import pytest
from helpers import random_problem

import glassnet as gn

CHANGES = [
    "np.fill_diagonal({0}, 0)",
    "np.multiply({0}, 0.5, out={0})",
    "np.add({0}, {1}, out={0}, where={1} > 0)",
    "np.copyto({0}, {1})",
    "np.putmask({0}, {1} > 0, 2)",
    "np.add.at({0}, [0, 0], 1)",
    "{0}.T[0] = 0",
    "{0}[1][2] = 5",
    "{0}[1:] += {1}[:-1]",
    "{0}.reshape(-1)[::2] *= -1",
    "{0}.ravel()[3] = 7",
    "{0}.flatten()[3] = 7",
    "{0}[[0, 2]][0] = 9",
    "{0}[{0} < 0] = 0",
    "{0} -= {1}",
    "{0}.fill(1)",
    "for row in {0}: row *= 2",
    "one = {0}[0, 0]; one += 1",
    "np.split({0}, 3)[1][...] = 4",
]
NEW_NAMES = [
    "{0}",
    "{0}.T",
    "{0}[::-1]",
    "{0}.copy()",
    "+{0}",
    "{0}.astype({0}.dtype)",
    "{0}[[2, 1, 0]]",
]


def generated_edit(seed):
    rng, names, lines = np.random.default_rng(seed), ["a"], []
    for _ in range(4):
        lines.append(f"b{len(names)} = " + rng.choice(NEW_NAMES).format(rng.choice(names)))
        names.append(f"b{len(names)}")
        lines.append(rng.choice(CHANGES).format(*rng.choice(names, 2)))
    source = "\n    ".join(["def edit(a):", *lines, f"return a + {rng.choice(names)}"])
    exec(source, namespace := {"np": np})
    return namespace["edit"], source


@pytest.mark.parametrize("seed", range(200))
def test_changes_in_place_and_through_views(seed):
    edit, source = generated_edit(seed)
    net, x = gn.Network([2, 3, 2]), np.random.default_rng(seed).normal(size=(3, 2))
    expected = edit(np.array(gn.trace(net, x)["layers.0.z"]))
    for record in (None, "layers.0.z"):
        found = gn.trace(net, x, record=record, edit={"layers.0.z": edit})["layers.0.z"]
        np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=source)


@pytest.fixture(params=["numpy", "numba"])
def engine(request):
    return request.param


@pytest.mark.parametrize("seed", range(12))
def test_such_changes_when_compiled(seed, engine):
    edit, source = generated_edit(seed)
    ours, theirs = (np.random.default_rng(seed).normal(size=(3, 3)) for _ in "ab")
    fast = gn.compile(edit, engine)
    for _ in range(3):
        np.testing.assert_allclose(fast(ours), edit(theirs), err_msg=source)
        np.testing.assert_allclose(ours, theirs, err_msg=source)


def test_writing_to_what_np_asarray_gave():
    def edit(a):
        np.asarray(a)[0] = 0
        return a

    assert gn.trace(gn.Network([2, 3, 2]), [1, 2], edit={"layers.0.a": edit})["layers.0.a"][0] == 0


class Restless(gn.Module):
    """It counts, draws, branches and keeps a running mean. `steps` says when it does which."""

    def __init__(self, seed):
        self.w = np.ones(4)
        self._rng, self._mean, self._calls, self._taken = np.random.RandomState(seed), 0.0, 0, []

    def forward(self, x):
        self._calls += 1
        if self._rng.rand() < 0.1:
            self._taken.append(self._calls)
            x = x * 2
        x = (x + self._rng.normal(size=4)) * self.w * (self._calls % 3)
        self._mean = 0.9 * self._mean + 0.1 * x.mean(0)
        return x


@pytest.mark.parametrize("seed", range(4))
def test_side_effects_happen_at_every_step(seed, engine):
    x = np.random.default_rng(seed).normal(size=(8, 4))
    model, twin = Restless(seed), Restless(seed)
    run = gn.trainer(
        model, (x, x), steps=60, optimizer="sgd", rate=0.01, shuffle=False, engine=engine
    )
    model.__init__(seed)
    run.run()
    w, twin.w = np.ones(4), None
    for _ in range(60):  # the same in NumPy: the outputs are w times a factor
        vars(twin)["w"] = w
        outputs = twin.forward(x)
        w = w - 0.01 * 2 * ((outputs - x) * outputs / w).mean(0)
    assert (model._calls, model._taken) == (60, twin._taken)
    np.testing.assert_allclose(model._mean, twin._mean, atol=1e-4)
    np.testing.assert_allclose(model.w, w, atol=1e-4)


def test_a_rare_branch_is_taken_as_often_as_numpy_says(engine):
    rng, taken = np.random.RandomState(0), []

    def curve(z):
        if rng.rand() < 0.1:
            taken.append(1)
            return gn.relu(z)
        return gn.tanh(z)

    gn.train(
        gn.Network([4, 3, 3], [curve, "softmax"]), random_problem([4, 3]), steps=2000, engine=engine
    )
    assert len(taken) == 193


def test_whole_numbers_stay_whole(engine):
    class Table(gn.Module):
        def __init__(self):
            self.table, self.order = np.zeros((5, 2)), np.array([1, 0])

        def forward(self, ids):
            assert ids.dtype.kind == "i"
            return self.table[(ids[:, 0] * 100_000**2 + ids[:, 1]) % 5][:, self.order]

    model, ids = Table(), np.stack([np.arange(5)] * 2, 1)
    gn.train(model, (ids, ids * [1.0, -1.0]), steps=200, optimizer="sgd", rate=0.5, engine=engine)
    assert list(model.parameters()) == ["table"]
    np.testing.assert_allclose(model.table, ids * [-1, 1], atol=1e-3)


def test_a_picked_column_trains_alike_everywhere(engine):
    class First(gn.Module):
        def __init__(self):
            self.w = np.ones(4)

        def forward(self, x):
            return x[:, [0]] * self.w

    x = np.arange(12).reshape(3, 4)
    assert gn.train(First(), (x, x[:, [0]] * np.ones(4)), epochs=1, engine=engine).cost == [0]


def test_changes_between_epochs_reach_a_model_with_own_code(engine):
    found = []
    for choice in (engine, "numpy"):
        scale = [1.0]
        net = gn.Network([4, 3], gn.grad(lambda z, scale=scale: (scale[0] * z * z).sum()))

        def change(run, scale=scale):
            run.optimizer.clip, scale[0] = 0.1 / run.epoch, 1 / run.epoch

        gn.train(
            net, random_problem([4, 3]), epochs=4, optimizer="sgd", callback=change, engine=choice
        )
        found.append(net.layers[0].weight)
    np.testing.assert_allclose(*found, atol=1e-5)


def test_an_interrupted_run_goes_on_as_if_it_had_not_been(engine):
    x, calls = np.random.default_rng(0).normal(size=(8, 4)), []

    def cost(a, y):
        calls.append(1)
        if len(calls) == 15:
            raise KeyboardInterrupt
        return gn.quadratic(a, y)

    runs = [
        gn.trainer(Restless(0), (x, x), steps=30, batch=1, cost=cost, engine=engine) for _ in "ab"
    ]
    runs[0].source()
    with pytest.raises(KeyboardInterrupt):
        runs[0].run()
    for run in runs:
        run.run()
    first, second = ([m._calls, m._taken, m.w.tolist()] for m in (run.model for run in runs))
    assert first == second
