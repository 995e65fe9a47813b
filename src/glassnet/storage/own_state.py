"""What a module of someone's own keeps besides its parameters: running means, counters, masks."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from glassnet.core import fields
from glassnet.core.module import Module
from glassnet.core.parameter import Parameter
from glassnet.core.randomness import set_state, state_of
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor


def _all_parts(model: Module) -> dict[str, Module]:
    """By the start of their fields' names, with those in fields that start with an underscore."""
    found: dict[str, Module] = {}
    waiting = [("", model)]
    for path, whole in waiting:
        for name, part in whole.named_parts().items():
            if any(part is known for known in found.values()):
                continue
            found[prefix := path + name + "." * bool(name)] = part
            for key, value in vars(part).items():
                inner = fields.contents(value) if isinstance(value, fields.STANDARD) else ()
                held = (
                    [(key, value), *((f"{key}.{i}", x) for i, x in inner)]
                    if key.startswith("_")
                    else []
                )
                waiting += [(f"{prefix}{k}.", x) for k, x in held if isinstance(x, Module)]
    return found


def of(model: Module) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the plain data in its parts' fields."""
    known = {id(x) for x in model.named_arrays().values()}
    arrays: dict[str, Array] = {}
    numbers: dict[str, Any] = {}
    for prefix, part in _all_parts(model).items():
        for key, value in vars(part).items():
            if isinstance(value, np.ndarray | np.generic | Tensor):
                is_listed = id(getattr(value, "whole", value)) in known
                if value.dtype.kind in "biuf" and not is_listed:
                    arrays[prefix + key] = np.array(value)
            elif not type(part).__module__.startswith("glassnet.") and key not in part.bookkeeping:
                if (draws := state_of(value)) is not None:
                    numbers[prefix + key] = draws
                elif value is not None and not isinstance(value, str) and _is_plain(value):
                    numbers[prefix + key] = value
    return arrays, numbers


def _is_plain(value: Any) -> bool:
    """Whether JSON gives it back as it is."""
    if type(value) is dict:
        return all(type(key) is str and _is_plain(x) for key, x in value.items())
    if type(value) is list:
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def places(model: Module, names: Iterable[str]) -> dict[str, tuple[Module, str]]:
    """The part and field for each of these names that can have one."""
    parts = _all_parts(model)
    split = {name: name.rpartition(".") for name in names}
    return {
        name: (parts[a + dot], key)
        for name, (a, dot, key) in split.items()
        if a + dot in parts
        and (
            key.startswith("_")
            or key in vars(parts[a + dot])
            or not type(parts[a + dot]).__module__.startswith("glassnet.")
        )
    }


def put_back(model: Module, values: Mapping[str, Any]) -> None:
    for name, (part, key) in places(model, values).items():
        old, new = vars(part).get(key), values[name]
        if isinstance(old, Parameter):
            old[...] = new
        elif isinstance(new, str):
            if state_of(old) is not None:
                set_state(old, new)
        elif isinstance(old, Tensor):
            vars(part)[key] = Tensor(new, getattr(new, "dtype", old.dtype))
        elif (
            isinstance(old, np.ndarray)
            and old.dtype.kind == "i"
            and np.array_equal(whole := np.asarray(new).astype(old.dtype), new)
        ):
            vars(part)[key] = whole
        else:
            vars(part)[key] = copy.deepcopy(new[()] if isinstance(new, np.ndarray) else new)
