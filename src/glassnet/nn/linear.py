"""A weight matrix on its own: to multiply by, or to look rows up in."""

from typing import Any

from numpy.typing import DTypeLike

from glassnet.core.arrays import first_stray, precision
from glassnet.core.layout import gather
from glassnet.core.module import Module
from glassnet.core.names import named
from glassnet.core.tape import Array, current_tape
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.errors import GlassnetError
from glassnet.nn.layers import require_width, weighted_sum
from glassnet.nn.starts import Seed, Start, filled, starting_weights


class Linear(Module):
    """Wx + b, with no activation. The weight is (outputs, inputs)."""

    takes_ids = False

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        bias: bool = True,
        start: Start = "lecun",
        seed: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        self.dtype = precision(dtype)
        self.weight: Any = starting_weights(outputs, inputs, start, seed, dtype)
        self.bias: Any = filled(outputs, 0, dtype) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return weighted_sum(x, self.weight, self.bias)

    def rows(self, ids: Tensor) -> Tensor:
        """The weight as a table to look things up in."""
        return gather(self.weight, ids, axis=0).astype(self.dtype)


class Embedding(Module):
    """A table with one learnt vector for each id, such as a token's. Looking up is all that it does.

    >>> Embedding(27, 8)([[5, 13, 13]]).shape
    (1, 3, 8)
    """

    def __init__(
        self,
        count: int,
        width: int,
        *,
        start: Start = "lecun",
        seed: Seed = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        self.dtype = precision(dtype)
        self.weight: Any = starting_weights(count, width, start, seed, dtype)

    def forward(self, ids: Tensor) -> Tensor:
        ids = current_tape().check(ids, require_ids, len(self.weight))
        return named("vectors", gather(self.weight, ids, axis=0), "width")

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.weight.shape}"


class Positions(Embedding):
    """Add a learnt vector for each place in a sequence: `Positions(context, width)`.

    Attention alone cannot tell which token came first.
    """

    takes_ids = False

    def forward(self, x: Tensor) -> Tensor:
        context, width = self.weight.shape
        require_width(x, width)
        if x.ndim < 2 or x.shape[-2] > context:
            raise GlassnetError(
                f"Expected up to {context} tokens of width {width}, but the input has shape {x.shape}."
            )
        return x + named("vectors", as_tensor(self.weight)[: x.shape[-2]], "token width")


def require_ids(ids: Array, count: int) -> None:
    if (wrong := first_stray(ids, count)) is not None:
        raise GlassnetError(
            f"This embedding has the ids 0 to {count - 1}, so it has no row {wrong:g}."
        )
