"""Training: the one front end for networks and text, with settings, progress and checkpoints."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glassnet.api.inputs import about_of, data_for, refuse_stray
from glassnet.api.networks import diagnose, evaluate
from glassnet.core.arrays import numbers
from glassnet.core.module import Module
from glassnet.data.dataset import Dataset
from glassnet.data.sources import as_dataset, is_path
from glassnet.data.text import read_text
from glassnet.engines.cluster import is_leader
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.fitted import Fitted
from glassnet.explanations.size import size_of_transformer
from glassnet.explanations.words import tokenizer_of
from glassnet.files import PathLike, check_writable
from glassnet.language.reading import require_causal
from glassnet.memory import require_memory
from glassnet.models.network import Network
from glassnet.models.outputs import note_outputs
from glassnet.models.transformer import Transformer
from glassnet.nn.activations import activation_name
from glassnet.nn.rounding import is_rounded
from glassnet.render.progress import progress_bar
from glassnet.storage.checkpoints import SavedRun, save_run
from glassnet.training.feeds import ExampleFeed
from glassnet.training.history import History
from glassnet.training.presets import design
from glassnet.training.recipe import Recipe, overruled
from glassnet.training.text_feed import TextFeed
from glassnet.training.text_presets import FINE_TUNING
from glassnet.training.trainer import Callback, Trainer


def trainer(model: Module, data: Any, *, engine: str | None = None, **settings: Any) -> Trainer:
    """Set up training without starting it, to take steps one at a time. Settings are as for `train`.

    >>> from glassnet import Neuron
    >>> neuron = Neuron([0.5, -0.4], bias=0.1)
    >>> seen = trainer(neuron, ([[1, 0]], [1]), optimizer="sgd", rate=1, engine="numpy").step()
    >>> print(f"{seen['cost']:.4f}", neuron)
    0.1256 Neuron([0.662137, -0.4], 0.262137, 'sigmoid')
    """
    about_of(model)
    context = settings.pop("context", None)
    if isinstance(model, Transformer):
        settings = overruled(FINE_TUNING, settings)
        usual = settings.pop("context")
        context = min(usual, model.architecture.context) if context is None else context
    return start(model, data, Recipe.of(**settings), engine, context)


def start(
    model: Module, data: Any, recipe: Recipe, engine: str | None, context: int | None = None
) -> Trainer:
    """Every run begins here. With a `context`, the data is a text and each target is the next token."""
    if context is not None:
        return _start_on_text(model, data, recipe, engine, context)
    data = data_for(model, data)  # raw rows get the scaling that the model already has
    feed = ExampleFeed(model, data, recipe)
    run = Trainer(model, feed, recipe, engine)
    if recipe.cost:
        model.cost = recipe.cost
    if isinstance(data, Dataset):
        model.about.clear()
        model.about.update({key: x for key, x in data.about.items() if key != "notes"})
    elif isinstance(data, tuple) and hasattr(data[0], "columns"):
        model.about["columns"] = [name for name in data[0].columns if isinstance(name, str)]
    model.about["recipe"] = {
        "optimizer": type(recipe.rule).__name__,
        "rate": float(recipe.peak_rate),
        "batch": int(feed.batch),
        "weight_decay": float(run.optimizer.weight_decay),
    }
    model.about["example"] = list(feed.examples.stored.shape[1:])
    model.about["predicts"] = "classes" if feed.is_classification else "values"
    note_outputs(model, feed.first_outputs)
    return run


def _start_on_text(
    model: Module, text: Any, recipe: Recipe, engine: str | None, context: int
) -> Trainer:
    is_language_model = isinstance(model, Transformer)
    if isinstance(model, Transformer):
        require_learner(model)
        require_whole("The context", context, 2, model.architecture.context)
        text = tokenizer_of(model).encode_long(read_text(text)) if is_path(text) else text
        size = size_of_transformer("", model.architecture)
        activations = recipe.batch * context / model.architecture.context * size.activation_bytes
        cure = "Choose a smaller model, batch or context."
        require_memory(1.75 * size.training_bytes + activations, "This training", cure)
    require_whole("The context", context)
    ids = np.zeros(()) if isinstance(text, str) else numbers("token ids", text)
    if ids.ndim != 1 or ids.dtype.kind not in "iu":
        raise GlassnetError("With a `context`, the data is one long list of token ids.")
    if not recipe.steps:
        windows = len(ids) / (context * recipe.batch)
        recipe = replace(
            recipe, epochs=None, steps=math.ceil(recipe.epochs * windows) if recipe.epochs else 2000
        )
    feed = TextFeed(model, ids, context, recipe)
    run = Trainer(model, feed, recipe, engine)
    if not is_language_model:
        model.cost = recipe.cost or feed.usual_cost
        model.about["predicts"] = "classes"
        note_outputs(model, feed.first_outputs)
    return run


def require_learner(model: Transformer) -> None:
    require_causal(model, "learn to continue a text")
    if is_rounded(model):
        raise GlassnetError("An int8 model cannot be trained. Load it at its stored precision.")


def carry_on(
    saved: SavedRun,
    model: Module,
    data: Any,
    choices: dict[str, Any],
    engine: str | None,
    **fixed: Any,
) -> Trainer:
    """A saved run, set up again with this model."""
    settings = saved.settings(choices, fixed)
    context = settings.pop("context", None)
    saved.restore(run := start(model, data, Recipe.of(**settings), engine, context))
    return run


def train(
    model: Module,
    data: Any,
    *stray: Any,
    callback: Callback | None = None,
    progress: bool | None = None,
    engine: str | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    **settings: Any,
) -> History:
    """Train a model in place, on a data set or on (inputs, targets). Ctrl-C keeps the work so far.

    The settings are the fields of `Recipe`: epochs, batch, optimizer, rate, cost, seed and more.
    `callback(trainer)` is called after each epoch, and may call `trainer.stop()`. The run is kept
    in the file `checkpoint` as it goes, and `resume` carries on from there.

    A language model takes a text file. Any model takes a list of token ids with a `context`.

    >>> from glassnet import Network, load_data
    >>> net = Network([2, 8, 2], "tanh", output="softmax")
    >>> history = train(net, load_data("xor"), epochs=300)
    >>> net([[0, 0], [0, 1], [1, 0], [1, 1]]).argmax(1).tolist()
    [0, 1, 1, 0]
    """
    refuse_stray("train", stray)
    path = check_writable(checkpoint) if checkpoint else None
    if resume and not path:
        raise GlassnetError("To resume, give the file that the run was kept in as `checkpoint`.")
    if path and path.exists() and not resume:
        raise GlassnetError(
            f"{path} already exists. Carry on from it with resume=True, or choose another name."
        )
    if path and path.exists():
        run = carry_on(SavedRun.read(path), model, data, settings, engine)
    else:
        run = trainer(model, data, engine=engine, **settings)
    return finish(run, callback, progress, partial(save_run, run, path) if path else None)


def finish(
    run: Trainer,
    callback: Callback | None,
    progress: bool | None,
    save: Callable[[], None] | None = None,
) -> History:
    """Run to the end. It saves at the start, at the end, and in between for a twentieth of the time."""
    next_save = 0.0

    def keep(is_due: bool = True) -> None:
        nonlocal next_save
        if save and is_due and is_leader():
            start = time.monotonic()
            save()
            next_save = time.monotonic() + 20 * (time.monotonic() - start)

    def after_epoch(_: Trainer) -> None:
        if callback:
            callback(run)
        keep(time.monotonic() > next_save)

    keep()
    try:
        with progress_bar(run, progress) as update:
            run.run(after_epoch=[after_epoch], after_slice=[update])
    except KeyboardInterrupt:
        run.history.interrupted = True
    keep()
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
        "cost": "cross-entropy" if cost.endswith("cross_entropy") else cost,
        "optimizer": type(recipe.rule).__name__,
        "rate": recipe.peak_rate,
        "schedule": recipe.schedule_name,
        "epochs": math.ceil(run.total_steps / feed.steps_per_epoch),
        "batch": feed.batch,
        "engine": run.engine,
        **{name: getattr(run.optimizer, name) for name in ("weight_decay", "clip")},
        **{name: getattr(recipe, name) for name in ("augment", "seed")},
        "notes": data.about.get("notes", []),
    }
