"""What describes a family."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from glassnet.errors import GlassnetError, look_up, require_whole
from glassnet.models.architecture import Architecture

Config = dict[str, Any]
ACTIVATIONS = {
    **{name: name for name in ("gelu", "relu", "silu", "tanh", "sigmoid", "leaky_relu")},
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "swish": "silu",
}


@dataclass
class Family:
    architecture: Callable[[Config], Architecture]
    names: dict[
        str, str
    ]  # our module: theirs. N is a block's number. Several may share one tensor.
    prefix: str  # some files have it before the names, and some do not
    fixed: dict[str, list[Any]] = field(default_factory=dict)  # a setting, and the values we handle
    transposed: bool = False  # the blocks' matrices are stored as (inputs, outputs)

    def place(self, name: str) -> tuple[str, int, int]:
        """Their name for our parameter, which slice of that tensor it is, and out of how many."""
        if name in self.names:
            return self.names[name], 0, 1
        module, _, kind = name.rpartition(".")
        number = re.search(r"\d+", module)
        module = re.sub(r"\d+", "N", module)
        sharing = [ours for ours, theirs in self.names.items() if theirs == self.names[module]]
        theirs = self.names[module].replace(".N.", f".{number[0]}." if number else "")
        return f"{theirs}.{kind.replace('gain', 'weight')}", sharing.index(module), len(sharing)


FAMILIES: dict[str, Family] = {}


def activation(name: str) -> str:
    return look_up("supported activation", name, ACTIVATIONS)


def head_width(width: int, heads: int) -> int:
    require_whole("The number of heads", heads)
    if width % heads:
        raise GlassnetError(f"A width of {width} cannot be split evenly among {heads} heads.")
    return width // heads
