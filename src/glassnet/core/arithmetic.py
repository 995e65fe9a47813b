"""The primitives that calculate, each with its derivative right under it.

In a derivative, `y` is the primitive's result and `grad` is ∂cost/∂y. The chain rule multiplies
`grad` by the primitive's own slope.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glassnet.core import layout
from glassnet.core.primitive import (
    BOOL,
    FLOAT32,
    FLOAT64,
    Primitive,
    as_floats,
    as_numbers,
    broadcast,
    is_float,
    is_truth,
)
from glassnet.core.tape import Array, DType, Node, Shape
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError, is_installed

add: Primitive = Primitive(
    "add",
    np.add,
    lambda grad, y, a, b: grad,
    lambda grad, y, a, b: grad,
    prepare=as_numbers,
    for_truth=lambda a, b: where(a, True, b),
)
subtract: Primitive = Primitive(
    "subtract",
    np.subtract,
    lambda grad, y, a, b: grad,
    lambda grad, y, a, b: -grad,
    prepare=as_numbers,
)
multiply: Primitive = Primitive(
    "multiply",
    np.multiply,
    lambda grad, y, a, b: grad * b,
    lambda grad, y, a, b: grad * a,
    prepare=as_numbers,
    for_truth=lambda a, b: where(a, b, False),
)
divide: Primitive = Primitive(
    "divide",
    np.divide,
    lambda grad, y, a, b: grad / b,
    lambda grad, y, a, b: -(grad / b) * y,
    prepare=as_floats,
)
negative: Primitive = Primitive(
    "negative",
    np.negative,
    lambda grad, y, x: -grad,
    prepare=as_numbers,
)
floor_divide: Primitive = Primitive(
    "floor_divide",
    np.floor_divide,
    None,
    None,
    prepare=as_numbers,
)
remainder: Primitive = Primitive(
    "remainder",
    np.remainder,
    lambda grad, y, a, b: grad,
    lambda grad, y, a, b: -grad * (a // b),
    prepare=as_numbers,
)


def _curve(name: str, compute: Callable[..., Any], slope: Callable[..., Tensor]) -> Primitive:
    """A function of one number, with its slope written in terms of input x and result y."""
    return Primitive(name, compute, lambda grad, y, x: grad * slope(x, y), prepare=as_floats)


def _logistic(x: Array) -> Any:
    with np.errstate(over="ignore", under="ignore"):  # 1 / (1 + ∞) is 0, which is right
        return 1 / (1 + np.exp(-x))


def _erf(x: Array) -> Any:
    if not is_installed("scipy"):  # Python's own is ten times slower
        return np.vectorize(math.erf, [x.dtype])(x)
    from scipy import special

    return special.erf(x)


exp: Primitive = _curve("exp", np.exp, lambda x, y: y)
log: Primitive = _curve("log", np.log, lambda x, y: 1 / x)
sqrt: Primitive = _curve("sqrt", np.sqrt, lambda x, y: 0.5 / y)
tanh: Primitive = _curve("tanh", np.tanh, lambda x, y: 1 - y * y)
logistic: Primitive = _curve("logistic", _logistic, lambda x, y: y * (1 - y))
erf: Primitive = _curve("erf", _erf, lambda x, y: 2 / math.sqrt(math.pi) * exp(-x * x))
sin: Primitive = _curve("sin", np.sin, lambda x, y: cos(x))
cos: Primitive = _curve("cos", np.cos, lambda x, y: -sin(x))


def _comparison(ufunc: np.ufunc) -> Primitive:
    """True or false has no slope, so no gradient passes through a comparison."""
    return Primitive(ufunc.__name__, ufunc, None, None, dtype=lambda a, b: BOOL, prepare=as_numbers)


less: Primitive = _comparison(np.less)
less_equal: Primitive = _comparison(np.less_equal)
equal: Primitive = _comparison(np.equal)


def _condition_and_choices(operands: Sequence[Operand]) -> list[Tensor]:
    condition, *choices = operands
    if all(map(is_truth, choices)):
        return [as_tensor(x).astype(BOOL) for x in operands]
    return [as_tensor(condition).astype(BOOL), *as_numbers(choices)]


where: Primitive = Primitive(
    "where",
    np.where,
    None,
    lambda grad, y, condition, a, b: where(condition, grad, 0),
    lambda grad, y, condition, a, b: where(condition, 0, grad),
    dtype=lambda condition, a, b: a.dtype,
    prepare=_condition_and_choices,
    usual=(BOOL, FLOAT32, FLOAT32),
)


def _cast_back(grad: Tensor, y: Tensor, x: Tensor, dtype: DType) -> Tensor:
    if y.dtype == BOOL or (is_float(x.dtype) and not is_float(y.dtype)):  # rounding is flat
        return layout.zeros(grad, x.shape)
    return grad.astype(np.float64 if x.dtype == FLOAT64 else np.float32)


cast: Primitive = Primitive(
    "cast",
    lambda x, dtype: x.astype(dtype),
    _cast_back,
    dtype=lambda x, dtype: dtype,
)
copy: Primitive = Primitive(
    "copy",
    np.array,
    lambda grad, y, x: grad,
)
identity: Primitive = Primitive(
    "identity",
    lambda x: x,
    lambda grad, y, x: grad,
    is_view=True,
)
stop_gradient: Primitive = Primitive(
    "stop_gradient",
    np.array,
    None,
)
# shortcut(exact, plain, *skipped): one number by two routes, of which the first rounds less. It
# leaves out some values of the second, whose gradients `backpropagate` then finds by the second.
shortcut: Primitive = Primitive(
    "shortcut",
    lambda exact, *_: exact,
    lambda grad, y, *_: grad,
    shape=lambda exact, *_: exact.shape,
)


def _reduced_shape(x: Node, axes: tuple[int, ...]) -> Shape:
    return tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))


def _share_among_winners(grad: Tensor, y: Tensor, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    winners = (x == y).astype(x.dtype)
    return winners * (grad / total(winners, axes=axes))


total: Primitive = Primitive(
    "total",
    lambda x, axes: np.add.reduce(x, axes, x.dtype, keepdims=True),
    lambda grad, y, x, axes: layout.stretch(grad, shape=x.shape),
    shape=_reduced_shape,
    prepare=as_numbers,
)
largest: Primitive = Primitive(
    "largest",
    lambda x, axes: np.maximum.reduce(x, axes, keepdims=True),
    _share_among_winners,
    shape=_reduced_shape,
    prepare=as_numbers,
)


def _product_shape(a: Node, b: Node) -> Shape:
    if a.shape[-1] != b.shape[-2]:
        raise GlassnetError(
            f"Cannot multiply matrices of shapes {a.shape} and {b.shape}: "
            f"the first has {a.shape[-1]} columns but the second has {b.shape[-2]} rows."
        )
    return (*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


def _factors(operands: Sequence[Operand]) -> list[Tensor]:
    a, b = operands
    if isinstance(b, Tensor) and b.dtype.itemsize < 4 and b.dtype != BOOL:
        return [*as_floats([a]), b]  # weights stored in 8 or 16 bits are widened only in passing
    return as_floats(operands)


def _second_factor(grad: Any, y: Any, a: Any, b: Any) -> Any:
    """aᵀ·grad. For b = Wᵀ it is worked out as (gradᵀ·a)ᵀ, and so lies in memory as W does."""
    if b.node.primitive is layout.transpose if isinstance(b, Tensor) else not b.flags.c_contiguous:
        return layout.flipped(matmul(layout.flipped(grad), a))
    return matmul(layout.flipped(a), grad)


matmul: Primitive = Primitive(
    "matmul",
    lambda a, b: a @ b.astype(a.dtype, copy=False),
    lambda grad, y, a, b: matmul(grad, layout.flipped(b)),
    _second_factor,
    shape=_product_shape,
    prepare=_factors,
    for_truth=lambda a, b: matmul(a.astype(FLOAT32), b) > 0,
)
