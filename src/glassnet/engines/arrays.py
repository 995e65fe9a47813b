"""Arrays laid out as engines like them."""

import math

import numpy as np

from glassnet.core.tape import Array, DType, Shape

CACHE_LINE = 64


def aligned_zeros(shape: Shape, dtype: DType) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
