"""A recipe: every setting of a training run. The same recipe and seed give the same weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.errors import GlassnetError, look_up, require_whole, unknown
from glassnet.nn.costs import Cost
from glassnet.training.optimizers import OPTIMIZERS, Optimizer, require_amount

MAX_STEPS = 10**9

# The share of the rate that is used, as the run goes from 0 (start) to 1 (end).
SCHEDULES: dict[str, Callable[[Array], Array]] = {
    "constant": np.ones_like,
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + np.cos(np.pi * progress)) / 2,
    "plateau": lambda progress: np.minimum(1, (1 - progress) / 0.6),
}


@dataclass(frozen=True)
class Recipe:
    epochs: int | None = None  # passes over the data; by default at least 10, and 2,000 steps
    steps: int | None = None  # instead of epochs
    batch: int = 32  # examples for each step
    optimizer: str | Optimizer = "adam"
    rate: float | None = None  # by default the optimizer's own
    schedule: str | None = None  # by default constant for "sgd" and "momentum", else cosine
    warmup: int = 0  # steps in which the rate climbs from 0
    final_share: float = 0.0  # of the rate, where the schedule ends
    weight_decay: float = 0.0  # each step shrinks weights by rate × this; never biases or gains
    clip: float | None = None  # the greatest length of the gradient
    augment: float = 0.0  # how strongly pictures are distorted; 1 suits handwriting
    cost: str | Cost | None = None
    validation: float | None = None  # the share of the examples kept aside to check on
    shuffle: bool = True
    freeze: tuple[str, ...] = ()  # patterns for parameters that stay as they are
    seed: int = 0

    @classmethod
    def of(cls, **settings: Any) -> Recipe:
        known = [field.name for field in fields(cls)]
        for name in settings.keys() - known:
            raise unknown("setting", name, known)
        freeze = settings.get("freeze", ())
        settings["freeze"] = (freeze,) if isinstance(freeze, str) else tuple(freeze)
        return cls(**settings)

    def __post_init__(self) -> None:
        if self.epochs is not None and self.steps is not None:
            raise GlassnetError("Give either epochs or steps, not both.")
        for name, least in {"epochs": 1, "steps": 1, "batch": 1, "warmup": 0}.items():
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), least, MAX_STEPS)
        require_whole("The seed", self.seed, least=0)
        limits = {"rate": math.inf, "weight_decay": math.inf, "clip": math.inf, "validation": 1}
        for name, limit in (limits | {"final_share": 1, "augment": 10}).items():
            require_amount(name, getattr(self, name), limit)
        self.new_optimizer()
        self.shares(np.zeros(1), 1)  # a misspelt optimizer or schedule is refused now

    @property
    def rule(self) -> Optimizer:
        if isinstance(self.optimizer, Optimizer):
            return self.optimizer
        if not isinstance(self.optimizer, str):
            raise GlassnetError(
                f'The optimizer is a name such as "adam", or a gn.Optimizer such as gn.AdamW(), not {self.optimizer!r}.'
            )
        name = "adam" if self.optimizer == "adamw" else self.optimizer
        return look_up("optimizer", name, OPTIMIZERS)()

    def new_optimizer(self) -> Optimizer:
        """One that remembers nothing yet. Where the recipe gives a setting too, that counts."""
        given = {"weight_decay": self.weight_decay, "clip": self.clip}
        return self.rule.of(
            self.rule.settings()
            | {"rate": self.peak_rate}
            | {name: x for name, x in given.items() if x}
        )

    @property
    def peak_rate(self) -> float:
        return self.rule.rate if self.rate is None else self.rate

    @property
    def schedule_name(self) -> str:
        plain = type(self.rule) in (OPTIMIZERS["sgd"], OPTIMIZERS["momentum"])
        return self.schedule or ("constant" if plain else "cosine")

    def total_steps(self, steps_per_epoch: int) -> int:
        epochs = self.epochs or max(10, math.ceil(2000 / steps_per_epoch))
        return self.steps or epochs * steps_per_epoch

    def shares(self, steps: Array, total: int) -> Array:
        """The share of the rate at each of these steps, which count from 0."""
        progress = np.minimum(np.maximum(steps - self.warmup, 0) / max(1, total - self.warmup), 1)
        share = look_up("schedule", self.schedule_name, SCHEDULES)(progress)
        share = self.final_share + (1 - self.final_share) * share
        shares: Array = share * np.minimum(1, (steps + 1) / (self.warmup + 1))
        return shares


def overruled(usual: dict[str, Any], choices: dict[str, Any]) -> dict[str, Any]:
    """A preset with someone's choices on top. Its rate and length go with what they were chosen for."""
    dropped = ["epochs", "steps"] if choices.keys() & {"epochs", "steps"} else []
    if choices.get("optimizer", optimizer := usual.get("optimizer", "adam")) != optimizer:
        dropped += ["rate", "weight_decay"]
    return {name: x for name, x in usual.items() if name not in dropped} | choices
