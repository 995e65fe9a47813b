"""Plain arrays: making them, and checking what a caller passed in."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glassnet.core.tape import Array, DType, Shape
from glassnet.errors import GlassnetError

CACHE_LINE = 64

# glibc hands freed memory back to the system, and so each step would have to fault it in anew, at
# three times the cost of its arithmetic. Once a block has been freed, it keeps twice that much.
np.empty(30_000_000, np.uint8)


def aligned_zeros(shape: Shape, dtype: DType) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def precision(dtype: DTypeLike) -> DType:
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise GlassnetError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
    return np.dtype(dtype)


def numbers(what: str, values: Any, dtype: DTypeLike | None = None) -> Array:
    """An array of these values, in their own type if none is given and they have one."""
    try:
        array = np.asarray(values)
        if dtype is None and array.dtype.kind in "biuf":
            return array
        with np.errstate(over="ignore"):
            return np.array(array, dtype or float, order="C")
    except (TypeError, ValueError) as error:
        detail = "" if "inhomogeneous" in str(error) else f" ({error})"
        raise GlassnetError(
            f"The {what} must be numbers, in rows of equal length{detail}."
        ) from None


def require_finite(array: Array, what: str) -> None:
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise GlassnetError(
            f"The {what} holds {array[tuple(place)]} at position {place}. Every number must be finite."
        )


def finite_numbers(what: str, values: Any, dtype: DTypeLike) -> Array:
    """A fresh array of these values, or an error that points at the first bad one."""
    require_finite(array := numbers(what, values, dtype), what)
    return array


def first_stray(ids: Array, count: int) -> float | None:
    """The first number that is not one of 0, 1, …, count − 1, if there is any."""
    is_whole = ids.dtype.kind != "f" or not (ids % 1).any()
    if not ids.size or (is_whole and ids.min() >= 0 and ids.max() < count):
        return None
    return float(ids[~np.isin(ids, np.arange(count))].flat[0])
