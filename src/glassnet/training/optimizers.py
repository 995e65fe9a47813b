"""Optimizers: rules that turn a gradient into a change of weight."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from glassnet.core.arithmetic import sqrt
from glassnet.core.functions import minimum
from glassnet.core.tape import Array, Shape
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError

Memory = dict[str, Tensor]
OPTIMIZERS: dict[str, type[Optimizer]] = {}


@dataclass(frozen=True)
class Optimizer:
    """Every rule is `weight ← weight − rate · direction`. A subclass says which direction."""

    usual_rate: ClassVar[float] = 0.01

    def __init_subclass__(cls, name: str | None = None) -> None:
        OPTIMIZERS[name or cls.__name__] = cls

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        """The names of the arrays that it keeps for this parameter. They start as zeros."""
        return ()

    def factors(self, steps: Array) -> list[Array]:
        """Numbers that depend only on the step (1, 2, …). `direction` gets the current ones."""
        return []

    def direction(self, gradient: Tensor, memory: Memory, *factors: Tensor) -> Tensor:
        """Which way is uphill. It may replace the entries of `memory`."""
        raise NotImplementedError


@dataclass(frozen=True)
class GradientDescent(Optimizer, name="sgd"):
    """Step straight downhill."""

    usual_rate = 0.1

    def direction(self, gradient: Tensor, memory: Memory, *factors: Tensor) -> Tensor:
        return gradient


@dataclass(frozen=True)
class Momentum(Optimizer, name="momentum"):
    """Keep part of the last step's speed, like a ball rolling downhill."""

    usual_rate = 0.03
    keep: float = 0.9

    def __post_init__(self) -> None:
        _require_shares(self.keep)

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        return ("velocity",)

    def direction(self, gradient: Tensor, memory: Memory, *factors: Tensor) -> Tensor:
        memory["velocity"] = self.keep * memory["velocity"] + gradient
        return memory["velocity"]


@dataclass(frozen=True)
class AdamW(Optimizer, name="adam"):
    """Divide the recent mean gradient by its recent size, so that all weights move about as fast."""

    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        _require_shares(*self.betas)

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        return ("mean", "square")

    def factors(self, steps: Array) -> list[Array]:
        # Both averages start at zero, so the early ones are too small by a known share.
        return [1 / (1 - np.float64(beta) ** steps) for beta in self.betas]

    def direction(self, gradient: Tensor, memory: Memory, *factors: Tensor) -> Tensor:
        first, second = self.betas
        mean = memory["mean"] = first * memory["mean"] + (1 - first) * gradient
        square = memory["square"] = second * memory["square"] + (1 - second) * gradient**2
        return mean * factors[0] / (sqrt(square * factors[1]) + self.epsilon)


@dataclass(frozen=True)
class Muon(AdamW, name="muon"):
    """Momentum for the matrices inside blocks, evened out so that every direction in it counts alike.

    All other parameters follow AdamW, at `adam_share` of the rate.
    """

    usual_rate = 0.02
    betas: tuple[float, float] = (0.9, 0.95)
    keep: float = 0.9
    rounds: int = 5
    adam_share: float = 0.5

    def remembers(self, name: str, shape: Shape) -> tuple[str, ...]:
        inner_matrix = len(shape) == 2 and "embedding" not in name and "position" not in name
        return ("velocity",) if inner_matrix else super().remembers(name, shape)

    def direction(self, gradient: Tensor, memory: Memory, *factors: Tensor) -> Tensor:
        if "velocity" not in memory:
            return self.adam_share * super().direction(gradient, memory, *factors)
        memory["velocity"] = self.keep * memory["velocity"] + gradient
        rows, columns = gradient.shape
        ahead = gradient + self.keep * memory["velocity"]  # where the velocity is about to be
        return _evened(ahead, self.rounds) * math.sqrt(max(1, rows / columns))


def _evened(x: Tensor, rounds: int) -> Tensor:
    """Push every singular value towards 1 by Newton–Schulz rounds, with Keller Jordan's constants."""
    x = x / (sqrt((x * x).sum()) + 1e-7)
    wide = x.shape[0] <= x.shape[1]
    unit = np.eye(min(x.shape))
    for _ in range(rounds):
        square = x @ x.T if wide else x.T @ x  # the smaller of the two
        step = 2.0315 * (square @ square) - 4.7750 * square + 3.4445 * unit
        x = step @ x if wide else x @ step
    return x


def _require_shares(*shares: float) -> None:
    if not all(0 <= share < 1 for share in shares):
        raise GlassnetError(f"The share to keep must be at least 0 and below 1, not {shares}.")


def clipped(gradients: dict[str, Tensor], limit: float) -> dict[str, Tensor]:
    """Shrink all gradients alike if their length, taken as one long vector, is over the limit."""
    length = sqrt(sum((gradient**2).sum() for gradient in gradients.values()))
    shrink = minimum(limit / (length + 1e-6), 1)
    return {name: gradient * shrink for name, gradient in gradients.items()}
