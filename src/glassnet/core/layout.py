"""The primitives that move numbers about. Each derivative moves the gradient back again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from glassnet.core.primitive import FLOAT32, INT32, Primitive, as_numbers, broadcast
from glassnet.core.tape import BARE, Array, Node, Shape, active_tape
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError

Slices = tuple[slice, ...]  # one for each axis


def zeros(like: Tensor, shape: Shape) -> Tensor:
    """Zeros of this shape, in the type of `like`."""
    return stretch(
        np.zeros((), like.dtype) if active_tape.get() is BARE else Tensor(0, like.dtype),
        shape=shape,
    )


@cache
def undone(order: tuple[int, ...]) -> tuple[int, ...]:
    """The order of axes that puts these back."""
    return tuple([order.index(axis) for axis in range(len(order))])


def flipped(x: Any) -> Any:
    """Each matrix of a stack transposed."""
    if type(x) is np.ndarray:
        return x.mT
    rank = len(x.shape)
    return transpose(x, order=(*range(rank - 2), rank - 1, rank - 2))


reshape: Primitive = Primitive(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda grad, y, x, shape: reshape(grad, shape=x.shape),
    shape=lambda x, shape: shape,
    is_view=True,
)
transpose: Primitive = Primitive(
    "transpose",
    lambda x, order: x.transpose(order),
    lambda grad, y, x, order: transpose(grad, order=undone(order)),
    shape=lambda x, order: tuple([x.shape[axis] for axis in order]),
    is_view=True,
)


def _stretched_shape(x: Node, shape: Shape) -> Shape:
    if broadcast(x.shape, shape) != shape:
        raise GlassnetError(f"The shapes {x.shape} and {shape} do not fit together.")
    return shape


def _stretch(x: Array, shape: Shape) -> Array:
    """NumPy's broadcasting takes no memory, but for a few numbers it takes longer than copying."""
    if math.prod(shape) > 4096 or x.ndim > len(shape):
        return np.broadcast_to(x, shape)
    stretched = np.empty(shape, x.dtype)
    stretched[...] = x
    return stretched


stretch: Primitive = Primitive(
    "stretch",
    _stretch,
    lambda grad, y, x, shape: grad,  # backpropagation sums over every stretched axis
    shape=_stretched_shape,
    is_view=True,
)


def _sliced_shape(x: Node, slices: Slices) -> Shape:
    shape = []
    for length, part in zip(x.shape, slices, strict=True):
        count = len(range(length)[part])
        # Hand on the very object that gave the length: it may be an int that carries a label.
        shape.append(part.stop if count == part.stop else length if count == length else count)
    return tuple(shape)


def _unslice(grad: Tensor, y: Tensor, x: Tensor, slices: Slices) -> Tensor:
    if y.shape == x.shape:  # nothing was left out; at most an axis was reversed
        return take_slice(grad, slices=slices)
    return update_slice(zeros(grad, x.shape), grad, slices=slices)


def _update_slice(x: Array, part: Array, slices: Slices) -> Array:
    x = x.copy()
    x[slices] = part
    return x


take_slice: Primitive = Primitive(
    "take_slice",
    lambda x, slices: x[slices],
    _unslice,
    shape=_sliced_shape,
    is_view=True,
)
update_slice: Primitive = Primitive(
    "update_slice",
    _update_slice,
    lambda grad, y, x, part, slices: update_slice(grad, 0, slices=slices),
    lambda grad, y, x, part, slices: take_slice(grad, slices=slices),
    shape=lambda x, part, slices: x.shape,
    prepare=as_numbers,
)


def _scatter(x: Array, ids: Array, rows: Array, axis: int, add: bool) -> Array:
    x = x.copy()
    place: Any = (*[slice(None)] * axis, ids)
    if add:
        np.add.at(x, place, rows)  # unlike +=, this counts an id as often as it occurs
    else:
        x[place] = rows
    return x


def _table_ids_and_rows(operands: Sequence[Operand]) -> list[Tensor]:
    table, rows = as_numbers([operands[0], operands[2]])
    return [table, as_tensor(operands[1]).astype(INT32), rows]


gather: Primitive = Primitive(
    "gather",
    np.take,
    lambda grad, y, x, ids, axis: scatter(zeros(grad, x.shape), ids, grad, axis=axis, add=True),
    None,
    shape=lambda x, ids, axis: (*x.shape[:axis], *ids.shape, *x.shape[axis + 1 :]),
    prepare=lambda operands: [as_tensor(operands[0]), as_tensor(operands[1]).astype(INT32)],
    usual=(None, INT32),
)
scatter: Primitive = Primitive(  # without `add` it overwrites, and the ids must all differ
    "scatter",
    _scatter,
    lambda grad, y, x, ids, rows, axis, add: (
        grad if add else scatter(grad, ids, zeros(grad, rows.shape), axis=axis, add=False)
    ),
    None,
    lambda grad, y, x, ids, rows, axis, add: gather(grad, ids, axis=axis),
    shape=lambda x, ids, rows, axis, add: x.shape,
    prepare=_table_ids_and_rows,
    usual=(FLOAT32, INT32, FLOAT32),
)
