"""A training run part-way through: what must be kept to carry on as if it had never stopped."""

from dataclasses import asdict
from typing import Any

from glassnet.core.tape import Array
from glassnet.errors import GlassnetError
from glassnet.training.history import History
from glassnet.training.optimizers import OPTIMIZERS
from glassnet.training.recipe import Recipe
from glassnet.training.trainer import Position, Trainer


def snapshot(trainer: Trainer) -> tuple[dict[str, Array], dict[str, Any]]:
    """The weights with the optimizer's memory, and the rest as plain data."""
    rule, position = trainer.recipe.rule, trainer.position
    name = next(name for name, kind in OPTIMIZERS.items() if kind is type(rule))
    recipe = vars(trainer.recipe) | {"optimizer": [name, vars(rule)]}
    if callable(recipe["cost"]):
        recipe["cost"] = "own"
    progress = {
        "recipe": {
            key: getattr(value, "item", lambda v=value: v)() for key, value in recipe.items()
        },
        "history": asdict(trainer.history),
        "position": [position.steps, position.cost_sum, position.seconds],
        "data": trainer.feed.fingerprint(),
    }
    return trainer.model.parameters() | position.memory, progress


def saved_recipe(progress: dict[str, Any], cost: Any = None) -> Recipe:
    name, fields = progress["recipe"]["optimizer"]
    if name not in OPTIMIZERS:
        raise GlassnetError(
            f"The run used the optimizer {name}. Define that class before resuming."
        )
    if progress["recipe"]["cost"] == "own" and cost is None:
        raise GlassnetError("The run used a cost of your own. Pass it in again as `cost`.")
    rule = object.__new__(OPTIMIZERS[name])  # its settings need not be its constructor's arguments
    vars(rule).update({key: tuple(x) if isinstance(x, list) else x for key, x in fields.items()})
    return Recipe.of(**progress["recipe"] | {"optimizer": rule} | ({"cost": cost} if cost else {}))


def restore(trainer: Trainer, tensors: dict[str, Array], progress: dict[str, Any]) -> None:
    if trainer.feed.fingerprint() != progress["data"]:
        raise GlassnetError("This is not the data that the run started on, so it cannot carry on.")
    trainer.model.set_parameters({name: tensors[name] for name in trainer.model.parameters()})
    memory = {name: tensors[name] for name in trainer.position.memory}
    trainer.position = Position(memory, *progress["position"])
    trainer.history = History(**progress["history"])
