"""The tensor: a NumPy array whose arithmetic goes through primitives, and so onto the tape."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from glassnet.core.tape import Array, DType, Node, Shape, ValueNeededError
from glassnet.errors import GlassnetError

Axes = int | tuple[int, ...] | None


class Tensor:
    """Numbers that remember how they were calculated. They are float32 unless you ask otherwise.

    >>> x = Tensor([[1, 2], [3, 4]])
    >>> (x @ x.T).sum(axis=0).tolist()
    [16.0, 36.0]
    """

    node: Node
    is_slice = False

    def __init__(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> None:
        array = np.array(values, dtype, order="C")
        array.flags.writeable = False
        self.node = Node(array.shape, array.dtype, array)

    @classmethod
    def of(cls, source: Node | Array) -> Tensor:
        """The tensor for a node, or for an array just as it is: not copied, not converted."""
        tensor = cls.__new__(cls)
        is_node = isinstance(source, Node)
        tensor.node = source if is_node else Node(source.shape, source.dtype, source)  # type: ignore[assignment,arg-type]
        return tensor

    # Shape and type are always known.

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def size(self) -> int:
        return math.prod(self.node.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A single number has no length.")
        return self.shape[0]

    # Reading the numbers leaves the tape: no gradient flows through what is done with them.

    @property
    def array(self) -> Array:
        if self.node.array is None:
            raise ValueNeededError
        return self.node.array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype)  # always a copy, so that the tape's values stay put

    def item(self) -> Any:
        if self.array.size != 1:
            raise GlassnetError(
                f"Python's if, max and math.exp take one number, and this tensor has shape {self.shape}. "
                "gn.where, gn.maximum and gn.exp work on all its numbers at once."
            )
        return self.array.item()

    def tolist(self) -> Any:
        return self.array.tolist()

    def argmax(self, axis: int | None = None) -> Any:
        return self.array.argmax(axis)

    def any(self) -> bool:
        return bool(self.array.any())

    def all(self) -> bool:
        return bool(self.array.all())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"Tensor({np.array2string(self.array, separator=', ', prefix='Tensor(')})"

    # Everything below is shorthand for primitives.

    def __add__(self, other: Operand) -> Tensor:
        return arithmetic.add(self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return arithmetic.subtract(self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return arithmetic.subtract(other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return arithmetic.multiply(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Operand) -> Tensor:
        return arithmetic.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return arithmetic.divide(other, self)

    def __neg__(self) -> Tensor:
        return arithmetic.negative(self)

    def __abs__(self) -> Tensor:
        return functions.absolute(self)

    def __pow__(self, exponent: Operand) -> Tensor:
        return functions.power(self, exponent)

    def __rpow__(self, base: Operand) -> Tensor:
        return functions.power(base, self)

    def __matmul__(self, other: Operand) -> Tensor:
        return functions.dot(self, other)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return functions.dot(other, self)

    def __lt__(self, other: Operand) -> Tensor:
        return arithmetic.less(self, other)

    def __le__(self, other: Operand) -> Tensor:
        return arithmetic.less_equal(self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return arithmetic.less(other, self)

    def __ge__(self, other: Operand) -> Tensor:
        return arithmetic.less_equal(other, self)

    def __eq__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return arithmetic.equal(self, other)

    def __ne__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return ~(self == other)

    def __and__(self, other: Operand) -> Tensor:
        return arithmetic.where(self, other, False)

    def __or__(self, other: Operand) -> Tensor:
        return arithmetic.where(self, True, other)

    def __invert__(self) -> Tensor:
        return arithmetic.where(self, False, True)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return self if self.dtype == dtype else arithmetic.cast(self, dtype=np.dtype(dtype))

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return functions.reduce(arithmetic.total, self, axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return functions.reduce(arithmetic.largest, self, axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return -(-self).max(axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        total = self.sum(axis, keepdims)
        return total / (self.size // total.size)

    def reshape(self, *shape: Any) -> Tensor:
        return functions.reshape(self, shape[0] if shape and np.ndim(shape[0]) else shape)

    def swapaxes(self, first: int, second: int) -> Tensor:
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return layout.transpose(self, order=tuple(order))

    @property
    def T(self) -> Tensor:
        return layout.transpose(self, order=tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> Tensor:
        """Each matrix of a stack transposed."""
        return self.swapaxes(-1, -2)

    def copy(self) -> Tensor:
        return Tensor.of(self.node)

    def __getitem__(self, index: Any) -> Tensor:
        return functions.pick(self, index)

    def __setitem__(self, index: Any, values: Operand) -> None:
        self.node = functions.replace(self, index, values).node  # the old node stays on the tape

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return numpy_calls.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        return numpy_calls.call_function(function, inputs, options)


Operand = Tensor | ArrayLike


def as_tensor(value: Operand, floats: DTypeLike = np.float32) -> Tensor:
    """A tensor as it is, or a copy of anything else with 32-bit whole numbers and such floats."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "iu" and (array.size == 0 or np.abs(array).max() < 2**31):
        return Tensor(array, np.int32)
    return Tensor(array, bool if array.dtype.kind == "b" else floats)


# The primitives are written with tensors, and tensors' operators with primitives.
from glassnet.core import arithmetic, functions, layout, numpy_calls  # noqa: E402
