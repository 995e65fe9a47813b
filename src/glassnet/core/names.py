"""Names: how a value inside a model can be recorded and replaced from outside."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from fnmatch import fnmatchcase
from typing import Any

from glassnet.core.arithmetic import identity
from glassnet.core.layout import stretch
from glassnet.core.primitive import FLOAT32, Primitive
from glassnet.core.tape import Array, active_tape, using
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError, unknown

Edit = Callable[[Tensor], Operand] | Operand  # a function of the value, or its replacement
Edits = Mapping[str, Edit]
Patterns = str | Iterable[str]


class Watch:
    """What one call records and edits. In a pattern, `*` stands for any part of a name."""

    def __init__(self, record: Patterns = (), edit: Edits | None = None) -> None:
        self.record = [record] if isinstance(record, str) else list(record)
        self.edit = dict(edit or {})
        self.values: dict[str, Tensor] = {}
        self.axes: dict[str, tuple[str, ...]] = {}  # of every name that came by, recorded or not

    def see(self, name: str, value: Tensor, axes: str = "") -> Tensor:
        """Apply the edits for this name, then record the value that goes on."""
        first, use = name, 1
        while name in self.axes:  # a part that runs twice: "z", then "z:2"
            name = f"{first}:{(use := use + 1)}"
        labels = axes.split()[-value.ndim :] if value.ndim else []
        self.axes[name] = (*["example"] * (value.ndim - len(labels)), *labels)
        for pattern, edit in self.edit.items():
            if fnmatchcase(name, pattern):
                value = _edited(name, value, edit)
        if self.records(name):
            self.values[name] = value = copy.copy(value)
            value.node = identity(value).node  # a step of its own, to have a gradient of its own
            return copy.copy(value)
        return value

    def records(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.record)

    def edits(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.edit)

    def check(self) -> None:
        """After the call: a pattern that matched nothing is a mistake."""
        for pattern in [*self.record, *self.edit]:
            if not any(fnmatchcase(name, pattern) for name in self.axes):
                raise unknown("value", pattern, self.axes)


active_watch: ContextVar[Watch | None] = ContextVar("active_watch", default=None)
active_path: ContextVar[str] = ContextVar("active_path", default="")


def named(word: str, value: Operand, axes: str = "") -> Tensor:
    """Give a value a name, after the path of the running module, and label its last axes."""
    watch, value = active_watch.get(), as_tensor(value)
    return watch.see(active_path.get() + word, value, axes) if watch else value


def _edited(name: str, value: Tensor, edit: Edit) -> Tensor:
    is_narrow = value.dtype.itemsize < 4 and value.dtype != bool
    dtype = FLOAT32 if is_narrow else value.dtype  # 8 or 16 bits might not hold the new value
    tape = active_tape.get()
    if tape and tape.shapes_only:  # an edit may look at the numbers, so it waits until they exist

        def later(array: Array) -> Any:
            with using(active_tape, None):
                return _edited(name, Tensor.of(array), edit).array

        return Primitive("edit", later, None, dtype=lambda _: dtype)(value)

    result: Operand | None = edit(value.astype(dtype).copy()) if callable(edit) else edit
    if result is None:
        raise GlassnetError(f"The edit for {name!r} returned nothing. Return the new value.")
    new = as_tensor(result, dtype).astype(dtype)
    if new.shape not in (value.shape, ()):
        raise GlassnetError(
            f"The edit for {name!r} has shape {new.shape}, but the value has shape {value.shape}."
        )
    return stretch(new, shape=value.shape)
