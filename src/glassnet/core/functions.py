"""Everyday array functions, composed of primitives. They need no derivatives of their own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from glassnet.core import layout
from glassnet.core.arithmetic import exp, log, matmul, sqrt, where
from glassnet.core.primitive import Primitive, as_floats, as_numbers
from glassnet.core.tensor import Axes, Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError


def maximum(a: Operand, b: Operand) -> Tensor:
    """The larger of each pair. A tie goes to `b`."""
    a, b = as_numbers([a, b])
    return where(a <= b, b, a)


def minimum(a: Operand, b: Operand) -> Tensor:
    """The smaller of each pair. A tie goes to `b`."""
    a, b = as_numbers([a, b])
    return where(b <= a, b, a)


def absolute(x: Tensor) -> Tensor:
    return where(x < 0, -x, x)


def power(base: Operand, exponent: Operand) -> Tensor:
    """A whole power is repeated multiplication. Any other is exp(exponent · log base)."""
    if isinstance(exponent, Real) and float(exponent).is_integer():
        count = int(float(exponent))
        (base,) = as_numbers([base])
        if count < 0:
            return 1 / power(base, -count)
        if count < 2:
            return base if count else base * 0 + 1
        half = power(base, count // 2)
        return half * half * base if count % 2 else half * half
    if isinstance(exponent, Real) and exponent == 0.5:
        return sqrt(base)
    base, exponent = as_floats([base, exponent])
    size = exp(exponent * log(where(base == 0, 1, abs(base))))  # kept away from log 0
    size = where((base == 0) & (exponent != 0), where(exponent > 0, 0, math.inf), size)
    is_whole, is_even = (x.astype(np.int32) == x for x in (exponent, exponent / 2))
    return where((base >= 0) | is_even, size, where(is_whole, -size, math.nan))


def dot(a: Operand, b: Operand) -> Tensor:
    """`a @ b`: a vector counts as one row on the left, and as one column on the right."""
    a, b = (x if isinstance(x, Tensor) else as_floats([x, y])[0] for x, y in ((a, b), (b, a)))
    if not a.ndim or not b.ndim:
        raise GlassnetError("@ needs vectors or matrices. To multiply by one number, use *.")
    if b.ndim == 1:
        product = dot(a, b.reshape(-1, 1))
        return product.reshape(product.shape[:-1])
    if a.ndim != 2 and b.ndim == 2:  # every row meets the same matrix, so do them all at once
        return matmul(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[-1])
    if a.ndim == 1:
        return matmul(a.reshape(1, -1), b).reshape(*b.shape[:-2], b.shape[-1])
    return matmul(a, b)


def reduce(primitive: Primitive, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    result = primitive(x, axes=tuple(sorted(axes)))
    kept = [length for axis, length in enumerate(x.shape) if axis not in axes]
    return result if keepdims else reshape(result, kept)


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """The same numbers in a new shape. One length may be -1, for "whatever is left"."""
    rest = x.size // max(1, math.prod(length for length in shape if length != -1))
    full = tuple(rest if length == -1 else length for length in shape)
    if math.prod(full) != x.size:
        raise GlassnetError(f"Cannot reshape {x.shape} into {tuple(shape)}: the sizes differ.")
    return layout.reshape(x, shape=full)


def concatenate(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    """Join tensors end to end along an axis."""
    tensors = as_numbers(parts)
    axis = normalize_axis_index(axis, tensors[0].ndim)
    before = tensors[0].shape[:axis]
    after = tensors[0].shape[axis + 1 :]
    if any(x.shape[:axis] + x.shape[axis + 1 :] != before + after for x in tensors):
        raise GlassnetError(f"Cannot join shapes {[x.shape for x in tensors]} on axis {axis}.")
    joined = layout.zeros(tensors[0], (*before, sum(x.shape[axis] for x in tensors), *after))
    start = 0
    for x in tensors:
        joined[(*[slice(None)] * axis, slice(start, start := start + x.shape[axis]))] = x
    return joined


def pick(x: Tensor, index: Any) -> Tensor:
    """`x[index]`, as in NumPy."""
    slices, shape = _plain_index(x, index)
    if slices is not None:
        part = reshape(layout.take_slice(x, slices=slices), shape)
    elif not isinstance(index, tuple) and as_tensor(index).dtype.kind in "iu":
        part = layout.gather(x, index, axis=0)
    else:
        part = layout.gather(x.reshape(-1), _places(x, index), axis=0)
    part.is_slice = True
    return part


def replace(x: Tensor, index: Any, values: Operand) -> Tensor:
    """A copy of `x` after `x[index] = values`."""
    if x.is_slice:
        raise GlassnetError("x[i][j] = … would change only a copy. Write x[i, j] = … instead.")
    x, values = as_numbers([x, values])
    slices, shape = _plain_index(x, index)
    if slices is not None:
        window = layout.take_slice.shape(x, slices=slices)
        values = reshape(layout.stretch(values, shape=tuple(shape)), window)
        return layout.update_slice(x, values, slices=slices)
    places = _places(x, index)
    values = layout.stretch(values, shape=places.shape).reshape(-1)
    places, last = np.unique(
        places.ravel()[::-1], return_index=True
    )  # a place set twice keeps the last
    return layout.scatter(x.reshape(-1), places, values[::-1][last], axis=0, add=False).reshape(
        x.shape
    )


def _places(x: Tensor, index: Any) -> Any:
    """Where in the flattened `x` an index made of masks or lists points."""
    parts = index if isinstance(index, tuple) else (index,)
    plain = tuple(part.array if isinstance(part, Tensor) else part for part in parts)
    return np.arange(x.size).reshape(x.shape)[plain]


def _plain_index(x: Tensor, index: Any) -> tuple[layout.Slices | None, list[int]]:
    """An index of numbers, slices, None and `...`, as one slice per axis and the final shape."""
    parts = list(index) if isinstance(index, tuple) else [index]
    if not all(p is None or p is ... or isinstance(p, int | np.integer | slice) for p in parts):
        return None, []
    np.broadcast_to(0, x.shape)[index]  # NumPy raises the IndexError, if there is one
    gap = parts.index(...) if ... in parts else len(parts)
    parts[gap : gap + 1] = [slice(None)] * (x.ndim - sum(p not in (None, ...) for p in parts))
    given = [p for p in parts if p is not None]
    slices = tuple(p if isinstance(p, slice) else slice(p, p + 1 or None) for p in given)
    lengths = iter(layout.take_slice.shape(x, slices=slices))
    shape = [(p, 1 if p is None else next(lengths)) for p in parts]
    return slices, [length for p, length in shape if p is None or isinstance(p, slice)]
