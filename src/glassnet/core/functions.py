"""Everyday arithmetic, composed of primitives. It needs no derivatives of its own."""

from __future__ import annotations

import math
from numbers import Real

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from glassnet.core import layout
from glassnet.core.arithmetic import exp, log, sqrt, tanh, where
from glassnet.core.primitive import BOOL, Primitive, as_floats, as_numbers
from glassnet.core.tensor import Axes, Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError


def truth(x: Operand) -> Tensor:
    x = as_tensor(x)
    if x.dtype != BOOL:
        raise GlassnetError(f"&, | and ~ join comparisons, as in (x > 0) & (x < 1), not {x.dtype}.")
    return x


def maximum(a: Operand, b: Operand) -> Tensor:
    """The larger of each pair. A tie goes to `b`, and NaN is passed on."""
    a, b = as_numbers([a, b])
    return where((a <= b) | (b != b), b, a)


def minimum(a: Operand, b: Operand) -> Tensor:
    """The smaller of each pair. A tie goes to `b`, and NaN is passed on."""
    a, b = as_numbers([a, b])
    return where((b <= a) | (b != b), b, a)


def clip(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    x = as_tensor(x).copy() if min is None else maximum(min, x)
    return x if max is None else minimum(max, x)


def sign(x: Tensor) -> Tensor:
    return where(x < 0, -1, where(x > 0, 1, x * 0))


def absolute(x: Tensor) -> Tensor:
    """At 0, where there is a corner, the slope counts as 0."""
    return where(x == 0, 0, where(x < 0, -x, x))


def power(base: Operand, exponent: Operand) -> Tensor:
    """A whole power is repeated multiplication. Any other is exp(exponent · log base)."""
    if isinstance(exponent, Real) and float(exponent).is_integer():
        count = int(float(exponent))
        (base,) = (as_numbers if isinstance(exponent, int | np.integer) else as_floats)([base])
        if count < 0:
            return 1 / power(base, -count)
        if count < 2:
            return base.copy() if count else where(True, 1, base)
        half = base if count < 4 else power(base, count // 2)
        return half * half * base if count % 2 else half * half
    if isinstance(exponent, Real) and exponent == 0.5:
        return sqrt(base)
    base, exponent = as_floats([base, exponent])
    size = exp(exponent * log(where(base == 0, 1, abs(base))))  # kept away from log 0
    at_zero = where(exponent == 1, base, where(exponent < 1, sqrt(base), 0))  # with its slope
    size = where((base == 0) & (exponent != 0), where(exponent > 0, at_zero, math.inf), size)
    is_whole, is_even = (x.astype(np.int32) == x for x in (exponent, exponent / 2))
    return where((base >= 0) | is_even, size, where(is_whole, -size, math.nan))


def log1p(x: Operand) -> Tensor:
    """log(1 + x), with what the addition rounds away put back."""
    (x,) = as_floats([x])
    rounded = 1 + x
    is_small = abs(x) * 2 < 1
    return log(rounded) + where(is_small, x - (rounded - 1), 0) / where(is_small, rounded, 1)


def expm1(x: Operand) -> Tensor:
    """eˣ − 1. Near 0 the subtraction would cancel, so there it is 2t / (1 − t) for t = tanh(x/2)."""
    (x,) = as_floats([x])
    t = tanh(where(abs(x) < 1, x, 0) / 2)
    return where(abs(x) < 1, 2 * t / (1 - t), exp(x) - 1)


def logaddexp(a: Operand, b: Operand) -> Tensor:
    """log(eᵃ + eᵇ), without overflow."""
    a, b = as_floats([a, b])
    return where(a < b, b, a) + log1p(exp(where(a < b, a - b, b - a)))


def reduce(primitive: Primitive, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    shape = x.shape
    if axis is None or type(axis) is int:
        axes = (
            tuple(range(len(shape))) if axis is None else (normalize_axis_index(axis, len(shape)),)
        )
    else:
        axes = tuple(sorted(normalize_axis_tuple(axis, len(shape))))
    result = primitive(x, axes=axes)
    if keepdims:
        return result
    return layout.reshape(result, shape=tuple([n for i, n in enumerate(shape) if i not in axes]))


def var(x: Tensor, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """The mean squared distance from the mean."""
    total = ((x - x.mean(axis, keepdims=True)) ** 2).sum(axis, keepdims=keepdims)
    return total / (x.size // total.size - ddof)


def std(x: Tensor, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return _root(var(x, axis, ddof=ddof, keepdims=keepdims))


def _root(squares: Tensor) -> Tensor:
    """A length. Like `absolute`, it has a corner at 0."""
    return where(squares == 0, 0, sqrt(squares))


def norm(x: Tensor, ord: object = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The length of vectors, or Frobenius's norm of matrices."""
    rank = x.ndim if axis is None else np.size(axis)
    if ord in (None, "fro") or (ord == 2 and rank == 1):
        return _root((x**2.0).sum(axis, keepdims=keepdims))
    if rank != 1 or not isinstance(ord, int | float) or not ord:
        raise NotImplementedError
    if math.isinf(ord):
        return (Tensor.max if ord > 0 else Tensor.min)(abs(x), axis, keepdims=keepdims)
    return (abs(x) ** ord).sum(axis, keepdims=keepdims) ** (1 / ord)


def running(combine: Primitive, x: Tensor, axis: int | None = None) -> Tensor:
    """A running sum or product. Each round takes in a stretch twice as long as the last."""
    (x,) = as_numbers([x.reshape(-1) if axis is None else x])
    x, reach = x.swapaxes(0, axis or 0).copy(), 1
    while reach < len(x):
        x[reach:] = combine(x[reach:], x[:-reach])
        reach *= 2
    return x.swapaxes(0, axis or 0)
