"""Where numbers cross the edge of the tape, inwards and outwards.

Numbers that are read out, with `float` or `np.asarray`, are plain numbers with no past. If they
came back in, the gradient would miss their share. So whatever comes in after a read is made to
depend on what was read, by a step that refuses to be differentiated.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from glassnet.core.primitive import Primitive
from glassnet.core.tape import Array, DType, Node, Tape, active_tape
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError


def joined(values: Any, tape: Tape | None) -> Tensor | None:
    """The tensor for a parameter, or for a list with tensors in it. None for plain numbers."""
    if type(values) is np.ndarray:
        return None
    if isinstance(values, Tensor):
        return values
    if hasattr(values, "on_tape"):
        found: Tensor | None = values.on_tape()
        return found
    if tape and isinstance(values, list | tuple) and not set(map(type, values)) <= {int, float}:
        parts = [joined(value, tape) for value in values]
        if any(part is not None for part in parts):
            from glassnet.core.arranging import stack

            return stack(
                [x if part is None else part for x, part in zip(values, parts, strict=True)]
            )
    return None


def bring_in(values: Any, dtype: DType) -> Node:
    tape = active_tape.get()
    if (tensor := joined(values, tape)) is not None:
        return tensor.astype(dtype).copy().node
    array = np.array(values, dtype, order="C")
    array.flags.writeable = False
    node = Node(array.shape, array.dtype, array)
    if tape and tape.read_out and _has_slope(values):
        node.primitive, node.inputs, node.options = OUTSIDE, (tape.read_out,), {}
        tape.nodes.append(node)
    return node


def _has_slope(values: Any) -> bool:
    """Whole numbers and infinities do not move when something else moves a little."""
    array = np.asarray(values)
    return array.dtype.kind not in "biu" and bool(np.isfinite(array.astype(float)).any())


def read_out(x: Tensor) -> Array:
    """The numbers, in an array that cannot be changed."""
    array = x.peek().view()
    array.flags.writeable = False
    tape = active_tape.get()
    if tape:
        tape.must_run()
    if tape and tape.keeps_steps:
        sources = (x.node, tape.read_out) if tape.read_out else (x.node,)
        tape.read_out = Node((), np.dtype(np.float32), np.zeros(()), OUTSIDE, sources, {})
        tape.nodes.append(tape.read_out)
    return array


def as_array(x: Tensor, dtype: DTypeLike | None, copy: bool | None) -> Array:
    """`np.asarray(x)`. NumPy's would be the same memory as x, so writing to this one changes x."""
    array = np.array(read_out(x), dtype)
    tape = active_tape.get()
    if tape is None or copy or array.dtype != x.dtype:
        return array
    if type(x) is not Tensor:  # a view or a parameter: the change could not be passed on
        array.flags.writeable = False
    elif tape.keeps_steps:
        x.node = Node(x.shape, x.dtype, array, LENT, (x.node,), {})
        tape.nodes.append(x.node)
    else:
        x.node = Node(x.shape, x.dtype, array)
    return array


def _refuse(*_: Tensor) -> Tensor:
    raise GlassnetError(
        "No gradient can be given: a tensor's numbers were taken off the tape (by float, math, "
        "np.asarray, .item, a list of tensors given to NumPy, or storing it in a NumPy array), and "
        "plain numbers came back into the calculation afterwards. Calculate with the tensor itself, "
        "as in np.exp(x), np.stack([x, y]), total = total + x or a buffer from np.zeros_like(x). To take numbers off on purpose, "
        "as constants or only to look at them, read them from gn.stop_gradient(x)."
    )


def _if_unchanged(grad: Tensor, y: Any, x: Any) -> Tensor:
    now, before = (value.peek() if isinstance(value, Tensor) else value for value in (y, x))
    return grad if np.array_equal(now, before, equal_nan=True) else _refuse()


OUTSIDE = Primitive("outside", NotImplemented, _refuse, _refuse)
LENT = Primitive("lent", np.array, _if_unchanged)
