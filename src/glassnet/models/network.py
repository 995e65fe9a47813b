"""A network: layers in a row, each working on the one before's output."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glassnet.core.arrays import precision
from glassnet.core.module import Module
from glassnet.core.tensor import Tensor
from glassnet.encoded import Encoded
from glassnet.errors import GlassnetError
from glassnet.nn.activations import (
    Activation,
    find_activation,
    identity,
    sigmoid,
    softmax,
    step,
    tanh,
)
from glassnet.nn.layers import Layer
from glassnet.nn.starts import Start, check_sizes, generator

MAX_LAYERS = 1000
Choice = str | Activation


class Network(Module):
    """One adjustable function, made from a list of sizes or from your own layers.

    `activation` is one for each layer, or one for all (SiLU by default). Then `output` sets the last
    layer's. Left out, that is the same again for sigmoid, tanh, step and identity. ReLU and its
    kin make poor outputs, so after them comes softmax, or identity if there is a single output.

    >>> net = Network([784, 16, 16, 10], activation="sigmoid", seed=0)
    >>> net.count_parameters()
    13002
    """

    def __init__(
        self,
        layers: Sequence[int] | Sequence[Module],
        activation: Choice | Sequence[Choice] | None = None,
        *,
        output: Choice | None = None,
        dropout: float = 0.0,
        bias: bool = True,
        start: Start = "lecun",
        seed: int | None = 0,
        dtype: DTypeLike = "float32",
    ) -> None:
        self.dtype = precision(dtype)
        parts: list[Any] = list(layers) if isinstance(layers, Iterable) else [layers]
        if parts and all(isinstance(part, Module) for part in parts):
            widest = max((part.dtype for part in parts), key=lambda dtype: dtype.itemsize)
            is_plain = (activation, output, dropout, bias, start) == (None, None, 0, True, "lecun")
            if not is_plain or self.dtype not in (np.float32, widest):
                raise GlassnetError(
                    "Ready-made layers bring their own activation, dropout, weights and dtype."
                )
            self.layers: list[Any] = parts
            self.dtype = widest
            return
        if any(isinstance(part, Module) or callable(part) for part in parts):
            raise GlassnetError(
                "Give either sizes or parts. An activation goes inside its layer, as in gn.Layer(4, 8, 'relu')."
            )
        if not 2 <= len(parts) <= MAX_LAYERS + 1:
            raise GlassnetError(
                f"Give the number of inputs and then the size of each of 1 to {MAX_LAYERS} layers, "
                "such as [784, 16, 10]."
            )
        check_sizes(parts)
        rng = generator(seed)
        curves = _activations(parts, activation, output)
        self.layers = [
            Layer(
                inputs,
                outputs,
                curve,
                bias=bias,
                dropout=dropout,
                start=start,
                seed=rng,
                dtype=dtype,
            )
            for (inputs, outputs), curve in zip(pairwise(parts), curves, strict=True)
        ]
        self.layers[-1].dropout = 0  # the outputs are the answer, so none is silenced

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x

    def accept(self, x: Any) -> Tensor:
        if "inputs" in self.about and not isinstance(x, Tensor | Encoded):
            raise GlassnetError(
                "This network learnt from a table whose columns were scaled. Give raw rows to gn.predict or "
                "gn.explain. If these numbers are already scaled, wrap them in gn.Tensor."
            )
        return super().accept(x)

    @property
    def takes_ids(self) -> bool:  # type: ignore[override]
        return bool(self.layers[0].takes_ids)

    def __repr__(self) -> str:
        return "Network([\n" + "".join(f"    {layer!r},\n" for layer in self.layers) + "])"


def _activations(
    sizes: list[int], activation: Choice | Sequence[Choice] | None, output: Choice | None
) -> list[Choice]:
    count = len(sizes) - 1
    if activation is not None and not isinstance(activation, str) and not callable(activation):
        if len(activation) != count or output:
            raise GlassnetError(f"Give {count} activations, one for each layer, and no `output`.")
        return list(activation)
    hidden = find_activation(activation or "silu")
    if output is None:
        suits = hidden in (sigmoid, tanh, step, identity) or (count == 1 and activation is not None)
        output = hidden if suits else softmax if sizes[-1] > 1 else identity
    return [*[hidden] * (count - 1), output]
