"""Which parts a transformer has, and putting them together."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glassnet.core.module import Module
from glassnet.core.parameter import Parameter
from glassnet.core.tape import Array, Shape
from glassnet.errors import GlassnetError, require_whole
from glassnet.models.transformer import MaskedWordHead, Transformer
from glassnet.nn.attention import Attention
from glassnet.nn.blocks import Block, FeedForward, GatedFeedForward, NormAfterBlock
from glassnet.nn.linear import Linear
from glassnet.nn.norms import LayerNorm, RMSNorm

Weights = Callable[[str, Shape], Array]  # gives the parameter with this name and shape
ALL_BIASES = frozenset({"query", "key", "value", "merge", "gate", "up", "down", "dense", "norm"})


@dataclass(frozen=True)
class Architecture:
    """The sizes, and then the choices. The defaults are GPT-2's."""

    vocabulary: int
    context: int  # the most tokens that it reads at once
    width: int  # of each token's vector
    blocks: int
    heads: int
    shared_heads: int  # of keys and values
    head_width: int
    hidden: int  # neurons in each feed-forward network

    activation: str = "gelu_tanh"
    gated: bool = False
    biases: frozenset[str] = ALL_BIASES
    rms_norm: bool = False
    epsilon: float = 1e-5
    head_norm: bool = False  # queries and keys are normed too
    frequencies: tuple[float, ...] = ()  # of rotary positions; with none, positions are learnt
    tied: bool = True  # the embedding is also the unembedding
    causal: bool = True  # False makes it BERT: every token sees all, and norms come after
    segments: int = 0
    first_position: int = 0
    predicts: bool = True  # False if the file holds no unembedding at all

    def __post_init__(self) -> None:
        require_whole("The number of blocks", self.blocks, most=2000)
        for name in "vocabulary context width heads shared_heads head_width hidden".split():
            require_whole(f"The model's {name.replace('_', ' ')}", getattr(self, name), most=10**8)
        require_whole("The model's number of segments", self.segments, 0, 10**8)
        require_whole("The model's first position", self.first_position, 0, 10**8)
        if not isinstance(self.epsilon, int | float) or not 0 <= self.epsilon < 1:
            raise GlassnetError(f"A norm's epsilon must be from 0 to 1, not {self.epsilon!r}.")
        if not all(isinstance(f, float) and math.isfinite(f) for f in self.frequencies):
            raise GlassnetError("The settings of the rotary positions must be positive numbers.")
        if self.heads % self.shared_heads:
            raise GlassnetError(
                f"{self.heads} heads cannot share {self.shared_heads} sets of keys evenly."
            )


def assemble(
    shape: Architecture, weights: Weights, finish: Callable[[str, Linear], Linear] | None = None
) -> Transformer:
    """Build the model, asking `weights` for each parameter. `finish` may replace a large matrix."""

    def parameter(name: str, size: Shape) -> Parameter:
        return Parameter.over(weights(name, size))

    def linear(name: str, outputs: int, inputs: int) -> Linear:
        biased = name.rpartition(".")[2] in shape.biases
        weight = parameter(f"{name}.weight", (outputs, inputs))
        part = Linear.of(
            weight=weight, bias=parameter(f"{name}.bias", (outputs,)) if biased else None
        )
        return finish(name, part) if finish and name not in ("position", "segment") else part

    def norm(name: str, width: int = shape.width) -> Module:
        gain = parameter(f"{name}.gain", (width,))
        if shape.rms_norm:
            return RMSNorm.of(gain=gain, epsilon=shape.epsilon)
        bias = parameter(f"{name}.bias", (width,)) if "norm" in shape.biases else None
        return LayerNorm.of(gain=gain, bias=bias, epsilon=shape.epsilon)

    def attention(name: str) -> Attention:
        own = shape.heads * shape.head_width
        shared = shape.shared_heads * shape.head_width
        norms = ("query_norm", "key_norm") if shape.head_norm else ()
        return Attention.of(
            query=linear(f"{name}.query", own, shape.width),
            key=linear(f"{name}.key", shared, shape.width),
            value=linear(f"{name}.value", shared, shape.width),
            merge=linear(f"{name}.merge", shape.width, own),
            head_width=shape.head_width,
            causal=shape.causal,
            **{word: norm(f"{name}.{word}", shape.head_width) for word in norms},
        )

    def feed_forward(name: str) -> FeedForward:
        up = linear(f"{name}.up", shape.hidden, shape.width)
        down = linear(f"{name}.down", shape.width, shape.hidden)
        if shape.gated:
            return GatedFeedForward(
                linear(f"{name}.gate", shape.hidden, shape.width), up, down, shape.activation
            )
        return FeedForward(up, down, shape.activation)

    model = Transformer(shape)
    model.embedding = linear("embedding", shape.vocabulary, shape.width)
    if not shape.frequencies:
        model.position = linear("position", shape.first_position + shape.context, shape.width)
    if not shape.causal:
        model.segment = linear("segment", shape.segments, shape.width)
        model.embedding_norm = norm("embedding_norm")
    model.blocks = [
        (Block if shape.causal else NormAfterBlock).of(
            attention_norm=norm(f"blocks.{i}.attention_norm"),
            attention=attention(f"blocks.{i}.attention"),
            feed_forward_norm=norm(f"blocks.{i}.feed_forward_norm"),
            feed_forward=feed_forward(f"blocks.{i}.feed_forward"),
        )
        for i in range(shape.blocks)
    ]
    if shape.causal:
        model.final = norm("final")
    elif shape.predicts:
        model.final = MaskedWordHead(
            linear("final.dense", shape.width, shape.width), shape.activation, norm("final.norm")
        )
        model.output_bias = parameter("output_bias", (shape.vocabulary,))
    if shape.predicts and not shape.tied:
        model.unembedding = linear("unembedding", shape.vocabulary, shape.width)
    return model


def random_weights(shape: Architecture, seed: int, spread: float = 0.02) -> Weights:
    """GPT-2's start: small weights, and smaller still where they add to the residual stream."""
    rng = np.random.default_rng(seed)

    def draw(name: str, size: Shape) -> Array:
        if len(size) == 1:
            return np.full(size, name.endswith("gain"), np.float32)
        adds = name.endswith(("merge.weight", "down.weight"))
        return rng.standard_normal(size, np.float32) * (
            spread / math.sqrt(2 * shape.blocks) if adds else spread
        )

    return draw


def no_weights(name: str, size: Shape) -> Array:
    """A stand-in that has a shape and takes no memory, for counting."""
    return np.broadcast_to(np.float32(0), size)
