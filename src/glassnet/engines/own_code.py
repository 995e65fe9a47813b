"""A user's own code may do more than its tape shows. This finds such code, and what it can change."""

import inspect
import random
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from glassnet.core.module import Module


def make_up(model: Module) -> str:
    """A model's settings, such as its activations. A plan holds only while these stay the same."""
    settings = [(n, x) for n, *_, x in model.fields() if not isinstance(x, np.ndarray)]
    return repr([(name, type(x) if isinstance(x, Module) else x) for name, x in settings])


def find_own_code(*parts: Any) -> list[Any]:
    """The layers, activations, costs and optimizers among these that come from outside glassnet."""
    inner = [value for part in parts if isinstance(part, Module) for *_, value in part.fields()]
    found = [*parts, *filter(callable, inner)]
    return [part for part in found if not getattr(part, "__module__", "").startswith("glassnet.")]


def python_state(code: Sequence[Any]) -> Any:
    """The counters and random generators within the code's reach. If running it changes these,
    then no one tape can stand for it."""
    return [random.getstate(), repr(np.random.get_state()), _state(list(code), 5)] if code else None  # noqa: NPY002


def _state(value: Any, depth: int) -> Any:
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.ndarray):
        return value.tobytes() if value.size <= 64 else None
    if isinstance(value, int | float | str | np.number):
        return repr(value)
    if not depth or isinstance(value, types.ModuleType | type):
        return None
    if isinstance(value, types.FunctionType):
        reach = inspect.getclosurevars(value)
        inner = [*reach.nonlocals.values(), *reach.globals.values(), *(value.__defaults__ or ())]
    elif isinstance(value, dict | list | tuple):
        inner = list(value.values() if isinstance(value, dict) else value)
    else:
        inner = [*getattr(value, "__dict__", {}).values(), getattr(type(value), "forward", None)]
    return len(inner), [_state(item, depth - 1) for item in inner[:200]]
