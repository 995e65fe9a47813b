"""A model that is made of glassnet's own parts, as plain data: each part's class and fields."""

from typing import Any

import numpy as np

from glassnet.core.module import Module
from glassnet.core.parameter import Parameter, Statistic
from glassnet.core.tape import Array
from glassnet.models.network import Network
from glassnet.models.neuron import Neuron
from glassnet.nn.activations import ACTIVATIONS
from glassnet.nn.attention import Attention
from glassnet.nn.blocks import Block, FeedForward
from glassnet.nn.layers import Dropout, Layer
from glassnet.nn.linear import Embedding, Linear, Positions
from glassnet.nn.norms import BatchNorm, LayerNorm, RMSNorm

PARTS: dict[str, type[Module]] = {
    part.__name__: part
    for part in (
        *(Network, Neuron, Layer, Linear, Dropout, Embedding, Positions),
        *(LayerNorm, RMSNorm, BatchNorm, Attention, FeedForward, Block),
    )
}


class _NotOurs(Exception):
    pass


def of(model: Module) -> dict[str, Any] | None:
    """None if anything in it is someone's own."""
    names = {id(x): name for name, x in model.named_arrays().items()}

    def described(value: Any) -> Any:
        if isinstance(value, Module) and type(value) in PARTS.values():
            held = {key: x for key, x in vars(value).items() if key not in value.bookkeeping}
            return {
                "part": type(value).__name__,
                "fields": {k: described(x) for k, x in held.items()},
            }
        if id(value) in names:
            return {"statistic" if isinstance(value, Statistic) else "parameter": names[id(value)]}
        if isinstance(value, Parameter) and value.origin and value.origin[1:] == ("transpose", ()):
            return {"transposed": described(value.origin[0])}
        if isinstance(value, np.dtype):
            return {"dtype": value.name}
        if callable(value) and value in ACTIVATIONS.values():
            return {"activation": value.__name__}
        if type(value) is list:
            return [described(x) for x in value]
        if value is None or isinstance(value, str | int | float | np.number):
            return value.item() if isinstance(value, np.number) else value
        raise _NotOurs

    try:
        return described(model)  # type: ignore[no-any-return]
    except _NotOurs:
        return None


def built(tree: dict[str, Any], arrays: dict[str, Array]) -> Module:
    made: dict[str, Parameter] = {}

    def build(value: Any) -> Any:
        match value:
            case {"part": name, "fields": held}:
                return PARTS[name].of(**{key: build(x) for key, x in held.items()})
            case {"parameter": name} | {"statistic": name}:
                kind = Parameter if "parameter" in value else Statistic
                return made.setdefault(name, kind(arrays[name], arrays[name].dtype))
            case {"transposed": source}:
                return build(source).T
            case {"dtype": name}:
                return np.dtype(name)
            case {"activation": name}:
                return ACTIVATIONS[name]
        return [build(x) for x in value] if isinstance(value, list) else value

    model: Module = build(tree)
    return model
