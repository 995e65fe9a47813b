"""One neuron: weigh the inputs, add a bias, apply the activation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from glassnet.core.arrays import finite_numbers, precision
from glassnet.core.module import Module
from glassnet.core.names import named
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError
from glassnet.nn.activations import Activation, activation_name, find_activation
from glassnet.nn.layers import activate, weighted_sum


class Neuron(Module):
    """z = Σ wᵢxᵢ + b, then a = φ(z).

    A positive weight lets its input push the neuron towards firing, and a negative one holds it
    back. The bias sets how much of a push is needed.

    >>> print(f"{Neuron([0.5, -0.4], bias=0.1)([1, 0]):.6f}")
    0.645656
    """

    takes_ids = False

    def __init__(
        self,
        weights: ArrayLike,
        bias: float = 0.0,
        activation: str | Activation = "sigmoid",
        dtype: DTypeLike = "float32",
    ) -> None:
        self.dtype = precision(dtype)
        self.activation: str | Activation = find_activation(activation)
        self.weight: Any = finite_numbers("weights", weights, self.dtype)
        if self.weight.ndim != 1 or not self.weight.size:
            raise GlassnetError("A neuron's weights are a flat list, with one for each input.")
        self.bias: Any = np.zeros(())
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        z = named("z", weighted_sum(x, self.weight, self.bias))
        return named("a", activate(self.activation, z))

    def __repr__(self) -> str:
        weights = ", ".join(f"{weight:g}" for weight in self.weight)
        return f"Neuron([{weights}], {self.bias:g}, {activation_name(self.activation)!r})"
