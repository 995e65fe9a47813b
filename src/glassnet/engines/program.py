"""What every engine offers, and the `numpy` engine, which simply calls the function."""

from collections.abc import Callable, Mapping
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


Arguments = Mapping[str, Array | Prefix]
Function = Callable[[dict[str, Tensor]], dict[str, Tensor]]


class Program:
    """A function from named tensors to named tensors.

    A result that has the name of an argument is written over that argument, in place. That is how
    weights change during training and how a cache fills. The other results are returned.
    """

    def __init__(self, function: Function) -> None:
        self.function = function

    def prepare(self, arguments: Arguments) -> None:
        """Do now whatever compiling a call with such arguments would need."""

    def agree(self, number: int) -> int:
        """The first process's number, where several run this program together."""
        return number

    def source(self, arguments: Arguments) -> str:
        """The code that was generated for such arguments."""
        return "# Nothing was generated: this runs step by step on NumPy."

    def __call__(self, arguments: Arguments, repeat: int = 1) -> dict[str, Array]:
        arrays = {
            name: value.array[: value.length] if isinstance(value, Prefix) else value
            for name, value in arguments.items()
        }
        results: dict[str, Array] = {}
        with using(active_tape, None), np.errstate(all="ignore"):
            for _ in range(repeat):
                tensors = self.function({name: Tensor.of(x) for name, x in arrays.items()})
                results = {name: np.asarray(tensor) for name, tensor in tensors.items()}
                for name in results.keys() & arrays.keys():
                    arrays[name][...] = results.pop(name)
        return results
