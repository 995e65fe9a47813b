"""Views: where a value lies in memory. Reshaping, slicing and transposing only change the view."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from glassnet.core.tape import Array, DType, Node, Shape
from glassnet.engines.capture import Extent


@dataclass(eq=False)
class Buffer:
    """A block of memory: a constant, an argument, or (with neither) room for a passing value."""

    size: int = 0
    constant: Array | None = None
    argument: str | None = None
    merged_into: Buffer | None = None

    @property
    def home(self) -> Buffer:
        buffer = self
        while buffer.merged_into:
            buffer = buffer.merged_into
        return buffer

    @property
    def passing(self) -> bool:
        return self.constant is None and self.argument is None


@dataclass(slots=True)
class View:
    """Element (i, j, …) lies `offset + i·strides[0] + j·strides[1] + …` bytes into the buffer."""

    buffer: Buffer
    shape: Shape
    strides: tuple[int, ...]
    dtype: DType
    offset: int = 0

    @classmethod
    def fresh(cls, shape: Shape, dtype: DType) -> View:
        size = math.prod(shape) * dtype.itemsize
        return cls(Buffer(size), shape, _packed(shape, dtype), dtype)

    def transposed(self, order: tuple[int, ...]) -> View:
        shape, strides = (tuple(x[axis] for axis in order) for x in (self.shape, self.strides))
        return View(self.buffer, shape, strides, self.dtype, self.offset)

    def sliced(self, slices: tuple[slice, ...], shape: Shape) -> View:
        ranges = [range(length)[part] for length, part in zip(self.shape, slices, strict=True)]
        pairs = list(zip(ranges, self.strides, strict=True))
        offset = self.offset + sum(part.start * stride for part, stride in pairs)
        strides = tuple(part.step * stride for part, stride in pairs)
        return View(self.buffer, shape, strides, self.dtype, offset)

    def stretched(self, shape: Shape) -> View:
        """Broadcasting: a stride of 0 reads the same numbers again and again."""
        strides = [
            0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)
        ]
        padded = ([0] * len(shape) + strides)[len(strides) :]
        return View(self.buffer, shape, tuple(padded), self.dtype, self.offset)

    def reshaped(self, shape: Shape) -> View | None:
        """None if the numbers would have to be copied first."""
        if extents(shape) != extents(self.shape):
            raise NotImplementedError("An axis whose length varies cannot be split or merged.")
        if self.strides == _packed(self.shape, self.dtype):
            return View(self.buffer, shape, _packed(shape, self.dtype), self.dtype, self.offset)
        try:  # ask NumPy, about an array that is never read
            ghost = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), self.shape, self.strides)
            return replace(self, shape=shape, strides=np.reshape(ghost, shape, copy=False).strides)
        except ValueError:
            return None

    def is_packed_along(self, axis: int) -> bool:
        return self.shape[axis] == 1 or self.strides[axis] == self.dtype.itemsize

    def same_layout(self, other: View) -> bool:
        """Whether the two would be the same elements, were they in the same buffer."""
        if (self.shape, self.dtype, self.offset) != (other.shape, other.dtype, other.offset):
            return False
        return self.stretched(self.shape).strides == other.stretched(self.shape).strides


@dataclass(eq=False)
class Call:
    """One kernel call, or one step left to NumPy. In `arguments`, a view stands for its address."""

    label: str
    reads: list[View]
    writes: list[View]
    source: str = ""
    arguments: list[Any] = field(default_factory=list)
    parts: int = 1  # threads that share the work
    in_step: bool = False  # it reads each element before writing that same element, and never after
    is_copy: bool = False
    step: Node | None = None


def extents(shape: Shape) -> list[str]:
    return [length.axis for length in shape if isinstance(length, Extent)]


def _packed(shape: Shape, dtype: DType) -> tuple[int, ...]:
    strides = [dtype.itemsize]
    for length in shape[:0:-1]:
        strides.append(strides[-1] * length)
    return tuple(strides[::-1]) if shape else ()


def merge_axes(shape: Shape, strides: list[tuple[int, ...]]) -> tuple[list[int], list[list[int]]]:
    """The fewest nested loops that walk these axes: their lengths, and each operand's strides."""
    lengths: list[int] = []
    columns: list[list[int]] = []
    for axis, length in enumerate(shape):
        column = [operand[axis] for operand in strides]
        if length == 1:
            continue
        fixed = lengths and not isinstance(length, Extent) and not isinstance(lengths[-1], Extent)
        if fixed and columns[-1] == [stride * length for stride in column]:
            lengths[-1] = lengths[-1] * length
            columns[-1] = column
        else:
            lengths.append(length)
            columns.append(column)
    return lengths, [[column[i] for column in columns] for i in range(len(strides))]
