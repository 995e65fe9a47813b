"""Optimizers: rules that turn a gradient into a change of weight."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from glassnet.core.tape import Shape, current_tape
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError
from glassnet.training.updates import Memory, Update

Numbers = Any  # an array, or a tensor while a tape is open: the formulas are the same
OPTIMIZERS: dict[str, type[Optimizer]] = {}


@dataclass(kw_only=True)
class Optimizer:
    """Every rule is `weight ← weight − rate · direction`. A subclass says which direction.

    You may change `rate` between steps. Weight decay shrinks each weight by rate × `weight_decay`,
    and spares biases and gains. `clip` is the greatest length of the gradient.
    """

    rate: float = 0.01
    weight_decay: float = 0.0
    clip: float | None = None
    bookkeeping: ClassVar[tuple[str, ...]] = ("rate", "_memory")

    def __new__(cls, *_: Any, **__: Any) -> Self:
        current_tape().must_run()
        optimizer = super().__new__(cls)
        vars(optimizer)["_memory"] = Memory()
        return optimizer

    def __setattr__(self, field: str, value: Any) -> None:
        current_tape().must_run()
        is_number = field == "rate" and isinstance(value, Tensor)
        object.__setattr__(self, field, value.peek().item() if is_number else value)

    def __init_subclass__(cls, name: str | None = None) -> None:
        OPTIMIZERS[name or cls.__name__] = cls

    def __post_init__(self) -> None:
        for name in ("rate", "weight_decay", "clip"):
            require_amount(name, getattr(self, name))

    def step(self, model: Any, gradients: Any) -> Any:
        """Move a model, an array, or a list or dictionary of them a little downhill, in place.

        It returns what it was given. A plain number cannot change, so for that it returns the new one.

        >>> print(GradientDescent(rate=0.25).step(3.0, 2.0))
        2.5
        """
        return self.memory.quickest(self._step, model, gradients, type(self) in (Momentum, AdamW))

    def _step(self, model: Any, gradients: Any) -> Any:
        with Update(self, model, gradients) as update:
            gradients = clipped(update.gradients, self.clip) if self.clip else update.gradients
            rate, *factors = update.rate_and_factors()
            for name, weight in update.weights.items():
                direction = self.direction(gradients[name], update.memory(name), *factors)
                if self.weight_decay and not name.endswith(("bias", "gain")):
                    direction = direction + self.weight_decay * weight
                weight -= rate * direction
                update.weights[name] = weight
        return update.result

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        """The names of the arrays that it keeps for this parameter. They start as zeros."""
        return ()

    def factors(self, steps: Any) -> list[Any]:
        """Numbers that depend only on the step (1, 2, …). `direction` gets the current ones."""
        return []

    def direction(
        self, gradient: Numbers, memory: dict[str, Numbers], *factors: Numbers
    ) -> Numbers:
        """Which way is uphill. It may change or replace the entries of `memory`."""
        raise NotImplementedError

    @property
    def memory(self) -> Memory:
        """How many `steps` it has taken, and the `arrays` that it keeps, such as "layers.0.bias/mean"."""
        memory: Memory = vars(self)["_memory"]
        return memory

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_memory"}

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Self:
        """A fresh one with these settings, which need not be its constructor's arguments."""
        optimizer = cls.__new__(cls)
        vars(optimizer).update(settings)
        return optimizer


@dataclass(kw_only=True)
class GradientDescent(Optimizer, name="sgd"):
    """Step straight downhill."""

    rate: float = 0.1

    def direction(
        self, gradient: Numbers, memory: dict[str, Numbers], *factors: Numbers
    ) -> Numbers:
        return gradient


@dataclass(kw_only=True)
class Momentum(Optimizer, name="momentum"):
    """Keep part of the last step's speed, like a ball rolling downhill."""

    rate: float = 0.03
    keep: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_shares(self.keep)

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        return ("velocity",)

    def direction(
        self, gradient: Numbers, memory: dict[str, Numbers], *factors: Numbers
    ) -> Numbers:
        memory["velocity"] *= self.keep
        memory["velocity"] += gradient
        return memory["velocity"]


@dataclass(kw_only=True)
class AdamW(Optimizer, name="adam"):
    """Divide the recent mean gradient by its recent size, so that all weights move about as fast."""

    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_shares(*self.betas)

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        return ("mean", "square")

    def factors(self, steps: Any) -> list[Any]:
        # Both averages start at zero, so the early ones are too small by a known share.
        return [1 / (1 - float(beta) ** steps) for beta in self.betas]

    def direction(
        self, gradient: Numbers, memory: dict[str, Numbers], *factors: Numbers
    ) -> Numbers:
        (first, second), mean, square = self.betas, memory["mean"], memory["square"]
        mean *= first
        mean += (1 - first) * gradient
        square *= second
        square += (1 - second) * gradient**2
        return mean * factors[0] / (np.sqrt(square * factors[1]) + self.epsilon)


@dataclass(kw_only=True)
class Muon(AdamW, name="muon"):
    """Momentum for the matrices inside blocks, evened out so that every direction in it counts alike.

    All other parameters follow AdamW, at `adam_share` of the rate.
    """

    rate: float = 0.02
    betas: tuple[float, float] = (0.9, 0.95)
    keep: float = 0.9
    rounds: int = 5
    adam_share: float = 0.5

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        inner_matrix = len(shape) == 2 and "embedding" not in name and "position" not in name
        return ("velocity",) if inner_matrix else super().remembers(name, shape)

    def direction(
        self, gradient: Numbers, memory: dict[str, Numbers], *factors: Numbers
    ) -> Numbers:
        if "velocity" not in memory:
            return self.adam_share * super().direction(gradient, memory, *factors)
        memory["velocity"] = self.keep * memory["velocity"] + gradient
        rows, columns = gradient.shape
        ahead = gradient + self.keep * memory["velocity"]  # where the velocity is about to be
        return _evened(ahead, self.rounds) * math.sqrt(max(1, rows / columns))


def _evened(x: Numbers, rounds: int) -> Numbers:
    """Push every singular value towards 1 by Newton–Schulz rounds, with Keller Jordan's constants."""
    x = x / (np.sqrt((x * x).sum()) + 1e-7)
    wide = x.shape[0] <= x.shape[1]
    unit = np.eye(min(x.shape), dtype=x.dtype)
    for _ in range(rounds):
        square = x @ x.T if wide else x.T @ x  # the smaller of the two
        step = 2.0315 * (square @ square) - 4.7750 * square + 3.4445 * unit
        x = step @ x if wide else x @ step
    return x


def clipped(gradients: dict[str, Numbers], limit: float) -> dict[str, Numbers]:
    """Shrink all gradients alike if their length, taken as one long vector, is over the limit."""
    length = np.sqrt(sum((gradient**2).sum() for gradient in gradients.values()))
    shrink = np.minimum(limit / (length + 1e-6), 1)
    return {name: gradient * shrink for name, gradient in gradients.items()}


def require_amount(name: str, value: object, limit: float = math.inf) -> None:
    if value is not None and not (
        isinstance(value, int | float | np.number) and 0 <= value < limit
    ):
        below = "" if limit == math.inf else f" and below {limit}"
        raise GlassnetError(f"{name} must be a number, 0 or more{below}, but it is {value!r}.")


def _require_shares(*shares: float) -> None:
    if not all(0 <= share < 1 for share in shares):
        raise GlassnetError(f"The share to keep must be at least 0 and below 1, not {shares}.")
