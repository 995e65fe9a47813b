"""What a primitive is: a NumPy function, the shape of its result, and its derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from glassnet.core.tape import DType, Node, Shape, active_tape
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError

Derivative = Callable[..., Tensor]
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Primitive:
    """One of the few operations that everything else is made of.

    There is one derivative for each input: `derivative(grad, result, *inputs, **options)` turns
    the gradient at the result into the gradient at that input. None means that none flows there.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *derivatives: Derivative | None,
        shape: Callable[..., Shape] | None = None,
        dtype: Callable[..., DType] = lambda first, *_, **__: first.dtype,
        prepare: Callable[[Sequence[Operand]], list[Tensor]] | None = None,
    ) -> None:
        self.name, self.compute, self.derivatives = name, compute, derivatives
        self.shape = shape or (lambda *inputs, **_: broadcast(*(x.shape for x in inputs)))
        self.dtype = dtype
        self.prepare = prepare or (lambda operands: [as_tensor(x) for x in operands])

    def __call__(self, *operands: Operand, **options: Any) -> Tensor:
        inputs = tuple([tensor.node for tensor in self.prepare(operands)])
        tape = active_tape.get()
        if tape and tape.shapes_only:
            node = Node(self.shape(*inputs, **options), self.dtype(*inputs, **options))
        else:
            try:
                array = np.asarray(self.compute(*[x.array for x in inputs], **options))
            except ValueError:
                self.shape(*inputs, **options)  # if the shapes are at fault, this says how
                raise
            node = Node(array.shape, array.dtype, array)
        if tape:
            node.primitive, node.inputs, node.options = self, inputs, options
            tape.nodes.append(node)
        return Tensor.of(node)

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
    """Bring operands to float32. Only a float64 *tensor* raises them to float64."""
    wide = any(isinstance(x, Tensor) and x.dtype == FLOAT64 for x in operands)
    dtype = FLOAT64 if wide else FLOAT32
    return [x.astype(dtype) if isinstance(x, Tensor) else Tensor(x, dtype) for x in operands]


def as_numbers(operands: Sequence[Operand]) -> list[Tensor]:
    """Like `as_floats`, except that arithmetic on a tensor of ids or positions stays whole."""
    tensors = [x.dtype.kind for x in operands if isinstance(x, Tensor)]
    if "i" in tensors and "f" not in tensors:
        whole = [as_tensor(x) for x in operands]
        if not any(is_float(x.dtype) for x in whole):
            return [x.astype(np.int32) for x in whole]
    return as_floats(operands)
