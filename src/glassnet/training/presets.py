"""Ready-made choices of network and recipe. Each was chosen on validation data."""

from dataclasses import dataclass
from typing import Any

from glassnet.data.dataset import Dataset
from glassnet.errors import look_up
from glassnet.models.network import Network
from glassnet.training.recipe import Recipe

Settings = dict[str, Any]
PRESETS: dict[str, Settings] = {
    "lecture": {
        "hidden": [16, 16],
        "activation": "sigmoid",
        "output": "sigmoid",
        "cost": "quadratic",
        "optimizer": "sgd",
        "rate": 0.03,
        "batch": 1,
    },
}
DIGITS: Settings = {
    "hidden": [16, 16],
    "rate": 0.01,
    "batch": 64,
    "epochs": 30,
    "weight_decay": 0.1,
}
TOYS: Settings = {"hidden": [16, 16], "rate": 0.03, "batch": 32, "steps": 4000, "validation": 0}


@dataclass
class Design:
    network: Network
    recipe: Recipe


def design(data: Dataset, preset: str | None = None, **choices: Any) -> Design:
    """A network and a recipe that suit the data. Your own choices come first, then the preset's."""
    choices = {name: value for name, value in choices.items() if value is not None}
    settings = dict(look_up("preset", preset, PRESETS) if preset else _suited_to(data))
    if choices.get("optimizer", settings.get("optimizer", "adam")) != settings.get(
        "optimizer", "adam"
    ):
        settings = {k: v for k, v in settings.items() if k not in ("rate", "weight_decay")}
    if "epochs" in choices or "steps" in choices:
        settings = {k: v for k, v in settings.items() if k not in ("epochs", "steps")}
    settings |= choices

    inputs, outputs = data.sizes
    output = settings.pop("output", "softmax")
    network = Network(
        [inputs, *settings.pop("hidden"), outputs],
        settings.pop("activation", "silu"),
        output=output if data.classes else "identity",
        dropout=settings.pop("dropout", 0),
        seed=settings.get("seed", 0),
    )
    return Design(network, Recipe.of(**settings))


def _suited_to(data: Dataset) -> Settings:
    return DIGITS if "image" in data.about else TOYS
