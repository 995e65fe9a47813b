"""The tape: every step of a calculation, in the order in which it happened."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from glassnet.core.primitive import Primitive

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]
T = TypeVar("T")


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One value and, if it is on a tape, the step that made it: `primitive(*inputs, **options)`."""

    shape: Shape
    dtype: DType
    array: Array | None = None
    primitive: Primitive | None = None
    inputs: tuple[Node, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class Tape:
    """The steps so far. With `shapes_only`, steps are written down but not worked out."""

    shapes_only: bool = False
    nodes: list[Node] = field(default_factory=list)


class ValueNeededError(BaseException):
    """Code asked for a tensor's numbers while only its shape was known.

    It is no ordinary Exception, so that an `except Exception` in that code cannot hide it.
    """


active_tape: ContextVar[Tape | None] = ContextVar("active_tape", default=None)


@contextmanager
def using(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Set a context variable for the length of a `with` block. Other threads do not see it."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
