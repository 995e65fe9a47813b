"""Ready-made choices of network and recipe. Each was chosen on validation data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.data.dataset import Dataset
from glassnet.errors import look_up
from glassnet.models.network import Network
from glassnet.training.recipe import Recipe, overruled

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
    "best": {
        "hidden": [512, 256],
        "activation": "silu",
        "augment": 1.0,
        "rate": 0.004,
        "batch": 256,
        "epochs": 30,
        "warmup": 200,
        "weight_decay": 0.05,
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
    if "image" not in data.about:
        settings.pop("augment", None)
    settings = overruled(settings, choices)

    inputs, outputs = data.sizes
    output = settings.pop("output", "softmax")
    network = Network(
        [inputs, *np.ravel(settings.pop("hidden")).tolist(), outputs],
        settings.pop("activation", "silu"),
        output=output if data.classes or "output" in choices else "identity",
        dropout=settings.pop("dropout", 0),
        seed=settings.get("seed", 0),
    )
    network.about.update(data.about)
    return Design(network, Recipe.of(**settings))


def _suited_to(data: Dataset) -> Settings:
    """Little data needs a firm hand against overfitting, and cannot spare rows for validation."""
    if "built_in" in data.about:
        return DIGITS if "image" in data.about else TOYS
    count = len(data.train)
    batch = 32 if count < 5000 else 128 if count < 200_000 else 512
    settings: Settings = {"batch": batch, "validation": 0 if count < 2000 else None}
    if "image" in data.about:
        epochs = max(15, 3000 * batch // count)
        augment = 1.0 if data.about.get("strokes") else 0.5 * (count < 5000)
        return settings | {
            "hidden": [128, 64],
            "rate": 0.003,
            "weight_decay": 0.1,
            "epochs": epochs,
            "augment": augment,
        }
    epochs = max(5, 500 * batch // count, min(60, 30_000 * batch // count))
    decay = round(min(0.5, 200 / count), 3)
    return settings | {
        "hidden": [64, 64],
        "activation": "relu",
        "rate": 0.005,
        "weight_decay": decay,
        "epochs": epochs,
    }
