"""Training and testing, and the random numbers that training draws."""

from __future__ import annotations

import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from glassnet.core.arithmetic import cos, log, sqrt
from glassnet.core.primitive import INT32
from glassnet.core.randomness import noise, scramble
from glassnet.core.tape import Array, Shape, Tape, active_tape, current_tape, using
from glassnet.core.tensor import Tensor
from glassnet.errors import require_whole


@dataclass
class Mode:
    """Draw number n within a `with` block uses the key `key + n`."""

    is_training: bool
    key: Tensor | None  # without one, each draw gets a key by chance
    tape: Tape | None  # that was open when the block began
    draws: int = 0


active_mode: ContextVar[Mode | None] = ContextVar("active_mode", default=None)


def training_mode(seed: Any = None) -> Any:
    """A `with` block in which dropout drops, and batch norm learns from the batch.

    With a seed, the random numbers in the block are the same each time.

    >>> with training_mode():
    ...     is_training()
    True
    """
    return in_mode(True, _key(seed))


def testing_mode(seed: Any = None) -> Any:
    """A `with` block in which models only answer. That is also what they do outside any block."""
    return in_mode(False, _key(seed))


def _key(seed: Any) -> Tensor | None:
    if seed is None:
        return None
    if not isinstance(seed, Tensor):
        require_whole("The seed", seed, 0, 2**31 - 1)
    # Neighbouring seeds get keys that lie far apart.
    return (noise(Tensor(0, INT32), Tensor(seed, INT32)) * 2**24).astype(INT32) * 128


@contextmanager
def in_mode(is_training: bool, key: Tensor | None) -> Iterator[None]:
    with using(active_mode, Mode(is_training, key, active_tape.get())):
        yield


def is_training() -> bool:
    """For a `forward` that does something else while it learns."""
    mode = active_mode.get()
    if mode is None and (tape := active_tape.get()):
        tape.mode_was_assumed = True
    return mode is not None and mode.is_training


def uniform(shape: Shape | int) -> Tensor:
    """Random numbers from 0 to 1. In `gn.train` they follow from the seed and the step."""
    mode, tape = active_mode.get(), current_tape()
    if mode and mode.key is not None and mode.tape is tape:
        key, mode.draws = mode.key + mode.draws, mode.draws + 1
    else:
        key = tape.varying(_keys_by_chance if mode and mode.tape is tape else _next_keys, (), INT32)
    return noise(key, _places(np.broadcast_shapes(shape)))


def normal(shape: Shape | int) -> Tensor:
    """Random numbers with mean 0 and variance 1, by Box and Muller's method."""
    return sqrt(-2 * log(1 - uniform(shape))) * cos(math.tau * uniform(shape))


@lru_cache(8)
def _places(shape: Shape) -> Tensor:
    return Tensor.of(np.arange(math.prod(shape), dtype=INT32).reshape(shape))


def _next_keys(count: int) -> Array:
    mode = active_mode.get()
    if mode is None or mode.key is None:
        return _keys_by_chance(count)
    mode.draws += count
    return (int(mode.key) + np.arange(mode.draws - count, mode.draws)).astype(INT32)


def _keys_by_chance(count: int) -> Array:
    return np.frombuffer(secrets.token_bytes(4 * count), INT32)


def step_keys(seed: np.uint32, steps: Array) -> Array:
    """A key for each step of a run, with room for 128 draws before the next."""
    keys: Array = (scramble(seed, steps.astype(np.uint32)) << 7).astype(INT32)
    return keys
