"""Layers: many neurons that read the same inputs."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from glassnet.core.arithmetic import where
from glassnet.core.arrays import precision
from glassnet.core.modes import is_training, uniform
from glassnet.core.module import Module
from glassnet.core.names import named
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.errors import GlassnetError
from glassnet.nn.activations import Activation, activation_name, find_activation, softmax
from glassnet.nn.starts import Seed, Start, filled, starting_weights


def weighted_sum(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """z = Wx + b. The weight has one row for each neuron, and x may be a whole batch."""
    require_width(x, weight.shape[-1])
    z = x @ weight.T
    return z if bias is None else z + bias


class Layer(Module):
    """a = φ(Wx + b). With `bias=False` there is no b.

    `start` chooses the random starting weights: "lecun", "he", "xavier", "zeros", a spread, or a
    function of the shape.

    >>> layer = Layer(2, 2, "identity", weight=[[1, 2], [3, 4]], bias=[10, 20])
    >>> layer([1, 1]).tolist()
    [13.0, 27.0]
    """

    takes_ids = False

    def __init__(
        self,
        inputs: int,
        outputs: int,
        activation: str | Activation = "sigmoid",
        *,
        weight: ArrayLike | None = None,
        bias: ArrayLike | bool | None = True,
        dropout: float = 0.0,
        start: Start = "lecun",
        seed: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        self.dtype = precision(dtype)
        self.activation: str | Activation = find_activation(activation)
        self.dropout = dropout_share(dropout)
        self.weight: Any = starting_weights(outputs, inputs, start, seed, dtype)
        self.bias: Any = None if bias is False else filled(outputs, 0, dtype)
        if weight is not None:
            self.weight = weight
        if bias is not None and not isinstance(bias, bool):
            self.bias = bias
        if outputs == 1 and self.activation is softmax:
            raise GlassnetError(
                "Softmax shares 1 among a layer's outputs, so a single output would always be 1. "
                "For yes or no, use one sigmoid output or two softmax outputs."
            )

    def forward(self, x: Tensor) -> Tensor:
        z = named("z", weighted_sum(x, self.weight, self.bias), "neuron")
        a = named("a", activate(self.activation, z), "neuron")
        return dropout(a, self.dropout)

    def __repr__(self) -> str:
        outputs, inputs = self.weight.shape
        extra = ", bias=False" * (self.bias is None) + f", dropout={self.dropout}" * bool(
            self.dropout
        )
        return f"Layer({inputs}, {outputs}, {activation_name(self.activation)!r}{extra})"


class Dropout(Module):
    """While training, silence a random share of the numbers. At other times, do nothing."""

    takes_ids = False

    def __init__(self, share: float) -> None:
        self.share = dropout_share(share)

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.share)

    def __repr__(self) -> str:
        return f"Dropout({self.share})"


def activate(activation: str | Activation, z: Tensor) -> Tensor:
    """a = φ(z), with a check that φ gave one value for each neuron."""
    a = as_tensor(find_activation(activation)(z), z.dtype)
    if a.shape != z.shape:
        name = activation_name(activation)
        raise GlassnetError(f"The activation {name} turned shape {z.shape} into {a.shape}.")
    return a if a.dtype == z.dtype else a.astype(z.dtype)


def dropout(a: Tensor, share: float) -> Tensor:
    """While training, silence a random share of the neurons, and raise the rest to make up."""
    if not share or not is_training():
        return a
    return named("dropped", where(uniform(a.shape) < share, 0, a / (1 - share)), "neuron")


def dropout_share(dropout: float) -> float:
    if isinstance(dropout, str) or not 0 <= dropout < 1:
        raise GlassnetError(f"dropout must be at least 0 and below 1, but it is {dropout}.")
    return dropout


def require_width(x: Tensor, width: int) -> None:
    if x.shape[-1:] != (width,):
        raise GlassnetError(
            f"Expected {width} numbers for each example, but the input has shape "
            f"{x.shape}. Give one example as a flat list, or a batch with one example in each row."
        )
