"""What every engine offers, and the `numpy` engine, which simply calls the function."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from glassnet.core.tape import Array, active_tape, using
from glassnet.core.tensor import Tensor


class Prefix(NamedTuple):
    """An argument that is the first `length` rows of `array`. One plan serves every length.

    Arguments with the same `axis` name have the same length. `spare` says that rows beyond it
    would not change the results.
    """

    array: Array
    length: int
    axis: str = "length"
    spare: bool = False


# For a plan that runs between NumPy's products, whose threads need the other cores.
on_one_core: ContextVar[bool] = ContextVar("on_one_core", default=False)

Arguments = Mapping[str, Array | Prefix]
Function = Callable[[dict[str, Tensor]], dict[str, Tensor]]


class Program:
    """A function from named tensors to named tensors.

    A result that has the name of an argument is written over that argument, in place. That is how
    a cache fills. The other results are returned. Parameters are read and written where they are.
    """

    pauses = True  # off if own code runs after a `pause` too
    why_plain: str | None = "this engine runs every step on NumPy"

    def __init__(self, function: Function) -> None:
        self.function = function

    def prepare(self, arguments: Arguments) -> None:
        """Do now whatever compiling a call with such arguments would need."""

    def agree(self, number: int) -> int:
        """The first process's number, where several run this program together."""
        return number

    def source(self, arguments: Arguments) -> str:
        """The code that was generated for such arguments."""
        return f"# Nothing was generated: {self.why_plain}."

    def __call__(self, arguments: Arguments, repeat: int = 1) -> dict[str, Array]:
        arrays = {
            name: value.array[: value.length] if isinstance(value, Prefix) else value
            for name, value in arguments.items()
        }
        results: dict[str, Array] = {}
        with using(active_tape, None), np.errstate(all="ignore"):
            for _ in range(repeat):
                tensors = self.function({name: Tensor.of(x) for name, x in arrays.items()})
                results = delivered({name: np.array(x) for name, x in tensors.items()}, arrays)
        return results


def delivered(results: dict[str, Array], arguments: Mapping[str, Array]) -> dict[str, Array]:
    """The results that are left once the others are written over their arguments."""
    for name in results.keys() & arguments.keys():
        arguments[name][...] = results.pop(name)
    return results
