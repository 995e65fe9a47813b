"""The transformer: embed the tokens, pass them through the blocks, and unembed them into scores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from glassnet.core.layout import gather
from glassnet.core.module import Module
from glassnet.core.names import named
from glassnet.core.tape import Array, current_tape
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError
from glassnet.nn.attention import Cache, Places, Rotation
from glassnet.nn.blocks import Block
from glassnet.nn.layers import activate
from glassnet.nn.linear import Linear, require_ids

if TYPE_CHECKING:
    from glassnet.models.architecture import Architecture


class Transformer(Module):
    """Token ids in, and for each token a score (logit) for every token of the vocabulary out.

    One class serves every family; `architecture.assemble` picks the parts. Optional ones are None.
    Its `about` says where it came from: its "name", its "config" and its "end_ids".
    """

    cost = "softmax-cross-entropy"
    bookkeeping = (*Module.bookkeeping, "_tokenizer")
    end_axes = ("token", "token vocabulary")
    embedding: Linear
    position: Linear | None = None  # a learnt vector for each position, unless they are rotary
    segment: Linear | None = None  # BERT's vector for "this is the first of two texts"
    embedding_norm: Module | None = None
    blocks: list[Block]
    final: Module | None = None  # a norm, or BERT's head
    unembedding: Linear | None = None  # if None, the embedding table is used again
    output_bias: Any = None

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        self._tokenizer: Any = None

    @property
    def tokenizer(self) -> Any:
        return self._tokenizer

    @tokenizer.setter
    def tokenizer(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def forward(
        self,
        ids: Tensor,
        lengths: Any = None,
        cache: Cache | None = None,
        only: Tensor | None = None,
    ) -> Tensor:
        """`lengths` says where padding starts in each row of a batch. `only` picks tokens to score."""
        positions = cache.positions if cache else Tensor(np.arange(ids.shape[-1]), np.int32)
        x = named("embeddings", self.embedding.rows(ids), "token width")  # blind to context
        if self.position:
            x = x + self.position.rows(positions + self.architecture.first_position)
        if self.segment:
            x = x + self.segment.rows(Tensor(0, np.int32))
        if self.embedding_norm:
            x = self.embedding_norm(x)
        x = named("start", x, "token width")

        places = self.places(positions, lengths, cache)
        for block in self.blocks:
            x = block(x, places)
        if not self.architecture.predicts:
            return x
        return named(
            "logits",
            self.unembed(x if only is None else gather(x, only, axis=0)),
            "token vocabulary",
        )

    def unembed(self, x: Tensor) -> Tensor:
        """A token's score is the dot product of its row of W_U with the vector."""
        x = named("final", self.final(x) if self.final else x, "token width")
        scores = (self.unembedding or self.embedding)(x)
        return scores if self.output_bias is None else scores + self.output_bias

    def places(self, positions: Tensor, lengths: Any, cache: Cache | None) -> Places:
        others = cache.slots if cache else positions
        visible: Tensor | bool = True
        if self.architecture.causal:  # no peeking at the token to be predicted (or at padding)
            visible = others <= positions[:, None]
        elif lengths is not None:
            visible = (others < lengths[:, None])[:, None, None]
        frequencies = self.architecture.frequencies
        rotation = Rotation(positions, np.array(frequencies, self.dtype)) if frequencies else None
        return Places(visible, rotation, cache)

    def accept(self, x: Any) -> Tensor:
        if isinstance(x, Tensor):
            return (
                current_tape().check(x, require_ids, self.architecture.vocabulary).astype(np.int32)
            )
        return Tensor.of(self.ids(x))

    def ids(self, text: Any) -> Array:
        """The token ids for a text, or given ids once they are checked."""
        if isinstance(text, str) and not self.tokenizer:
            raise GlassnetError("This model came without a tokenizer.json, so give it token ids.")
        tokens = self.tokenizer.encode(text) if isinstance(text, str) else text
        try:
            ids = np.asarray(tokens)
        except ValueError:
            raise GlassnetError("In a batch of token ids, all rows must be equally long.") from None
        shape = self.architecture
        is_whole = ids.dtype.kind in "iu" or (ids.dtype.kind == "f" and not (ids % 1).any())
        if not ids.size or not is_whole or ids.ndim not in (1, 2):
            raise GlassnetError("Give a text, a list of token ids, or a batch of such lists.")
        if ids.shape[-1] > shape.context:
            raise GlassnetError(
                f"The text has {ids.shape[-1]:,} tokens, but this model reads at most {shape.context:,}."
            )
        if ids.min() < 0 or ids.max() >= shape.vocabulary:
            raise GlassnetError(f"Token ids run from 0 to {shape.vocabulary - 1:,} in this model.")
        return ids.astype(np.int32)

    def __repr__(self) -> str:
        shape = self.architecture
        return (
            f"Transformer({self.about.get('name')!r}: {shape.blocks} blocks of {shape.heads} heads, "
            f"width {shape.width}, {self.count_parameters():,} parameters)"
        )


class MaskedWordHead(Module):
    """BERT's extra layer before the unembedding."""

    def __init__(self, dense: Linear, activation: str, norm: Module) -> None:
        self.dense, self.activation, self.norm = dense, activation, norm

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(activate(self.activation, self.dense(x)))
