"""What a primitive is: a NumPy function, the shape of its result, and its derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from glassnet.core.tape import Array, DType, Node, Options, Shape, active_tape
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError

Derivative = Callable[..., Tensor]
FLOAT32, FLOAT64, BOOL = np.dtype(np.float32), np.dtype(np.float64), np.dtype(bool)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


class Primitive:
    """One of the few operations that everything else is made of.

    There is one derivative for each input: `derivative(grad, result, *inputs, **options)` turns
    the gradient at the result into the gradient at that input. None means that none flows there.
    `prepare` brings the operands to the types that it needs.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *derivatives: Derivative | None,
        shape: Callable[..., Shape] | None = None,
        dtype: Callable[..., DType] = lambda first, *_, **__: first.dtype,
        prepare: Callable[[Sequence[Operand]], list[Tensor]] | None = None,
        is_view: bool = False,  # its result shares memory with its first input
    ) -> None:
        self.name, self.compute, self.derivatives = name, compute, derivatives
        self.shape = shape or (lambda *inputs, **_: broadcast(*[x.shape for x in inputs]))
        self.dtype, self.is_view = dtype, is_view
        self.prepare = prepare or (lambda operands: [as_tensor(x) for x in operands])

    def __call__(self, *operands: Operand, **options: Any) -> Tensor:
        inputs = tuple([tensor.node for tensor in self.prepare(operands)])
        tape = active_tape.get()
        if tape and tape.shapes_only:
            return Tensor.of(tape.postpone(self, inputs, options))
        array = self.run(inputs, options)
        if not (tape and tape.keeps_steps):
            return Tensor.of(array)
        tape.nodes.append(node := Node(array.shape, array.dtype, array, self, inputs, options))
        return Tensor.of(node)

    def run(self, inputs: tuple[Node, ...], options: Options) -> Array:
        try:
            return np.asarray(self.compute(*[x.array for x in inputs], **options))
        except ValueError:
            self.shape(*inputs, **options)  # if the shapes are at fault, this says how
            raise

    def __repr__(self) -> str:
        return self.name


def broadcast(*shapes: Shape) -> Shape:
    """NumPy's rule: line the shapes up on the right, and stretch any axis of length 1."""
    result = []
    for lengths in zip_longest(*map(reversed, shapes), fillvalue=1):
        longer = [length for length in lengths if length != 1] or [1]
        if len(set(longer)) > 1:
            raise GlassnetError(f"The shapes {' and '.join(map(str, shapes))} do not fit together.")
        result.append(max(longer, key=lambda n: type(n) is not int))  # keep an int's label, if any
    return tuple(reversed(result))


def is_float(dtype: DType) -> bool:
    """True for bfloat16 too, which NumPy does not count among its floats."""
    return dtype.kind not in "biu"


def as_floats(operands: Sequence[Operand]) -> list[Tensor]:
    """Bring operands to float32, or to float64 if a tensor among them is.

    As in PyTorch, a lone float64 number does not widen a float32 array.
    """
    tensors = [_tensor_if_any(x) for x in operands]
    floats = [x for x in tensors if isinstance(x, Tensor) and is_float(x.dtype)]
    deciding = [x for x in floats if x.shape] or floats
    dtype = FLOAT64 if any(x.dtype == FLOAT64 for x in deciding) else FLOAT32
    return [_as(x, dtype) for x in tensors]


def as_numbers(operands: Sequence[Operand]) -> list[Tensor]:
    """Like `as_floats`, except that arithmetic on a tensor of ids or positions stays whole."""
    tensors = [_tensor_if_any(x) for x in operands]
    types = [x.dtype for x in tensors if isinstance(x, Tensor)]
    if any(dtype.kind == "i" for dtype in types) and not any(map(is_float, types)):
        others = [np.asarray(x) for x in tensors if not isinstance(x, Tensor)]
        if not any(is_float(x.dtype) for x in others):
            is_wide = INT64 in types or any(np.abs(x).max(initial=0) >= 2**31 for x in others)
            return [_as(x, INT64 if is_wide else INT32) for x in tensors]
    return as_floats(tensors)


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
