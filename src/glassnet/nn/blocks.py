"""A transformer block: attention, then a feed-forward network, each added to the residual stream."""

from typing import Any

from numpy.typing import DTypeLike

from glassnet.core.module import Module
from glassnet.core.names import named
from glassnet.core.tensor import Tensor
from glassnet.nn.activations import Activation, find_activation
from glassnet.nn.attention import Attention, Places
from glassnet.nn.layers import activate, dropout, dropout_share
from glassnet.nn.linear import Linear
from glassnet.nn.norms import LayerNorm
from glassnet.nn.starts import Seed, Start, generator


class FeedForward(Module):
    """An ordinary two-layer network. It sees one token at a time."""

    def __init__(self, up: Linear, down: Linear, activation: str | Activation) -> None:
        self.up, self.down, self.activation = up, down, activation

    def hidden(self, x: Tensor) -> Tensor:
        return activate(self.activation, named("z", self.up(x), "token neuron"))

    def forward(self, x: Tensor) -> Tensor:
        a = named("a", self.hidden(x), "token neuron")
        return named("output", self.down(a), "token width")


class GatedFeedForward(FeedForward):
    """Each neuron has two weighted sums: one goes through the activation and scales the other."""

    def __init__(
        self, gate: Linear, up: Linear, down: Linear, activation: str | Activation
    ) -> None:
        self.gate = gate
        super().__init__(up, down, activation)

    def hidden(self, x: Tensor) -> Tensor:
        z, amount = named("z", self.gate(x), "token neuron"), self.up(x)
        return activate(self.activation, z) * amount


class Block(Module):
    """Each part reads a normed copy of the stream and adds its findings, as in GPT-2 and Llama.

    `hidden` is the number of feed-forward neurons, by default four times the width.

    >>> Block(16, heads=4).count_parameters()
    3280
    """

    takes_ids = False
    dropout = 0.0

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        hidden: int | None = None,
        activation: str | Activation = "gelu",
        causal: bool = True,
        bias: bool = True,
        dropout: float = 0.0,
        start: Start = "lecun",
        seed: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        options: Any = {"bias": bias, "start": start, "seed": generator(seed), "dtype": dtype}
        hidden = 4 * width if hidden is None else hidden
        self.attention_norm: Module = LayerNorm(width, bias=bias, dtype=dtype)
        self.attention = Attention(width, heads, causal=causal, **options)
        self.feed_forward_norm: Module = LayerNorm(width, bias=bias, dtype=dtype)
        self.feed_forward = FeedForward(
            Linear(width, hidden, **options),
            Linear(hidden, width, **options),
            find_activation(activation),
        )
        self.dropout = dropout_share(dropout)

    def forward(self, x: Tensor, places: Places | None = None, *, visible: Any = None) -> Tensor:
        found = self.attention(self.attention_norm(x), places, visible=visible)
        x = named("middle", x + dropout(found, self.dropout), "token width")
        found = self.feed_forward(self.feed_forward_norm(x))
        return named("residual", x + dropout(found, self.dropout), "token width")

    def __repr__(self) -> str:
        return repr(self.attention).replace("Attention", "Block")


class NormAfterBlock(Block):
    """The stream itself is normed after each addition, as in BERT."""

    def forward(self, x: Tensor, places: Places | None = None, *, visible: Any = None) -> Tensor:
        found = self.attention(x, places, visible=visible)
        x = named("middle", self.attention_norm(x + found), "token width")
        return named("residual", self.feed_forward_norm(x + self.feed_forward(x)), "token width")
