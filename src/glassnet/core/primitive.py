"""What a primitive is: a NumPy function, the shape of its result, and its derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import zip_longest
from operator import attrgetter
from typing import Any

import numpy as np

from glassnet.core.tape import BARE, Array, DType, Node, Options, Shape, Tape, active_tape
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError

_array_of = attrgetter("array")
Derivative = Callable[..., Tensor]
FLOAT32, FLOAT64, BOOL = np.dtype(np.float32), np.dtype(np.float64), np.dtype(bool)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


class Primitive:
    """One of the few operations that everything else is made of.

    There is one derivative for each input: `derivative(grad, result, *inputs, **options)` turns
    the gradient at the result into the gradient at that input. None means that none flows there.
    `prepare` brings the operands to the types that it needs, unless they have their `usual` ones.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *derivatives: Derivative | None,
        shape: Callable[..., Shape] | None = None,
        dtype: Callable[..., DType] = lambda first, *_, **__: first.dtype,
        prepare: Callable[[Sequence[Operand]], list[Tensor]] | None = None,
        usual: tuple[DType | None, ...] = (),
        for_truth: Callable[..., Tensor] | None = None,  # what it means for true and false
        is_view: bool = False,  # its result shares memory with its first input
    ) -> None:
        self.name, self.compute, self.derivatives = name, compute, derivatives
        self.shape = shape or (lambda *inputs, **_: broadcast(*[x.shape for x in inputs]))
        self.dtype, self.is_view, self.for_truth = dtype, is_view, for_truth
        self.prepare = prepare or (lambda operands: [as_tensor(x) for x in operands])
        self.usual = usual or (FLOAT32 if prepare else None,) * len(derivatives)

    def __call__(self, *operands: Operand, **options: Any) -> Tensor:
        tape = active_tape.get()
        if tape is BARE:
            return self.compute(*operands, **options)  # type: ignore[no-any-return]
        if not (inputs := self._as_usual(operands, tape)):
            if self.for_truth and all(map(is_truth, operands)):
                return self.for_truth(*operands)
            inputs = tuple([x.node for x in self.prepare(operands)])
        result = object.__new__(Tensor)
        if tape and tape.shapes_only:
            result.node = tape.postpone(self, inputs, options)
            return result
        array = self.run(inputs, options)
        if tape and tape.keeps_steps:
            result.node = Node(array.shape, array.dtype, array, self, inputs, options)
            tape.nodes.append(result.node)
        else:
            result.node = Node(array.shape, array.dtype, array)
        return result

    def _as_usual(self, operands: tuple[Operand, ...], tape: Tape | None) -> tuple[Node, ...]:
        """The operands' nodes if they need no preparing, as most do not. Otherwise none."""
        nodes = []
        for x, usual in zip(operands, self.usual):  # noqa: B905
            if isinstance(x, Tensor):
                node = x.node
            elif type(x) is int or (type(x) is float and not (tape and tape.read_out)):
                node = Node((), FLOAT32, _constant(x))
            else:
                return ()
            if node.dtype is not usual and (usual is not None or not isinstance(x, Tensor)):
                return ()
            nodes.append(node)
        return tuple(nodes) if len(nodes) == len(operands) else ()

    def run(self, inputs: tuple[Node, ...], options: Options) -> Array:
        try:
            array = self.compute(*map(_array_of, inputs), **options)
        except ValueError:
            self.shape(*inputs, **options)  # if the shapes are at fault, this says how
            raise
        return array if type(array) is np.ndarray else np.asarray(array)

    def __repr__(self) -> str:
        return self.name


@lru_cache(1024)
def _constant(value: float) -> Array:
    array = np.array(value, FLOAT32)
    array.flags.writeable = False
    return array


def broadcast(*shapes: Shape) -> Shape:
    """NumPy's rule: line the shapes up on the right, and stretch any axis of length 1."""
    longest = max(shapes, key=len)
    if all(shape is longest or not shape for shape in shapes):
        return longest
    is_plain = {type(length) for shape in shapes for length in shape} == {int}
    return _remembered(*shapes) if is_plain else _broadcast(*shapes)


def _broadcast(*shapes: Shape) -> Shape:
    result = []
    for lengths in zip_longest(*map(reversed, shapes), fillvalue=1):
        longer = [length for length in lengths if length != 1] or [1]
        if len(set(longer)) > 1:
            raise GlassnetError(f"The shapes {' and '.join(map(str, shapes))} do not fit together.")
        result.append(max(longer, key=lambda n: type(n) is not int))  # keep an int's label, if any
    return tuple(reversed(result))


_remembered = lru_cache(1024)(_broadcast)


def is_truth(x: Any) -> bool:
    return type(x) is bool or getattr(x, "dtype", None) is BOOL


def is_float(dtype: DType) -> bool:
    """True for bfloat16 too, which NumPy does not count among its floats."""
    return dtype.kind not in "biu"


def as_floats(operands: Sequence[Operand]) -> list[Tensor]:
    """Bring operands to float32, or to float64 if a tensor among them is.

    As in PyTorch, a lone float64 number does not widen a float32 array.
    """
    if (same := _if_alike(operands, (FLOAT32, FLOAT64))) is not None:
        return same
    tensors = [_tensor_if_any(x) for x in operands]
    floats = [x for x in tensors if isinstance(x, Tensor) and is_float(x.dtype)]
    deciding = [x for x in floats if x.shape] or floats
    dtype = FLOAT64 if any(x.dtype == FLOAT64 for x in deciding) else FLOAT32
    return [_as(x, dtype) for x in tensors]


def as_numbers(operands: Sequence[Operand]) -> list[Tensor]:
    """Like `as_floats`, except that arithmetic on a tensor of ids or positions stays whole."""
    if (same := _if_alike(operands, (FLOAT32, FLOAT64, INT32, INT64))) is not None:
        return same
    tensors = [_tensor_if_any(x) for x in operands]
    types = [x.dtype for x in tensors if isinstance(x, Tensor)]
    if any(dtype.kind == "i" for dtype in types) and not any(map(is_float, types)):
        others = [np.asarray(x) for x in tensors if not isinstance(x, Tensor)]
        if not any(is_float(x.dtype) for x in others):
            is_wide = INT64 in types or any(np.abs(x).max(initial=0) >= 2**31 for x in others)
            return [_as(x, INT64 if is_wide else INT32) for x in tensors]
    return as_floats(tensors)


def _if_alike(operands: Sequence[Any], allowed: tuple[DType, ...]) -> list[Tensor] | None:
    """Tensors that all have one of these types need nothing done."""
    dtype = None
    for x in operands:
        if not isinstance(x, Tensor) or (dtype is not None and x.node.dtype is not dtype):
            return None
        dtype = x.node.dtype
    return list(operands) if dtype is not None and dtype in allowed else None


def _tensor_if_any(x: Operand) -> Operand:
    """A parameter, or a list with tensors in it, counts as a tensor."""
    if isinstance(x, Tensor | int | float):
        return x
    tensor = crossing.joined(x, active_tape.get())
    return x if tensor is None else tensor


def _as(x: Operand, dtype: DType) -> Tensor:
    if isinstance(x, Tensor):
        return x if x.dtype == dtype else x.astype(dtype)
    return Tensor(x, dtype)


from glassnet.core import crossing  # noqa: E402
