"""Joining, cutting and rearranging, composed of primitives. They take NumPy's arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from glassnet.core import layout
from glassnet.core.arithmetic import where
from glassnet.core.primitive import BOOL, as_numbers, is_truth
from glassnet.core.tape import Array, Shape
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError


def _along(axis: int, part: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, part)


def concatenate(parts: Sequence[Operand], axis: int | None = 0) -> Tensor:
    """Join tensors end to end along an axis."""
    tensors = as_numbers(list(parts))
    if axis is None:
        tensors, axis = [x.reshape(-1) for x in tensors], 0
    axis = normalize_axis_index(axis, tensors[0].ndim)
    before = tensors[0].shape[:axis]
    after = tensors[0].shape[axis + 1 :]
    if any(x.shape[:axis] + x.shape[axis + 1 :] != before + after for x in tensors):
        raise GlassnetError(f"Cannot join shapes {[x.shape for x in tensors]} on axis {axis}.")
    if len(tensors) > 4:  # each part costs a copy of the whole, so many are joined in halves
        half = len(tensors) // 2
        tensors = [concatenate(tensors[:half], axis), concatenate(tensors[half:], axis)]
    joined = layout.zeros(tensors[0], (*before, sum(x.shape[axis] for x in tensors), *after))
    start = 0
    for x in tensors:
        joined[_along(axis, slice(start, start := start + x.shape[axis]))] = x
    return joined.astype(BOOL) if all(map(is_truth, parts)) else joined


def stack(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    """Lay tensors of one shape side by side, along a new axis."""
    return concatenate([expand_dims(x, axis) for x in as_numbers(list(parts))], axis)


def hstack(parts: Sequence[Operand]) -> Tensor:
    tensors = [at_least(1, x) for x in as_numbers(list(parts))]
    return concatenate(tensors, min(1, tensors[0].ndim - 1))


def vstack(parts: Sequence[Operand]) -> Tensor:
    return concatenate([at_least(2, x) for x in as_numbers(list(parts))])


def at_least(rank: int, x: Tensor) -> Tensor:
    return x.reshape(*[1] * (rank - x.ndim), *x.shape)


def _blank(shape: Shape) -> Array:
    """An array that takes no memory, for asking NumPy about shapes."""
    return np.broadcast_to(0, shape)


def expand_dims(x: Tensor, axis: Any) -> Tensor:
    return x.reshape(np.expand_dims(_blank(x.shape), axis).shape)


def squeeze(x: Tensor, axis: Any = None) -> Tensor:
    return x.reshape(np.squeeze(_blank(x.shape), axis).shape)


def moveaxis(x: Tensor, source: Any, destination: Any) -> Tensor:
    return x.transpose(np.moveaxis(_blank(tuple(range(x.ndim))), source, destination).shape)


def flip(x: Tensor, axis: Any = None) -> Tensor:
    axes = range(x.ndim) if axis is None else np.arange(x.ndim)[np.atleast_1d(axis)]
    return x[tuple(slice(None, None, -1 if i in axes else None) for i in range(x.ndim))]


def cutting(split: Callable[..., list[Array]]) -> Callable[..., list[Tensor]]:
    """NumPy's `split` or `array_split`, as slices."""

    def cut(x: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
        axis = normalize_axis_index(axis, x.ndim)
        pieces = split(np.arange(x.shape[axis]), indices_or_sections)
        ends = [(int(p[0]), int(p[-1]) + 1) if len(p) else (0, 0) for p in pieces]
        return [x[_along(axis, slice(*pair))] for pair in ends]

    return cut


def moving(function: Callable[..., Array]) -> Callable[..., Tensor]:
    """A NumPy function that only moves numbers about, or fills in zeros, such as `roll` or `diag`.

    It is given the places of x's numbers, counted from 1, and so says where each one goes.
    """

    def move(x: Tensor, *more: Any, **options: Any) -> Tensor:
        def plain(value: Any) -> Any:
            return value.peek() if isinstance(value, Tensor) else value

        numbered = np.arange(1, x.size + 1).reshape(x.shape)
        places = function(numbered, *map(plain, more), **{k: plain(v) for k, v in options.items()})
        moved = layout.gather(x.reshape(-1), places - 1, axis=0)
        return moved if places.all() else where(places > 0, moved, False)

    return move


def pad(x: Tensor, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Tensor:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return moving(np.pad)(x, pad_width, mode)
    if mode != "constant" or np.ndim(constant_values):
        raise NotImplementedError
    widths = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    if np.min(widths, initial=0) < 0:
        raise GlassnetError(f"The padding cannot be negative, but it is {pad_width}.")
    x, border = as_numbers([x, constant_values])
    ends = [(before, before + n, after) for (before, after), n in zip(widths, x.shape, strict=True)]
    padded = layout.stretch(border, shape=tuple(stop + after for _, stop, after in ends))
    padded[tuple(slice(start, stop) for start, stop, _ in ends)] = x
    return padded


def tril(x: Tensor, k: int = 0) -> Tensor:
    """The lower triangle of each matrix, with zeros above it."""
    return where(_triangle(x, k), x, False)


def triu(x: Tensor, k: int = 0) -> Tensor:
    return where(_triangle(x, k - 1), False, x)


def _triangle(x: Tensor, k: int) -> Array:
    return np.tri(x.shape[-min(2, x.ndim)], x.shape[-1], k, bool)


def sort(x: Tensor, axis: int = -1) -> Tensor:
    return moving(np.take_along_axis)(x, np.argsort(x.peek(), axis), axis)


def diff(x: Tensor, n: int = 1, axis: int = -1) -> Tensor:
    axis = normalize_axis_index(axis, x.ndim)
    for _ in range(n):
        x = x[_along(axis, slice(1, None))] - x[_along(axis, slice(-1))]
    return x


def fill_diagonal(x: Tensor, value: Operand) -> None:
    x[(np.arange(min(x.shape)),) * x.ndim] = value


def full_like(x: Tensor, value: Operand, dtype: Any = None) -> Tensor:
    return layout.stretch(as_tensor(value, x.dtype).astype(dtype or x.dtype), shape=x.shape).copy()
