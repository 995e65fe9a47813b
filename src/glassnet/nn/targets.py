"""Targets: class numbers, or values in the shape of the outputs. They are never broadcast."""

from typing import Any

import numpy as np

from glassnet.core import crossing
from glassnet.core.arrays import finite_numbers, first_stray, numbers, require_finite
from glassnet.core.layout import reshape
from glassnet.core.primitive import INT32, INT64, is_float
from glassnet.core.tape import Array, DType, Shape, active_tape, current_tape
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import GlassnetError


def wanted_outputs(outputs: Tensor, targets: Operand) -> Tensor:
    """Targets in the shape of the outputs. Class 2 of four becomes [0, 0, 1, 0]."""
    shape, tape = outputs.shape, current_tape()
    if (y := crossing.joined(targets, active_tape.get())) is None:
        array = numbers("target", targets)
        y = Tensor(array, outputs.dtype if is_float(array.dtype) else INT64)
    if y.node.primitive is None and is_float(y.dtype):
        y = tape.check(y, require_finite, "target")
    if are_classes(y.shape, shape):
        labels = tape.check(y, require_labels, shape[-1])
        return one_hot(
            labels if y.shape == shape[:-1] else labels.reshape(shape[:-1]),
            shape[-1],
            outputs.dtype,
        )
    return (y if y.shape == shape else y.reshape(shape)).astype(outputs.dtype)


def one_hot(labels: Tensor, count: int, dtype: DType) -> Tensor:
    column = reshape(labels, shape=(*labels.shape, 1))
    return (
        column
        == Tensor.of(np.arange(count, dtype=labels.dtype if labels.dtype == INT64 else INT32))
    ).astype(dtype)


def checked_targets(targets: Any, shape: Shape, dtype: DType) -> Array:
    """Targets for outputs of this shape: whole class numbers, or values in that same shape."""
    array = numbers("target", targets)
    if not are_classes(array.shape, shape):
        return finite_numbers("target", array, dtype).reshape(shape)
    require_finite(array, "target")
    require_labels(array, shape[-1])
    return array.astype(INT32).reshape(shape[:-1])


def require_labels(labels: Array, count: int) -> None:
    if (wrong := first_stray(labels, count)) is not None:
        raise GlassnetError(
            f"The label {wrong:g} is out of range: with "
            f"{count} outputs, labels are the whole numbers from 0 to {count - 1}."
        )


def are_classes(targets: Shape, outputs: Shape) -> bool:
    """If they were broadcast, a row against a column would compare everything to everything."""
    if targets in (outputs, (*outputs, 1)) or (*targets, 1) == outputs:
        return False
    if outputs and (
        targets == outputs[:-1] or (len(outputs) > 1 and targets == (*outputs[:-1], 1))
    ):
        return True
    raise GlassnetError(
        f"Targets of shape {targets} do not fit outputs of shape {outputs}. "
        "Give one class number for each example, or one value for each output."
    )
