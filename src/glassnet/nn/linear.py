"""A weight matrix on its own, and norms: the small parts of a transformer."""

from glassnet.core.arithmetic import sqrt
from glassnet.core.module import Module, Parameter
from glassnet.core.tensor import Tensor
from glassnet.nn.layers import weighted_sum


class Linear(Module):
    """Wx + b, with no activation. The weight is (outputs, inputs)."""

    def __init__(self, weight: Parameter, bias: Parameter | None = None) -> None:
        self.weight, self.bias = weight, bias

    def forward(self, x: Tensor) -> Tensor:
        return weighted_sum(x, self.weight, self.bias)

    def rows(self, ids: Tensor) -> Tensor:
        """The weight as a table to look things up in. An embedding is no more than this."""
        found: Tensor = self.weight[ids]
        return found.astype(self.dtype)


class LayerNorm(Module):
    """Give each token's vector mean 0 and variance 1, then a learnt gain and bias."""

    def __init__(self, gain: Parameter, bias: Parameter | None, epsilon: float) -> None:
        self.gain, self.bias, self.epsilon = gain, bias, epsilon

    def forward(self, x: Tensor) -> Tensor:
        x = unit_size(x - x.mean(-1, keepdims=True), self.epsilon) * self.gain
        return x if self.bias is None else x + self.bias  # type: ignore[no-any-return]


class RMSNorm(Module):
    """The same without the centring: only the vector's length is set."""

    def __init__(self, gain: Parameter, epsilon: float) -> None:
        self.gain, self.epsilon = gain, epsilon

    def forward(self, x: Tensor) -> Tensor:
        return unit_size(x, self.epsilon) * self.gain  # type: ignore[no-any-return]


def unit_size(x: Tensor, epsilon: float) -> Tensor:
    """x / √(mean of x²)."""
    return x * (1 / sqrt((x * x).mean(-1, keepdims=True) + epsilon))
