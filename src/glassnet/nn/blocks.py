"""A transformer block: attention, then a feed-forward network, each added to the residual stream."""

from glassnet.core.module import Module
from glassnet.core.names import named
from glassnet.core.tensor import Tensor
from glassnet.nn.activations import Activation
from glassnet.nn.attention import Attention, Places
from glassnet.nn.layers import activate
from glassnet.nn.linear import Linear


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
    """Each part reads a normed copy of the stream and adds its findings, as in GPT-2 and Llama."""

    def __init__(
        self,
        attention_norm: Module,
        attention: Attention,
        feed_forward_norm: Module,
        feed_forward: FeedForward,
    ) -> None:
        self.attention_norm, self.attention = attention_norm, attention
        self.feed_forward_norm, self.feed_forward = feed_forward_norm, feed_forward

    def forward(self, x: Tensor, places: Places) -> Tensor:
        x = named("middle", x + self.attention(self.attention_norm(x), places), "token width")
        return named("residual", x + self.feed_forward(self.feed_forward_norm(x)), "token width")


class NormAfterBlock(Block):
    """The stream itself is normed after each addition, as in BERT."""

    def forward(self, x: Tensor, places: Places) -> Tensor:
        x = named("middle", self.attention_norm(x + self.attention(x, places)), "token width")
        return named("residual", self.feed_forward_norm(x + self.feed_forward(x)), "token width")
