"""Activations: the curve φ that turns a neuron's weighted sum z into its activation a."""

import math
from collections.abc import Callable

from glassnet.core import arithmetic
from glassnet.core.arithmetic import erf, exp, log, logistic, stop_gradient, where
from glassnet.core.primitive import as_floats
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import look_up

Activation = Callable[[Tensor], Tensor]


def _numbers(z: Operand) -> Tensor:
    return as_floats([z])[0]


def identity(z: Operand) -> Tensor:
    """a = z. Layers like this, however many, add up to one linear map."""
    return _numbers(z)


def step(z: Operand) -> Tensor:
    """1 where z is strictly above 0, else 0. It is flat, so it has no slope to learn from.

    >>> step([-1, 0, 2]).tolist()
    [0.0, 0.0, 1.0]
    """
    z = _numbers(z)
    return (z > 0).astype(z.dtype)


def sigmoid(z: Operand) -> Tensor:
    """1 / (1 + e⁻ᶻ): a smooth step from 0 to 1, whose slope is at most 1/4.

    >>> sigmoid([-800, 0, 800]).tolist()
    [0.0, 0.5, 1.0]
    """
    return logistic(z)


def tanh(z: Operand) -> Tensor:
    """(eᶻ − e⁻ᶻ) / (eᶻ + e⁻ᶻ): a smooth step from −1 to 1, centred on zero."""
    return arithmetic.tanh(z)


def relu(z: Operand) -> Tensor:
    """max(z, 0). Its slope stays 1 however large z gets.

    >>> relu([-2, 3]).tolist()
    [0.0, 3.0]
    """
    z = _numbers(z)
    return where(z <= 0, 0, z)


def leaky_relu(z: Operand, slope: float = 0.01) -> Tensor:
    """ReLU with a slight slope below zero, so that a silent neuron can still learn."""
    z = _numbers(z)
    return where(z <= 0, slope * z, z)


def gelu(z: Operand) -> Tensor:
    """z · Φ(z), where Φ(z) is the chance that a standard normal draw falls below z."""
    z = _numbers(z)
    return z * (0.5 + 0.5 * erf(z * math.sqrt(0.5)))


def gelu_tanh(z: Operand) -> Tensor:
    """GELU with Φ approximated by a tanh, as GPT-2 was trained with it."""
    z = _numbers(z)
    return z * (0.5 + 0.5 * tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3)))


def silu(z: Operand) -> Tensor:
    """z · sigmoid(z): a smooth ReLU."""
    z = _numbers(z)
    return z * logistic(z)


def softmax(z: Operand, axis: int = -1) -> Tensor:
    """eᶻⁱ / Σⱼ eᶻʲ along an axis: scores become probabilities that sum to 1.

    >>> [round(p, 6) for p in softmax([900, 901, 902]).tolist()]
    [0.090031, 0.244728, 0.665241]
    """
    exponentials = exp(_shifted(_numbers(z), axis))
    return exponentials / exponentials.sum(axis, keepdims=True)


def log_softmax(z: Operand, axis: int = -1) -> Tensor:
    """log(softmax(z)), right even where the probability itself would round to 0."""
    shifted = _shifted(_numbers(z), axis)
    return shifted - log(exp(shifted).sum(axis, keepdims=True))


def _shifted(z: Tensor, axis: int) -> Tensor:
    """Lowering every score alike changes no probability, and keeps eᶻ from overflowing."""
    return z - stop_gradient(z.max(axis, keepdims=True))


ACTIVATIONS: dict[str, Activation] = {
    function.__name__: function
    for function in (
        identity,
        step,
        sigmoid,
        tanh,
        relu,
        leaky_relu,
        gelu,
        gelu_tanh,
        silu,
        softmax,
    )
}


# The lowest and highest value of those that cannot give every number.
REACH: dict[Activation | None, tuple[float, float]] = {
    **dict.fromkeys([step, sigmoid, softmax], (0, 1)),
    tanh: (-1, 1),
    relu: (0, math.inf),
    **dict.fromkeys([gelu, gelu_tanh], (-0.17, math.inf)),
    silu: (-0.28, math.inf),
}


def find_activation(choice: str | Activation) -> Activation:
    """An activation by name, or your own function of a tensor."""
    if callable(choice):
        return choice
    return look_up("activation", str(choice).lower().replace("-", "_"), ACTIVATIONS)


def activation_name(choice: str | Activation) -> str:
    function = find_activation(choice)
    return getattr(function, "__name__", type(function).__name__)
