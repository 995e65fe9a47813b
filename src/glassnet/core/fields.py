"""Finding what a module holds, in its fields and in any container there."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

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
    return () if issubclass(kind, SOLID) or kind.__dictoffset__ == 0 else vars(holder).items()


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
