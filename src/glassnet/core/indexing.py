"""`x[index]` and `x[index] = values`, with every kind of index that NumPy has."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from glassnet.core import layout
from glassnet.core.arithmetic import where
from glassnet.core.primitive import BOOL, INT32, as_numbers
from glassnet.core.tape import Array, Shape, current_tape
from glassnet.core.tensor import Operand, Tensor


def is_plain(index: Any) -> bool:
    """Whether it has only numbers, slices, None and `...`."""
    return all(
        part is None
        or part is ...
        or (type(part) is not bool and isinstance(part, int | np.integer | slice))
        for part in _parts(index)
    )


def pick(x: Tensor, index: Any) -> Tensor:
    """A copy of `x[index]`."""
    if is_plain(index):
        slices, shape = _as_slices(x, index)
        return layout.reshape(layout.take_slice(x, slices=slices), shape=shape)
    *before, last = _parts(index)
    if all(isinstance(part, slice) and part == slice(None) for part in before) and _is_ids(last):
        if len(before) >= x.ndim:
            raise IndexError(f"Too many indices for a tensor of shape {x.shape}.")
        return layout.gather(x, _checked(last, x.shape[len(before)]), axis=len(before))
    return layout.gather(x.reshape(-1), _places(x.shape, index), axis=0)


def replace(x: Tensor, index: Any, values: Operand) -> Tensor:
    """A copy of `x` after `x[index] = values`."""
    x, values = (x, Tensor(values, BOOL)) if x.dtype == BOOL else _in_one_type(x, values)
    if is_plain(index):
        slices, shape = _as_slices(x, index)
        window = layout.take_slice.shape(x, slices=slices)
        values = layout.reshape(_spread(values, shape), shape=window)
        if window == x.shape and all(part.step is None for part in slices):
            return values.copy()
        return layout.update_slice(x, values, slices=slices).astype(x.dtype)
    if isinstance(index, Tensor) and (index.shape, index.dtype, values.shape) == (
        x.shape,
        BOOL,
        (),
    ):
        return where(index, values, x)
    places = _places(x.shape, tuple(_peeked(part) for part in _parts(index)))
    values = _spread(values, places.shape).reshape(-1)[::-1]
    places, last = np.unique(places.ravel()[::-1], return_index=True)  # the last to be set stays
    flat = layout.scatter(x.reshape(-1), places, values[last], axis=0, add=False)
    return layout.reshape(flat, shape=x.shape).astype(x.dtype)


def _in_one_type(x: Tensor, values: Operand) -> list[Tensor]:
    is_ready = x.dtype.kind == "f" and x.dtype.itemsize >= 4
    return [x, Tensor(values, x.dtype)] if is_ready else as_numbers([x, values])


def _spread(values: Tensor, shape: Shape) -> Tensor:
    """As in NumPy, spare axes of length 1 at the front do no harm."""
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values[0]
    return layout.stretch(values, shape=shape)


def _parts(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _peeked(part: Any) -> Any:
    return part.peek() if isinstance(part, Tensor) else part


def _is_ids(part: Any) -> bool:
    if isinstance(part, Tensor):
        return part.dtype != BOOL
    return isinstance(part, list | np.ndarray) and np.asarray(part).dtype.kind in "iu"


def _checked(ids: Any, length: int) -> Tensor:
    ids = ids if isinstance(ids, Tensor) else Tensor(ids, np.int64)
    return current_tape().check(ids, require_places, length).astype(INT32)


def require_places(ids: Array, length: int) -> None:
    if ids.size and not -length <= ids.min() <= ids.max() < length:
        worst = ids.min() if ids.min() < -length else ids.max()
        raise IndexError(f"The index {worst:g} is out of bounds for an axis of length {length}.")
    if ids.dtype.kind == "f" and (ids % 1).any():
        raise IndexError("An index must be a whole number.")


def _places(shape: Shape, index: Any) -> Any:
    """Where in a flattened array of this shape the index points."""
    parts = [x if isinstance(x, Tensor) and _is_ids(x) else _peeked(x) for x in _parts(index)]
    tensors = {i: part for i, part in enumerate(parts) if isinstance(part, Tensor)}
    # With 0 for each tensor of ids, NumPy finds the places. What the ids add comes on top.
    index = tuple(np.zeros(x.shape, int) if i in tensors else x for i, x in enumerate(parts))
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    grids = np.indices(shape, sparse=True)
    places: Any = (
        sum(
            np.broadcast_to(grid * stride, shape)[index]
            for grid, stride in zip(grids, strides, strict=True)
        )
        if shape
        else np.zeros((), int)[index]
    )
    for i, ids in tensors.items():
        after_dots = any(part is ... for part in parts[:i])
        axis = len(shape) - _axes_used(parts[i:]) if after_dots else _axes_used(parts[:i])
        numbers = np.arange(ids.size).reshape(ids.shape)
        longer = (*shape[:axis], max(1, ids.size), *shape[axis + 1 :])
        which = np.broadcast_to(np.indices(longer, sparse=True)[axis], longer)
        ids = _checked(ids, shape[axis]).reshape(-1)
        ids = layout.gather(ids, which[(*index[:i], numbers, *index[i + 1 :])], axis=0)
        places = where(ids < 0, ids + shape[axis], ids) * strides[axis] + places
    return places if tensors else np.asarray(places)


def _axes_used(parts: list[Any]) -> int:
    used = [part for part in parts if part is not None and part is not ...]
    arrays = [np.asarray(0 if isinstance(part, Tensor | slice) else part) for part in used]
    return sum(array.ndim if array.dtype == BOOL else 1 for array in arrays)


def _as_slices(x: Tensor, index: Any) -> tuple[layout.Slices, Shape]:
    """A plain index as one slice for each axis, and the shape of what it picks."""
    np.broadcast_to(0, x.shape)[index]  # NumPy raises the IndexError, if there is one
    parts = list(_parts(index))
    gap = parts.index(...) if ... in parts else len(parts)
    parts[gap : gap + 1] = [slice(None)] * (x.ndim - _axes_used(parts))
    given = [p for p in parts if p is not None]
    slices = tuple(
        _with_numbers(p) if isinstance(p, slice) else slice(p, p + 1 or None) for p in given
    )
    lengths = iter(layout.take_slice.shape(x, slices=slices))
    shape = [(p, 1 if p is None else next(lengths)) for p in parts]
    return slices, tuple(length for p, length in shape if p is None or isinstance(p, slice))


def _with_numbers(part: slice) -> slice:
    ends = (part.start, part.stop, part.step)
    return slice(*[int(end) if isinstance(end, Tensor) else end for end in ends])
