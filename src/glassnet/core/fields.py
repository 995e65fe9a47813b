"""Finding what a module holds, in its fields and in any container there."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from functools import partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from glassnet.core.randomness import set_state, state_of
from glassnet.errors import GlassnetError

PLAIN = {int, float, bool, str, bytes, type(None), FunctionType, np.dtypes.Float32DType}
SOLID = (
    *PLAIN,
    np.ndarray,
    np.dtype,
    type,
    ModuleType,
    MethodType,
)  # nothing is looked for in these
STANDARD = (dict, list, tuple, deque, SimpleNamespace)


def contents(holder: Any) -> Any:
    """(key, value) for each thing that an object holds directly."""
    kind = type(holder)
    if issubclass(kind, (list, tuple, deque)):
        return enumerate(holder)
    if issubclass(kind, Mapping):
        return holder.items()
    if issubclass(kind, (set, frozenset)):
        if any(hasattr(x, "forward") for x in holder):
            raise GlassnetError("A set has no order to name its layers by. Keep them in a list.")
        return ()
    if issubclass(kind, SOLID):
        return ()
    if is_dataclass(kind) and kind.__dictoffset__ == 0:  # it has slots
        return [(name, getattr(holder, name)) for name in kind.__dataclass_fields__]
    return vars(holder).items() if kind.__dictoffset__ else ()


def public(holder: Any) -> list[tuple[Any, Any]]:
    """The same without the fields that start with an underscore."""
    if issubclass(type(holder), (list, tuple, deque, Mapping)):
        return list(contents(holder))
    return [pair for pair in contents(holder) if pair[0][:1] != "_"]


def with_changes(holder: Any, changes: dict[Any, Any]) -> Any:
    """The holder with new values under these keys: itself if it can be changed, or else a twin."""
    if isinstance(holder, tuple):
        values = [changes.get(key, value) for key, value in enumerate(holder)]
        return getattr(type(holder), "_make", type(holder))(values)
    for key, value in changes.items():
        (holder if isinstance(holder, list | deque | Mapping) else vars(holder))[key] = value  # type: ignore[index]
    return holder


def remembered(holders: Iterable[Any]) -> Callable[[], None]:
    """A function that puts these objects' fields back as they are now, with the lists, dictionaries,
    plain arrays and random generators in them."""
    repairs: list[Callable[[], object]] = []
    seen: set[int] = set()

    def look(value: Any) -> None:
        if id(value) in seen:
            return
        seen.add(id(value))
        if (state := state_of(value)) is not None:
            repairs.append(partial(set_state, value, state))
        elif type(value) is np.ndarray and value.flags.writeable:
            repairs.append(partial(np.copyto, value, value.copy()))
        elif isinstance(value, dict | list | deque):
            repairs.append(partial(_refill, value, value.copy()))
        for key, inner in contents(value) if isinstance(value, STANDARD) else ():
            if type(inner) not in PLAIN and key != "_about":
                look(inner)

    for holder in holders:
        look(vars(holder))

    def put_back() -> None:
        for repair in repairs:
            repair()

    return put_back


def _refill(container: Any, before: Any) -> None:
    if isinstance(container, dict):  # it is never emptied, since another thread may be reading it
        container.update(before)
        for key in container.keys() - before.keys():
            del container[key]
    elif isinstance(container, list):
        container[:] = before
    else:
        container.clear()
        container.extend(before)
