"""Random numbers as a function of a key, so that any training step can be repeated exactly."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

import numpy as np

from glassnet.core.primitive import FLOAT32, Primitive
from glassnet.core.tape import Shape, using
from glassnet.core.tensor import Tensor

_draws: ContextVar[tuple[Tensor, Iterator[int]] | None] = ContextVar("draws", default=None)


def scramble(key: Any, place: Any, whole: Any = int) -> Any:
    """24 well-mixed bits from two unsigned 32-bit numbers: MurmurHash3's finaliser, twice."""
    bits = place
    for _ in range(2):
        bits = (bits ^ (bits >> 16)) * whole(0x85EBCA6B)
        bits = (bits ^ (bits >> 13)) * whole(0xC2B2AE35)
        bits = bits ^ (bits >> 16) ^ key
    return bits >> 8


noise = Primitive(
    "noise",
    lambda key, place: scramble(key.view(np.uint32), place.view(np.uint32)).astype(FLOAT32) / 2**24,
    None,
    None,
    dtype=lambda key, place: FLOAT32,
)


@contextmanager
def random_key(key: Tensor) -> Iterator[None]:
    """Inside this block a model is in training: `uniform` draws numbers that depend on the key."""
    with using(_draws, (key, count())):
        yield


def uniform(shape: Shape) -> Tensor | None:
    """Fresh numbers from 0 to 1 while training, and None at all other times."""
    if (draws := _draws.get()) is None:
        return None
    key, counter = draws
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    return noise(key + next(counter), Tensor.of(places))
