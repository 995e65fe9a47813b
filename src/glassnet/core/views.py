"""Views. As in NumPy, a slice, transpose or reshape of x is still x: a change to either shows in both."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from glassnet.core import indexing, layout
from glassnet.core.tape import Array, Node, Shape
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError


class View(Tensor):
    """`take(source, how)` makes it, and `put_back(source, how, new)` makes a changed source."""

    __slots__ = ("_made_from", "_node", "how", "put_back", "source", "take", "whole")

    def __init__(
        self, source: Tensor, how: Any, take: Callable[..., Tensor], put_back: Callable[..., Tensor]
    ) -> None:
        self.source, self.how, self.take, self.put_back = source, how, take, put_back
        self.whole: Tensor = source.whole if type(source) is View else source
        self._made_from, self._node = self.whole.node, take(source, how).node

    @property
    def node(self) -> Node:  # type: ignore[override]
        if (now := self.whole.node) is not self._made_from:
            value = Tensor.of(now)
            for view in self._chain()[::-1]:
                value = view.take(value, view.how)
            self._made_from, self._node = now, value.node
        return self._node

    def _chain(self) -> list[View]:
        chain = [self]
        while type(source := chain[-1].source) is View:
            chain.append(source)
        return chain

    def become(self, new: Tensor) -> None:
        for view in self._chain():
            new = view.put_back(view.source, view.how, new)
        self.whole.become(new)

    def in_numpy(self) -> Array:
        """The same view of a blank array, to see how NumPy would lay it out."""
        array = np.empty(self.whole.shape, bool)
        for view in self._chain()[::-1]:
            array = _IN_NUMPY[view.take](array, view.how)
        return array


def _reshape(x: Tensor, shape: Shape) -> Tensor:
    return layout.reshape(x, shape=shape)


def _transpose(x: Tensor, order: tuple[int, ...]) -> Tensor:
    return layout.transpose(x, order=order)


def _transpose_back(_: Tensor, order: tuple[int, ...], new: Tensor) -> Tensor:
    return layout.transpose(new, order=layout.undone(order))


_IN_NUMPY: dict[Any, Callable[[Array, Any], Array]] = {
    _reshape: np.ndarray.reshape,
    _transpose: np.ndarray.transpose,
    indexing.pick: operator.getitem,
}


def picked(x: Tensor, index: Any) -> Tensor:
    """`x[index]`. A single number is a copy, and so is anything picked by a list or a mask."""
    if not indexing.is_plain(index):
        return indexing.pick(x, index)
    view = View(x, index, indexing.pick, indexing.replace)
    return view if view.shape else view.copy()


def transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    return View(x, _axes(tuple(order), len(x.node.shape)), _transpose, _transpose_back)


@cache
def _axes(order: tuple[int, ...], rank: int) -> tuple[int, ...]:
    axes = tuple(int(axis + rank if axis < 0 else axis) for axis in order)
    if sorted(axes) != list(range(rank)):
        raise GlassnetError(f"The order {order} must name each of {rank} axes once.")
    return axes


def reshaped(x: Tensor, lengths: Sequence[int]) -> Tensor:
    """The same numbers in a new shape. One length may be -1, for "whatever is left"."""
    lengths = [n if isinstance(n, int) else operator.index(n) for n in lengths]
    rest = x.size // max(1, math.prod([length for length in lengths if length != -1]))
    shape = tuple([rest if length == -1 else length for length in lengths])
    if math.prod(shape) != x.size or lengths.count(-1) > 1:
        raise GlassnetError(f"Cannot reshape {x.shape} into {tuple(lengths)}: the sizes differ.")
    if type(x) is View:
        try:
            np.reshape(x.in_numpy(), shape, copy=False)
        except ValueError:  # NumPy has to copy here
            return _reshape(x, shape)
    if not x.shape and type(x) is Tensor:
        return _reshape(x, shape)
    return View(x, shape, _reshape, lambda x, _, new: _reshape(new, x.shape))
