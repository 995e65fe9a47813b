"""Training a network, from your own model or from the data alone."""

import math
from collections.abc import Callable
from typing import Any

from glassnet.api.inputs import data_for, refuse_stray
from glassnet.api.networks import diagnose, evaluate
from glassnet.core.module import Module
from glassnet.data.dataset import Dataset
from glassnet.data.sources import as_dataset
from glassnet.engines import DEFAULT_ENGINE
from glassnet.errors import GlassnetError
from glassnet.explanations.fitted import Fitted
from glassnet.models.network import Network
from glassnet.models.transformer import Transformer
from glassnet.nn.activations import activation_name
from glassnet.render.progress import progress_bar
from glassnet.training.feeds import ExampleFeed
from glassnet.training.history import History
from glassnet.training.presets import design
from glassnet.training.recipe import Recipe
from glassnet.training.trainer import Callback, Trainer


def trainer(model: Module, data: Any, *, engine: str | None = None, **settings: Any) -> Trainer:
    """Set up training without starting it, to take steps one at a time. Settings are as for `train`.

    >>> from glassnet import Neuron
    >>> neuron = Neuron([0.5, -0.4], bias=0.1)
    >>> seen = trainer(neuron, ([[1, 0]], [1]), optimizer="sgd", rate=1, engine="numpy").step()
    >>> print(f"{seen['cost']:.4f}", neuron)
    0.1256 Neuron([0.662137, -0.4], 0.262137, 'sigmoid')
    """
    return start(model, data, Recipe.of(**settings), engine)


def start(model: Module, data: Any, recipe: Recipe, engine: str | None) -> Trainer:
    if isinstance(model, Transformer):
        raise GlassnetError(
            "To train a language model on a text, use gn.lm.train(file, start_from=model)."
        )
    data = data_for(model, data)  # raw rows get the scaling that the model already has
    feed = ExampleFeed(model, data, recipe)
    run = Trainer(model, feed, recipe, engine)
    if isinstance(model, Network):
        model.cost = recipe.cost or model.cost
        if isinstance(data, Dataset):
            model.about.clear()
            model.about.update({key: x for key, x in data.about.items() if key != "notes"})
        elif isinstance(data, tuple) and hasattr(data[0], "columns"):
            model.about["columns"] = [name for name in data[0].columns if isinstance(name, str)]
        model.about["recipe"] = {
            "optimizer": type(recipe.rule).__name__,
            "rate": float(recipe.peak_rate),
            "batch": int(feed.batch),
            "weight_decay": float(recipe.weight_decay),
        }
        model.about["predicts"] = "classes" if feed.is_classification else "values"
    return run


def train(
    model: Module,
    data: Any,
    *stray: Any,
    callback: Callback | None = None,
    progress: bool | None = None,
    engine: str | None = None,
    **settings: Any,
) -> History:
    """Train a model in place, on a data set or on (inputs, targets). Ctrl-C keeps the work so far.

    The settings are the fields of `Recipe`: epochs, batch, optimizer, rate, cost, seed and more.
    `callback(trainer)` is called after each epoch, and may call `trainer.stop()`.

    >>> from glassnet import Network, load_data
    >>> net = Network([2, 8, 2], "tanh", output="softmax")
    >>> history = train(net, load_data("xor"), epochs=300)
    >>> net([[0, 0], [0, 1], [1, 0], [1, 1]]).argmax(1).tolist()
    [0, 1, 1, 0]
    """
    refuse_stray("train", stray)
    return finish(trainer(model, data, engine=engine, **settings), callback, progress)


def finish(run: Trainer, callback: Callback | None, progress: bool | None) -> History:
    try:
        with progress_bar(run, progress) as update:
            run.run(after_epoch=[callback] if callback else [], after_slice=[update])
    except KeyboardInterrupt:
        run.history.interrupted = True
    return run.history


def fit(
    data: Any = "mnist",
    preset: str | None = None,
    *,
    callback: Callback | None = None,
    progress: bool | None = None,
    engine: str | None = None,
    announce: Callable[[dict[str, Any]], None] | None = None,
    **choices: Any,
) -> Fitted:
    """Choose a network that suits the data, train it and test it: `glassnet train` as a function.

    The choices are those of `train`, and `hidden`, `activation`, `output` and `dropout`, and
    `load_data`'s options.

    >>> fit("moons").evaluation.accuracy > 0.97
    True
    """
    if not isinstance(preset, str | None):
        raise GlassnetError("Give inputs and targets as one pair: gn.fit((inputs, targets)).")
    data = as_dataset(data, choices)
    plan = design(data, preset, **choices)
    run = start(plan.network, data, plan.recipe, engine)
    settings = _settings(plan.network, data, run)
    if announce:
        announce(settings)
    history = finish(run, callback, progress)
    evaluation = evaluate(plan.network, data) if data.test else None
    return Fitted(plan.network, settings, history, evaluation, diagnose(plan.network, data))


def _settings(network: Network, data: Dataset, run: Trainer) -> dict[str, Any]:
    recipe, feed = run.recipe, run.feed
    assert isinstance(feed, ExampleFeed)
    cost = run.lesson.cost.__name__
    return {
        "data": data.about.get("name", "your data"),
        "training": len(feed.training),
        "validation": len(feed.validation),
        "test": len(data.test or ()),
        "sizes": [data.sizes[0], *(len(layer.bias) for layer in network.layers)],
        "activations": [activation_name(layer.activation) for layer in network.layers],
        "parameters": network.count_parameters(),
        "dropout": network.layers[0].dropout,
        "cost": "cross-entropy" if cost.startswith("cross_entropy") else cost,
        "optimizer": type(recipe.rule).__name__,
        "rate": recipe.peak_rate,
        "schedule": recipe.schedule_name,
        "epochs": math.ceil(run.total_steps / feed.steps_per_epoch),
        "batch": feed.batch,
        "engine": run.engine or DEFAULT_ENGINE,
        **{name: getattr(recipe, name) for name in ("weight_decay", "clip", "augment", "seed")},
        "notes": data.about.get("notes", []),
    }
