"""Names: how a value inside a model can be recorded and replaced from outside."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from glassnet.core.arithmetic import identity
from glassnet.core.layout import stretch
from glassnet.core.primitive import BOOL, FLOAT32, Primitive, is_float
from glassnet.core.tape import Array, Node, Tape, Use, active_tape, current_tape, taping, using
from glassnet.core.tensor import Operand, Tensor, as_tensor
from glassnet.errors import GlassnetError, unknown

if TYPE_CHECKING:
    from glassnet.core.module import Module
    from glassnet.core.parameter import Parameter

Edit = Callable[[Tensor], Operand] | Operand  # a function of the value, or its replacement
Edits = Mapping[str, Edit]
Patterns = str | Iterable[str]


@dataclass
class Call:
    """One run of one part."""

    path: str
    part: Module
    input: Tensor
    output: Any = None


class Watch:
    """What one call records and edits. In a pattern, `*` stands for any part of a name."""

    def __init__(self, record: Patterns = (), edit: Edits | None = None) -> None:
        self.record = [record] if isinstance(record, str) else list(record)
        if edit and not isinstance(edit, Mapping):
            raise GlassnetError(
                "`edit` is one dictionary from names to changes. Join several with |."
            )
        self.edit = dict(edit or {})
        self.values: dict[str, Tensor] = {}
        self.axes: dict[str, tuple[str, ...]] = {}  # of every name that came by, recorded or not
        self.calls: list[Call] = []  # kept only while the tape keeps their values anyway
        self.path = ""  # of the part that is running
        self._paths: dict[int, tuple[str, Module]] = {}
        self._handed_on: dict[str, tuple[Node, Node, int]] = {}  # for what, what, and when
        self._stand_ins: list[tuple[Use, Node, Node]] = []

    @contextmanager
    def on(self) -> Iterator[Watch]:
        """A block in which it records and edits. After it, an edited parameter is itself again."""
        with taping(keep_steps=False), using(active_watch, self):
            try:
                yield self
            finally:
                for use, before, seen in self._stand_ins:
                    use.now = before if use.now is seen else use.now
                self._stand_ins = []

    def see_parameters(self, parameters: Mapping[str, Parameter]) -> None:
        for name, parameter in parameters.items():
            use = current_tape().use(parameter)
            axes = {2: "output input", 1: "unit"}.get(parameter.ndim, "")
            seen = self.see(name, Tensor.of(use.now), axes).node
            self._stand_ins.append((use, use.now, seen))
            use.now = seen

    @contextmanager
    def inside(self, part: Module, x: Tensor) -> Iterator[Call]:
        if id(part) not in self._paths:
            for name, inner in part.named_parts().items():
                self._paths.setdefault(id(inner), (self.path + name + "." * bool(name), inner))
        outer, self.path = self.path, self._paths[id(part)][0]
        try:
            yield (call := Call(self.path, part, Tensor.of(x.node)))
        finally:
            self.path = outer
        if current_tape().keeps_steps and isinstance(call.output, Tensor):
            call.output = Tensor.of(call.output.node)
            self.calls.append(call)

    def see(self, name: str, value: Tensor, axes: str = "") -> Tensor:
        """Apply the edits for this name, then record the value that goes on."""
        first, use = name, 1
        while name in self.axes:  # a part that runs twice: "z", then "z:2"
            name = f"{first}:{(use := use + 1)}"
        labels = axes.split()[-value.ndim :] if value.ndim else []
        self.axes[name] = (*["example"] * (value.ndim - len(labels)), *labels)
        given = value.node
        for pattern, edit in self.edit.items():
            if fnmatchcase(name, pattern):
                value = _edited(name, value, edit)
        if self.records(name):
            if current_tape().keeps_steps:
                value = identity(value)  # a step of its own, to have a gradient of its own
            self.values[name] = Tensor.of(value.node)
        if (tape := current_tape()).keeps_steps and value.node is not given:
            self._handed_on[name] = given, value.node, len(tape.nodes)
        return Tensor.of(value.node)

    def mend_dropped(self, tape: Tape) -> None:
        """Code may call `named` and go on with the old value. Then the gradient is that value's, and
        an edit would do nothing."""
        last_use = {
            source: place for place, node in enumerate(tape.nodes) for source in node.inputs
        }
        for name, (given, node, place) in self._handed_on.items():
            if (
                last_use.get(node, -1) >= place
                or last_use.get(given, -1) < place
                or name == "output"
            ):
                continue
            if self.edits(name):
                raise GlassnetError(
                    f"The edit for {name!r} would do nothing, since the code does not go on with what "
                    "gn.named returns. Write x = gn.named(name, x)."
                )
            self.values[name] = Tensor.of(given)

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


def named(word: str, value: Operand, axes: str = "") -> Tensor:
    """Give a value a name, after the path of the running module, and label its last axes.

    Go on with what this returns: that is the value which is recorded, and which an edit changes.
    """
    watch, value = active_watch.get(), as_tensor(value)
    return watch.see(watch.path + word, value, axes) if watch else Tensor.of(value.node)


def _edited(name: str, value: Tensor, edit: Edit) -> Tensor:
    is_narrow = value.dtype.itemsize < 4 and value.dtype != BOOL
    dtype = FLOAT32 if is_narrow else value.dtype  # 8 or 16 bits might not hold the new value
    tape = active_tape.get()
    if tape and tape.shapes_only:  # an edit may look at the numbers, so it waits until they exist

        def later(array: Array) -> Any:
            with using(active_tape, None), using(active_watch, None), taping(keep_steps=False):
                return _edited(name, Tensor.of(array), edit).peek()

        def refuse(*_: Tensor) -> Tensor:
            raise GlassnetError("The gradient through an edit cannot be compiled.")

        return Primitive("edit", later, refuse, dtype=lambda _: dtype)(value)

    result: Operand | None = edit(value.astype(dtype)) if callable(edit) else edit
    if result is None:
        raise GlassnetError(f"The edit for {name!r} returned nothing. Return the new value.")
    new = as_tensor(result, dtype if is_float(dtype) else FLOAT32)
    new = new if is_float(new.dtype) and not is_float(dtype) else new.astype(dtype)
    if new.shape == value.shape:
        return new
    if new.shape:
        raise GlassnetError(
            f"The edit for {name!r} has shape {new.shape}, but the value has shape {value.shape}."
        )
    return stretch(new, shape=value.shape)
