"""Norms keep the numbers that flow through a deep network at a steady size."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glassnet.core.arithmetic import sqrt
from glassnet.core.arrays import precision
from glassnet.core.modes import is_training
from glassnet.core.module import Module
from glassnet.core.parameter import Statistic
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError
from glassnet.nn.layers import require_width
from glassnet.nn.starts import filled


class RMSNorm(Module):
    """x / √(mean of x²) for each vector, times a learnt gain."""

    takes_ids = False

    def __init__(self, width: int, *, epsilon: float = 1e-5, dtype: DTypeLike = "float32") -> None:
        self.dtype, self.epsilon = precision(dtype), epsilon
        self.gain: Any = filled(width, 1, dtype)

    def forward(self, x: Tensor) -> Tensor:
        return self.unit_size(x) * self.gain  # type: ignore[no-any-return]

    def unit_size(self, x: Tensor) -> Tensor:
        require_width(x, len(self.gain))
        return x * (1 / sqrt((x * x).mean(-1, keepdims=True) + self.epsilon))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.gain)})"


class LayerNorm(RMSNorm):
    """Give each vector mean 0 and variance 1, then a learnt gain and bias.

    >>> [round(x, 3) for x in LayerNorm(3)([1, 2, 3]).tolist()]
    [-1.225, 0.0, 1.225]
    """

    def __init__(
        self, width: int, *, bias: bool = True, epsilon: float = 1e-5, dtype: DTypeLike = "float32"
    ) -> None:
        super().__init__(width, epsilon=epsilon, dtype=dtype)
        self.bias: Any = filled(width, 0, dtype) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        x = self.unit_size(x - x.mean(-1, keepdims=True)) * self.gain
        return x if self.bias is None else x + self.bias  # type: ignore[no-any-return]


class BatchNorm(Module):
    """Give each neuron mean 0 and variance 1 over the batch, then a learnt gain and bias.

    Outside training there may be no batch. So it keeps running averages, which move by `momentum`
    of the way at each step, and uses those.
    """

    takes_ids = False

    def __init__(
        self,
        width: int,
        *,
        momentum: float = 0.1,
        epsilon: float = 1e-5,
        dtype: DTypeLike = "float32",
    ) -> None:
        if not 0 <= momentum <= 1:
            raise GlassnetError(f"momentum must be from 0 to 1, but it is {momentum}.")
        self.dtype, self.momentum, self.epsilon = precision(dtype), momentum, epsilon
        self.gain: Any = filled(width, 1, dtype)
        self.bias: Any = filled(width, 0, dtype)
        self.mean: Any = Statistic(np.zeros(width), dtype)
        self.variance: Any = Statistic(np.ones(width), dtype)

    def forward(self, x: Tensor) -> Tensor:
        require_width(x, len(self.gain))
        mean, variance = self.measure(x) if is_training() else (self.mean, self.variance)
        return (x - mean) * (self.gain / sqrt(variance + self.epsilon)) + self.bias  # type: ignore[no-any-return]

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        rows = x.reshape(-1, x.shape[-1])
        if (count := len(rows)) < 2:
            raise GlassnetError(
                "Batch norm cannot learn from one example. Use a batch of 2 or more."
            )
        mean = rows.mean(0)
        variance = ((rows - mean) ** 2).mean(0)
        self.mean += self.momentum * (mean - self.mean)
        # A sample's variance is a little too small for the whole, by (count − 1) / count.
        self.variance += self.momentum * (variance * count / (count - 1) - self.variance)
        return mean, variance

    def __repr__(self) -> str:
        return f"BatchNorm({len(self.gain)})"
