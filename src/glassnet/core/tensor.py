"""The tensor: a NumPy array whose arithmetic goes through primitives, and so onto the tape."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from glassnet.core.tape import Array, DType, Node, Shape, active_tape, current_tape
from glassnet.errors import GlassnetError

Axes = int | tuple[int, ...] | None


class Tensor:
    """Numbers that remember how they were calculated. They are float32 unless you ask otherwise.

    >>> x = Tensor([[1, 2], [3, 4]])
    >>> (x @ x.T).sum(axis=0).tolist()
    [16.0, 36.0]
    """

    __slots__ = ("node",)
    node: Node

    def __init__(self, values: Operand, dtype: DTypeLike = np.float32) -> None:
        self.node = crossing.bring_in(values, np.dtype(dtype))

    @staticmethod
    def of(source: Node | Array) -> Tensor:
        """The tensor for a node, or for an array just as it is: not copied, not converted."""
        tensor = object.__new__(Tensor)
        is_node = type(source) is Node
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

    # These hand out the numbers themselves, which then have left the tape: see `crossing`.

    @property
    def array(self) -> Array:
        return crossing.read_out(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return crossing.as_array(self, dtype, copy)

    def item(self) -> Any:
        return _only(self.array)

    def tolist(self) -> Any:
        return self.array.tolist()

    def __float__(self) -> float:
        return float(self.item())

    # Text, truth and whole numbers have no slope, so no gradient can get lost in them.

    def peek(self) -> Array:
        if self.node.array is None:
            current_tape().work_out()
        return self.node.array  # type: ignore[return-value]

    def argmax(self, axis: int | None = None, **options: Any) -> Any:
        return self.peek().argmax(axis, **options)

    def argmin(self, axis: int | None = None, **options: Any) -> Any:
        return self.peek().argmin(axis, **options)

    def any(self, *axis: Axes, **options: Any) -> Any:
        return self.peek().any(*axis, **options)

    def all(self, *axis: Axes, **options: Any) -> Any:
        return self.peek().all(*axis, **options)

    def __bool__(self) -> bool:
        return bool(_only(self.peek()))

    def __int__(self) -> int:
        return int(_only(self.peek()))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("Only a single whole number can be used as a count or a place.")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(_only(self.peek()), spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"Tensor({np.array2string(self.peek(), separator=', ', prefix='Tensor(')})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.array, self.dtype)

    def __deepcopy__(self, _: Any = None) -> Tensor:
        return self.copy()

    __copy__ = __deepcopy__

    # Changing a tensor gives it a new node. The old one stays on the tape, for the gradient.

    def become(self, new: Tensor) -> None:
        self.node = new.node

    def __setitem__(self, index: Any, values: Operand) -> None:
        self.become(indexing.replace(self, index, values))

    def fill(self, value: Operand) -> None:
        self[...] = value

    def _in_place(self, new: Tensor) -> Tensor:
        if not self.shape and type(self) is Tensor:  # as in NumPy, a lone number never changes
            return new
        self[...] = new
        return self

    def __iadd__(self, other: Operand) -> Tensor:
        return self._in_place(self + other)

    def __isub__(self, other: Operand) -> Tensor:
        return self._in_place(self - other)

    def __imul__(self, other: Operand) -> Tensor:
        return self._in_place(self * other)

    def __itruediv__(self, other: Operand) -> Tensor:
        return self._in_place(self / other)

    def __ipow__(self, other: Operand) -> Tensor:
        return self._in_place(self**other)

    def __imatmul__(self, other: Operand) -> Tensor:
        return self._in_place(self @ other)

    def __ifloordiv__(self, other: Operand) -> Tensor:
        return self._in_place(self // other)

    def __imod__(self, other: Operand) -> Tensor:
        return self._in_place(self % other)

    def __iand__(self, other: Operand) -> Tensor:
        return self._in_place(self & other)

    def __ior__(self, other: Operand) -> Tensor:
        return self._in_place(self | other)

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

    def __floordiv__(self, other: Operand) -> Tensor:
        return arithmetic.floor_divide(self, other)

    def __mod__(self, other: Operand) -> Tensor:
        return arithmetic.remainder(self, other)

    def __neg__(self) -> Tensor:
        return arithmetic.negative(self)

    def __pos__(self) -> Tensor:
        return self.copy()

    def __abs__(self) -> Tensor:
        return functions.absolute(self)

    def __pow__(self, exponent: Operand) -> Tensor:
        return functions.power(self, exponent)

    def __rpow__(self, base: Operand) -> Tensor:
        return functions.power(base, self)

    def __matmul__(self, other: Operand) -> Tensor:
        return products.matrix_product(self, other)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return products.matrix_product(other, self)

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
        return arithmetic.where(functions.truth(self), functions.truth(other), False)

    def __or__(self, other: Operand) -> Tensor:
        return arithmetic.where(functions.truth(self), True, functions.truth(other))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Tensor:
        return arithmetic.where(functions.truth(self), False, True)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Tensor:
        if self.dtype != dtype:
            return arithmetic.cast(self, dtype=np.dtype(dtype))
        return Tensor.of(self.node) if copy else self

    def copy(self) -> Tensor:
        return arithmetic.copy(self)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return functions.reduce(arithmetic.total, self, axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return functions.reduce(arithmetic.largest, self, axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return -(-self).max(axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        total = self.sum(axis, keepdims=keepdims)
        return total / (self.size // max(1, total.size))

    def reshape(self, *shape: Any, order: str = "C") -> Tensor:
        if order not in ("C", "F"):
            raise GlassnetError(
                f'A tensor has no layout in memory, so the order is "C" or "F", not {order!r}.'
            )
        lengths = _lengths(shape)
        return views.reshaped(self, lengths) if order == "C" else self.T.reshape(lengths[::-1]).T

    def ravel(self, order: str = "C") -> Tensor:
        return self.reshape(-1, order=order)

    def flatten(self, order: str = "C") -> Tensor:
        return self.ravel(order).copy()

    def sort(self, axis: int = -1) -> None:
        self[...] = np.sort(self, axis)

    def __round__(self, digits: int | None = None) -> Any:
        return round(_only(self.peek())) if digits is None else np.round(self, digits)

    def transpose(self, *order: Any) -> Tensor:
        return views.transposed(self, _lengths(order) or range(self.ndim)[::-1])

    def swapaxes(self, first: int, second: int) -> Tensor:
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return views.transposed(self, order)

    @property
    def T(self) -> Tensor:
        return views.transposed(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        """Each matrix of a stack transposed."""
        return self.swapaxes(-1, -2)

    def __getitem__(self, index: Any) -> Tensor:
        return views.picked(self, index)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        """NumPy's other methods, such as `x.std()`, are its functions of the same name."""
        return numpy_calls.method(self, name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return numpy_calls.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        return numpy_calls.call_function(function, inputs, options)


Operand = Tensor | ArrayLike


def _only(array: Array) -> Any:
    if array.size != 1:
        raise GlassnetError(
            f"Python's if, max and math.exp take one number, and this tensor has shape {array.shape}. "
            "gn.where, gn.maximum and gn.exp work on all its numbers at once."
        )
    return array.item()


def _lengths(given: tuple[Any, ...]) -> Any:
    """NumPy takes (2, 3) as well as 2, 3."""
    is_whole = len(given) == 1 and (given[0] is None or isinstance(given[0], tuple | list | range))
    return (given[0] or ()) if is_whole else given


def as_tensor(value: Operand, floats: DTypeLike = np.float32) -> Tensor:
    """A tensor as it is, or a copy of anything else. Whole numbers and truth values stay such."""
    if isinstance(value, Tensor):
        return value
    if (tensor := crossing.joined(value, active_tape.get())) is not None:
        return tensor
    array = np.asarray(value)
    return Tensor(array, {"b": bool, "i": np.int64, "u": np.int64}.get(array.dtype.kind, floats))


# The primitives are written with tensors, and tensors' operators with primitives.
from glassnet.core import (  # noqa: E402
    arithmetic,
    crossing,
    functions,
    indexing,
    numpy_calls,
    products,
    views,
)
