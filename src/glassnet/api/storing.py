"""Saving and loading models, and training runs that are not finished."""

from pathlib import Path
from typing import Any

from glassnet.api.training import start
from glassnet.core.module import Module
from glassnet.errors import GlassnetError
from glassnet.files import PathLike
from glassnet.nn.costs import Cost
from glassnet.storage import checkpoints, networks
from glassnet.training.trainer import Trainer


def save(model: Module | Trainer, path: PathLike) -> None:
    """Save a model, or a trainer with its place in the run. An old file stays whole until then."""
    if isinstance(model, Trainer):
        tensors, progress = checkpoints.snapshot(model)
        networks.write_described(path, tensors, networks.describe(model.model) | {"run": progress})
    elif isinstance(model, Module):
        networks.write_described(path, model.parameters(), networks.describe(model))
    else:
        raise GlassnetError(
            f"Give the model first and then the path; got a {type(model).__name__}."
        )


def load(source: PathLike, *, like: Module | None = None) -> Any:
    """A saved model. If it has layers or activations of your own, pass one `like` it."""
    path = Path(source).expanduser()
    return networks.build(path, *networks.read_described(path), like)


def resume(
    path: PathLike,
    data: Any,
    *,
    like: Module | None = None,
    cost: Cost | None = None,
    engine: str | None = None,
) -> Trainer:
    """A saved trainer, ready to `run` on to the very weights that it would have reached."""
    path = Path(path).expanduser()
    tensors, description = networks.read_described(path)
    if "run" not in description:
        raise GlassnetError(
            f"{path} holds a model but no run. Save the trainer: gn.save(trainer, path)."
        )
    recipe = checkpoints.saved_recipe(description["run"], cost)
    run = start(networks.build(path, tensors, description, like), data, recipe, engine)
    checkpoints.restore(run, tensors, description["run"])
    return run
