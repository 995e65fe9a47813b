"""What describes a family."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from glassnet.errors import look_up
from glassnet.models.architecture import Architecture
from glassnet.nn.activations import ACTIVATIONS

Config = dict[str, Any]
THEIR_ACTIVATIONS = {"gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "swish": "silu"}


@dataclass
class Family:
    architecture: Callable[[Config], Architecture]
    # Our name for each module, and theirs. N is a block's number. Several may share one tensor.
    names: dict[str, str]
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
    """Our name for the activation that a config names."""
    return look_up("supported activation", name, {x: x for x in ACTIVATIONS} | THEIR_ACTIVATIONS)
