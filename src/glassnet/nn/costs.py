"""Costs: one number that says how wrong the outputs are. Each is a mean over the examples."""

import math
from collections.abc import Callable

import numpy as np

from glassnet.core.arithmetic import where
from glassnet.core.primitive import as_floats
from glassnet.core.tape import Array, current_tape
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import GlassnetError
from glassnet.nn.activations import log_softmax
from glassnet.nn.logarithms import curve_behind, log_of, log_sigmoid
from glassnet.nn.targets import wanted_outputs

Cost = Callable[[Tensor, Tensor], Tensor]
SUM_TOLERANCE = 0.02  # probabilities that were rounded to two places still pass


def quadratic(outputs: Operand, targets: Operand) -> Tensor:
    """C = Σⱼ (aⱼ − yⱼ)². There is no ½, and unlike PyTorch's MSELoss no mean over the outputs.

    >>> quadratic([[1], [2], [4]], [1, 2, 4]).item()
    0.0
    """
    (a,) = as_floats([outputs])
    return ((a - wanted_outputs(a, targets)) ** 2).sum() / _examples(a)


def cross_entropy(probabilities: Operand, targets: Operand) -> Tensor:
    """C = −log P(right class). For scores that have not been through softmax, see the next.

    >>> print(f"{cross_entropy([0.2, 0.8], 1):.4f}")
    0.2231
    """
    (p,) = as_floats([probabilities])
    if curve_behind(p) != "softmax":
        p = current_tape().check(p, require_distribution, each=False)
    return _surprise(wanted_outputs(p, targets), log_of(p))


def softmax_cross_entropy(scores: Operand, targets: Operand) -> Tensor:
    """`cross_entropy` of softmax(scores), as PyTorch's. Scores are also called logits.

    >>> softmax_cross_entropy([0, 900], 0).item()
    900.0
    """
    (z,) = as_floats([scores])
    return _surprise(wanted_outputs(z, targets), log_softmax(z))


def binary_cross_entropy(probabilities: Operand, targets: Operand) -> Tensor:
    """C = −Σⱼ [yⱼ log aⱼ + (1 − yⱼ) log(1 − aⱼ)], where each aⱼ is the chance of a yes."""
    (a,) = as_floats([probabilities])
    if curve_behind(a) is None:
        a = current_tape().check(a, require_chances)
    y = wanted_outputs(a, targets)
    return _surprise(y, log_of(a)) + _surprise(1 - y, log_of(a, rest=True))


def sigmoid_cross_entropy(scores: Operand, targets: Operand) -> Tensor:
    """`binary_cross_entropy` of sigmoid(scores)."""
    (z,) = as_floats([scores])
    y = wanted_outputs(z, targets)
    return _surprise(y, log_sigmoid(z)) + _surprise(1 - y, log_sigmoid(-z))


def _surprise(y: Tensor, log_p: Tensor) -> Tensor:
    return where(y == 0, 0, y * log_p).sum() / -_examples(y)  # 0 · log 0 counts as 0


def _examples(outputs: Tensor) -> int:
    return math.prod(outputs.shape[:-1])


def require_distribution(p: Array) -> None:
    """Numbers that are no longer finite pass, so that the cost shows what has happened."""
    if not p.ndim or p.shape[-1] < 2:
        raise GlassnetError(
            "cross_entropy chooses among two or more outputs. For one yes or no, use gn.binary_cross_entropy."
        )
    sums = p.sum(-1, np.float64)
    if p.min() < 0 or (abs(sums - 1) > SUM_TOLERANCE).any():
        raise GlassnetError(
            f"cross_entropy takes probabilities, from 0 to 1 and adding up to 1, but these run from {p.min():.4g} "
            f"to {p.max():.4g} and add up to {sums.flat[abs(sums - 1).argmax()]:.4g}. For scores, use "
            "gn.softmax_cross_entropy; for sigmoid outputs, gn.binary_cross_entropy."
        )


def require_chances(a: Array) -> None:
    if a.min() < 0 or a.max() > 1:
        raise GlassnetError(
            f"binary_cross_entropy takes probabilities, from 0 to 1, but these run from {a.min():.4g} to "
            f"{a.max():.4g}. For scores, use gn.sigmoid_cross_entropy."
        )
