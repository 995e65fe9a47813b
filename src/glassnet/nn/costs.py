"""Costs: one number that says how wrong the outputs are. Each is a mean over the examples."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from glassnet.core.arithmetic import exp, log, where
from glassnet.core.module import finite_numbers
from glassnet.core.primitive import as_floats, is_float
from glassnet.core.tape import Array, DType, Shape
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import GlassnetError
from glassnet.nn.activations import Squashed, log_softmax

Cost = Callable[[Tensor, Tensor], Tensor]


def quadratic(outputs: Operand, targets: Operand) -> Tensor:
    """C = Σⱼ (aⱼ − yⱼ)². There is no ½, and unlike PyTorch's MSELoss no mean over the outputs.

    >>> quadratic([[1], [2], [4]], [1, 2, 4]).item()
    0.0
    """
    (a,) = as_floats([outputs])
    return _mean_over_examples((a - wanted_outputs(a, targets)) ** 2)


def cross_entropy(scores: Operand, targets: Operand) -> Tensor:
    """C = −log P(right class), where P = softmax(scores). Scores are also called logits.

    >>> cross_entropy([0, 900], 0).item()
    900.0
    """
    (z,) = as_floats([scores.scores if isinstance(scores, Squashed) else scores])
    y = wanted_outputs(z, targets)
    return -_mean_over_examples(where(y == 0, 0, y * log_softmax(z)))  # 0 · log 0 counts as 0


def binary_cross_entropy(scores: Operand, targets: Operand) -> Tensor:
    """C = −Σⱼ [yⱼ log aⱼ + (1 − yⱼ) log(1 − aⱼ)], where each a = sigmoid(score) is a yes or no."""
    (z,) = as_floats([scores.scores if isinstance(scores, Squashed) else scores])
    y = wanted_outputs(z, targets)
    # The same formula with the sigmoid put in, arranged so that no exponential can overflow.
    return _mean_over_examples(where(z < 0, 0, z) - y * z + log(1 + exp(-abs(z))))


def cross_entropy_of_softmax(outputs: Tensor, targets: Tensor) -> Tensor:
    """`cross_entropy` for a network's outputs, which an edit may have cut off from their scores."""
    if isinstance(outputs, Squashed):
        return cross_entropy(outputs, targets)
    y = wanted_outputs(outputs, targets)
    return -_mean_over_examples(y * log(where(y == 0, 1, outputs)))


def cross_entropy_of_sigmoid(outputs: Tensor, targets: Tensor) -> Tensor:
    """The same for sigmoid outputs: each one is a choice between yes and no."""
    if isinstance(outputs, Squashed):
        return binary_cross_entropy(outputs, targets)
    y = wanted_outputs(outputs, targets)
    return cross_entropy_of_softmax(outputs, y) + cross_entropy_of_softmax(1 - outputs, 1 - y)


def _mean_over_examples(terms: Tensor) -> Tensor:
    return terms.sum(-1).mean() if terms.ndim else terms


def wanted_outputs(outputs: Tensor, targets: Operand) -> Tensor:
    """Targets in the shape of the outputs. Class 2 of four becomes [0, 0, 1, 0]."""
    if not isinstance(targets, Tensor):
        targets = Tensor.of(checked_targets(targets, outputs.shape, outputs.dtype))
    if _are_classes(targets.shape, outputs.shape):
        classes = Tensor.of(np.arange(outputs.shape[-1], dtype=np.int32))
        return (targets.reshape(*targets.shape, 1) == classes).astype(outputs.dtype)
    return targets.reshape(outputs.shape).astype(outputs.dtype)


def with_full_targets(cost: Cost) -> Cost:
    """Someone's own cost gets targets in the outputs' shape, so that `a - y` cannot broadcast."""
    if getattr(cost, "__module__", None) == __name__:
        return cost
    return wraps(cost)(lambda outputs, targets: cost(outputs, wanted_outputs(outputs, targets)))


def checked_targets(targets: Any, shape: Shape, dtype: DType) -> Array:
    """Targets for outputs of this shape: whole class numbers, or values in that same shape."""
    array = np.asarray(targets)
    if is_float(array.dtype) or array.dtype == object:
        array = finite_numbers("target", targets, np.float64)
    if len(shape) > 1 and shape[-1] > 1 and array.shape == (*shape[:-1], 1):
        array = array[..., 0]  # class numbers in a column
    if not _are_classes(array.shape, shape):
        return finite_numbers("target", array, dtype).reshape(shape)
    wrong = (array < 0) | (array >= shape[-1]) | (array != array.astype(np.int64))
    if wrong.any():
        raise GlassnetError(
            f"The label {array[wrong].flat[0]:g} is out of range: with {shape[-1]} outputs, "
            f"labels are the whole numbers from 0 to {shape[-1] - 1}."
        )
    return array.astype(np.int32)


def _are_classes(targets: Shape, outputs: Shape) -> bool:
    """Targets are never broadcast: a row against a column would compare everything to everything."""
    if targets in (outputs, (*outputs, 1)) or (*targets, 1) == outputs:
        return False
    if targets == outputs[:-1]:
        return True
    raise GlassnetError(
        f"Targets of shape {targets} do not fit outputs of shape {outputs}. "
        "Give one class number for each example, or one value for each output."
    )
