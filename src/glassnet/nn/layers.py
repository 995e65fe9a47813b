"""Layers: many neurons that read the same inputs."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from glassnet.core.arithmetic import where
from glassnet.core.module import Module, Parameter, precision
from glassnet.core.names import named
from glassnet.core.randomness import uniform
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.errors import GlassnetError, require_whole
from glassnet.nn.activations import Activation, activation_name, find_activation

MAX_PARAMETERS = 500_000_000  # 2 GB in float32, and several times that while training
Seed = int | np.random.Generator | None


def weighted_sum(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """z = Wx + b. The weight has one row for each neuron, and x may be a whole batch."""
    if not x.ndim or x.shape[-1] != weight.shape[-1]:
        raise GlassnetError(
            f"Expected {weight.shape[-1]} numbers for each example, but the input has shape "
            f"{x.shape}. Give one example as a flat list, or a batch with one example in each row."
        )
    z = x @ weight.T
    return z if bias is None else z + bias


class Layer(Module):
    """a = φ(Wx + b).

    >>> layer = Layer(2, 2, "identity", weight=[[1, 2], [3, 4]], bias=[10, 20])
    >>> layer([1, 1]).tolist()
    [13.0, 27.0]
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        activation: str | Activation = "sigmoid",
        *,
        weight: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        dropout: float = 0.0,
        seed: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        check_sizes([inputs, outputs])
        if isinstance(dropout, str) or not 0 <= dropout < 1:
            raise GlassnetError(f"dropout must be at least 0 and below 1, but it is {dropout}.")
        self.dtype = precision(dtype)
        self.activation: str | Activation = find_activation(activation)
        self.dropout = dropout
        # Neurons that start alike would stay alike, so weights start at random. Dividing by
        # √inputs keeps z about as large as one input, however many of them are summed.
        draws = np.random.default_rng(seed).standard_normal((outputs, inputs), np.float32)
        self.weight: Parameter = (draws / math.sqrt(inputs)).astype(self.dtype)
        self.bias: Parameter = np.zeros(outputs)
        if weight is not None:
            self.weight = weight
        if bias is not None:
            self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        z = named("z", weighted_sum(x, self.weight, self.bias), "neuron")
        a = named("a", activate(self.activation, z), "neuron")
        return dropout(a, self.dropout)

    def __repr__(self) -> str:
        outputs, inputs = self.weight.shape
        extra = f", dropout={self.dropout}" if self.dropout else ""
        return f"Layer({inputs}, {outputs}, {activation_name(self.activation)!r}{extra})"


def activate(activation: str | Activation, z: Tensor) -> Tensor:
    """a = φ(z), with a check that φ gave one value for each neuron."""
    a = as_tensor(find_activation(activation)(z.copy()), z.dtype)
    if a.shape != z.shape:
        name = activation_name(activation)
        raise GlassnetError(f"The activation {name} turned shape {z.shape} into {a.shape}.")
    return a.astype(z.dtype)


def dropout(a: Tensor, share: float) -> Tensor:
    """While training, silence a random share of the neurons, and raise the rest to make up."""
    draws = uniform(a.shape) if share else None
    if draws is None:
        return a
    return named("dropped", where(draws < share, 0, a / (1 - share)), "neuron")


def check_sizes(sizes: list[int]) -> None:
    """Refuse impossible layer sizes before any memory is taken for them."""
    for size in sizes:
        require_whole("A layer's size", size)
    count = sum((int(n) + 1) * int(m) for n, m in pairwise(sizes))
    if count > MAX_PARAMETERS:
        raise GlassnetError(
            f"These sizes need {count:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Use fewer or smaller layers."
        )
