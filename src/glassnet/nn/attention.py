"""Attention: the only place in a transformer where one token learns about another."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glassnet.core.arithmetic import cos, sin, where
from glassnet.core.layout import scatter
from glassnet.core.module import Module
from glassnet.core.names import active_watch, named
from glassnet.core.tape import Array, current_tape
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.errors import GlassnetError, require_whole
from glassnet.nn.activations import softmax
from glassnet.nn.linear import Linear
from glassnet.nn.starts import Seed, Start, generator


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    visible: Tensor | bool = True,
    scaled: bool = True,
) -> Tensor:
    """Mix the values, each weighted by how well its key answers the query.

    Dividing by √width keeps the scores of a wide head from pushing the softmax to extremes.
    """
    scores = per_head(queries, keys.mT) * (1 / math.sqrt(keys.shape[-1]) if scaled else 1)
    scores = named("scores", scores, "head query key")
    pattern = softmax(where(visible, scores, -math.inf))  # each row sums to 1
    return per_head(named("pattern", pattern, "head query key"), values)


def per_head(a: Tensor, b: Tensor) -> Tensor:
    """a @ b, head by head. Newer models let a group of heads in `a` share one in `b`."""
    if a.shape[:-2] == b.shape[:-2]:
        return a @ b
    groups = a.reshape(*b.shape[:-2], -1, *a.shape[-2:]) @ b[..., None, :, :]
    return groups.reshape(*a.shape[:-1], b.shape[-1])


def head_width(width: int, heads: int) -> int:
    require_whole("The number of heads", heads)
    if width % heads:
        raise GlassnetError(f"A width of {width} cannot be split evenly among {heads} heads.")
    return width // heads


class Rotation:
    """Rotary positions: turn each pair of numbers in a vector by an angle that grows with position.

    The dot product of two turned vectors then depends on how far apart their tokens are. Number i
    pairs with number i + width/2.
    """

    def __init__(self, positions: Tensor, frequencies: Array) -> None:
        angles = positions[:, None, None] * Tensor.of(frequencies)  # (token, 1, pair)
        self.cos = cos(angles)
        self.sin = sin(angles) * np.array([[-1.0], [1.0]])

    def __call__(self, x: Tensor) -> Tensor:
        pairs = x.reshape(*x.shape[:-1], 2, -1)  # (u, v) becomes (u cos − v sin, v cos + u sin)
        return (pairs * self.cos + pairs[..., ::-1, :] * self.sin).reshape(x.shape)


@dataclass
class Cache:
    """The keys and values of earlier tokens, so that each token is worked through only once."""

    stored: dict[str, Tensor]  # by name; each is (head, capacity, width)
    positions: Tensor  # of the new tokens
    slots: Tensor  # of all tokens so far, the new ones included

    def extend(self, word: str, new: Tensor) -> Tensor:
        """Write the new tokens' vectors in their places, and return everyone's."""
        name = active_watch.get().path + word  # type: ignore[union-attr]
        self.stored[name] = scatter(self.stored[name], self.positions, new, axis=1, add=False)
        return self.stored[name][:, : self.slots.shape[0]]


@dataclass
class Places:
    """What every block needs to know about where the tokens stand."""

    visible: Tensor | bool  # (query, key); every token sees at least one, so no row is empty
    rotation: Rotation | None = None
    cache: Cache | None = None


def _require_truth(visible: Array) -> None:
    if not np.isin(visible, (0, 1)).all():
        raise GlassnetError(
            "`visible` is true where a query may see a key, and false elsewhere. It is not added to the scores."
        )


class Attention(Module):
    """Several heads attend side by side, each with its own slice of W_Q, W_K and W_V.

    It takes (token, width), or a batch of such. If `causal`, a token sees only itself and those
    before it, as in a GPT. A call may hide more with `visible`: true or false for each (query, key).

    >>> Attention(16, heads=4)(np.ones((5, 16))).shape
    (5, 16)
    """

    takes_ids = False
    query_norm: Module | None = None
    key_norm: Module | None = None

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        causal: bool = True,
        bias: bool = True,
        start: Start = "lecun",
        seed: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        require_whole("The width", width)
        self.head_width, self.causal, rng = head_width(width, heads), causal, generator(seed)
        self.query, self.key, self.value, self.merge = (
            Linear(width, width, bias=bias, start=start, seed=rng, dtype=dtype) for _ in range(4)
        )

    def forward(self, x: Tensor, places: Places | None = None, *, visible: Any = None) -> Tensor:
        places = places or self.places(x, visible)
        queries, keys, values = (self.split(make(x)) for make in (self.query, self.key, self.value))
        if self.query_norm and self.key_norm:
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        if places.rotation:
            queries, keys = places.rotation(queries), places.rotation(keys)
        queries = named("queries", queries, "head token width")  # what each token looks for
        keys = named("keys", keys, "head token width")  # what it can be found by
        values = named("values", values, "head token width")  # what it hands over when found
        if places.cache:
            keys = places.cache.extend("keys", keys)
            values = places.cache.extend("values", values)
        heads = named("heads", attend(queries, keys, values, places.visible), "head token width")
        side_by_side = heads.swapaxes(-3, -2).reshape(*x.shape[:-1], -1)
        return named("output", self.merge(side_by_side), "token width")

    def places(self, x: Tensor, visible: Any) -> Places:
        if x.ndim < 2:
            raise GlassnetError(f"Attention takes one vector for each token, not shape {x.shape}.")
        tokens = x.shape[-2]
        allowed = Tensor(np.tri(tokens) if self.causal else True, bool)
        if visible is None:
            return Places(allowed)
        visible = current_tape().check(as_tensor(visible), _require_truth).astype(bool)
        if visible.ndim != x.ndim or visible.shape[-2:] not in ((tokens, tokens), (1, tokens)):
            raise GlassnetError(
                f"For an input of shape {x.shape}, `visible` needs the axes {'(query, key)' if x.ndim == 2 else '(example, query, key)'}, "
                f"but it has shape {visible.shape}. Any but the last may have length 1: mask[:, None] hides each example's padding."
            )
        itself = np.eye(tokens, dtype=bool)  # so that no row is empty
        return Places(((allowed & visible) | itself)[..., None, :, :])

    def __repr__(self) -> str:
        width = len(self.merge.weight)
        return f"Attention({width}, heads={len(self.query.weight) // self.head_width}, causal={self.causal})"

    def split(self, x: Tensor) -> Tensor:
        """(token, heads × width) becomes (head, token, width)."""
        return x.reshape(*x.shape[:-1], -1, self.head_width).swapaxes(-3, -2)
