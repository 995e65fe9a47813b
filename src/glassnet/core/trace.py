"""A trace: one run of a model, with its values by name and the gradient at any of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from glassnet.core.gradients import backpropagate
from glassnet.core.module import Module
from glassnet.core.names import Edits, Patterns, Watch, active_watch, named
from glassnet.core.primitive import FLOAT64, is_float
from glassnet.core.tape import Array, Tape, active_tape, using
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import GlassnetError, unknown

Cost = Callable[[Tensor], Tensor]  # of the model's output
Quantity = str | Callable[[Mapping[str, Tensor]], Tensor]

# A parameter up to this size is copied, so that changing it later does not change the trace.
SNAPSHOT_BYTES = 2**21


class Trace(Mapping[str, Any]):
    """The recorded values as NumPy arrays, in the order in which they were calculated."""

    def __init__(self, watch: Watch, tape: Tape | None = None, cost: Cost | None = None) -> None:
        self._watch, self._tape, self._cost = watch, tape, cost
        self._output: Tensor | None = None

    def _tensor(self, name: str) -> Tensor:
        if name in self._watch.values:
            return self._watch.values[name]
        if name in self._watch.axes:
            raise GlassnetError(f"{name!r} was not recorded. Add it to `record`.")
        raise unknown("value", name, self._watch.axes)

    def __getitem__(self, name: str) -> Any:
        array = self._tensor(name).array.view()
        array.flags.writeable = False
        return array[()]

    def __contains__(self, name: object) -> bool:
        return name in self._watch.values

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._watch.values else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._watch.values)

    def __len__(self) -> int:
        return len(self._watch.values)

    def axes(self, name: str) -> tuple[str, ...]:
        """What each axis of a value runs over, such as ("head", "query", "key")."""
        self._tensor(name)
        return self._watch.axes[name]

    def gradient(self, name: str, of: Quantity | None = None) -> Any:
        """How much the cost rises for each small rise in the named value: ∂cost/∂value.

        To differentiate another number, give its name as `of`, or a function that calculates it
        from the recorded values: `of=lambda t: t["output"][3]`.
        """
        return self.gradients(name, of=of)[name]

    def gradients(self, *names: str, of: Quantity | None = None) -> dict[str, Any]:
        """Several gradients from one pass backwards. With no names, all of them."""
        if self._tape is None:
            raise GlassnetError("This trace kept no tape. Give it a `target` or `gradients=True`.")
        names = names or tuple(n for n in self if is_float(self._tensor(n).dtype))
        wanted = {name: self._tensor(name) for name in names}
        tape = Tape(nodes=list(self._tape.nodes))
        with using(active_tape, tape):
            number = self._quantity(of)
        found = backpropagate(tape, number, wanted)
        if self._cost and self._output is not None and of in (None, "cost"):
            # A cost may reach past the last activation to the scores behind it, which is more
            # accurate. The gradient at that activation then comes from the plain formula.
            output = self._output.copy()
            skipped = [n for n in wanted if n not in found and wanted[n].array is output.array]
            if skipped:
                with using(active_tape, tape), np.errstate(all="ignore"):
                    plain = self._cost(output)
                    found |= backpropagate(tape, plain, {name: wanted[name] for name in skipped})
        return {name: _plain(found.get(name), value) for name, value in wanted.items()}

    def _quantity(self, of: Quantity | None) -> Tensor:
        if callable(of):
            number = of({name: value.copy() for name, value in self._watch.values.items()})
        else:
            number = self._tensor(of or ("cost" if self._cost else "output"))
        if not isinstance(number, Tensor) or number.size != 1:
            raise GlassnetError(
                "A gradient is the slope of one number. Give the trace a `target`, so that there is "
                "a cost, or pick a number from the recorded values: of=lambda t: t['output'][0]."
            )
        return number

    def __repr__(self) -> str:
        rows = []
        for name, value in self._watch.values.items():
            axes = ", ".join(f"{a} {n}" for a, n in zip(self.axes(name), value.shape, strict=True))
            numbers = np.array2string(value.array.ravel(), 200, 4) if value.size <= 6 else ""
            rows.append(f"  {name:<{max(map(len, self))}}  ({axes})  {numbers}".rstrip())
        return "\n".join(["Trace of", *rows])


def _plain(gradient: Tensor | None, value: Tensor) -> Any:
    if gradient is None:
        return np.zeros(value.shape, FLOAT64 if value.dtype == FLOAT64 else np.float32)[()]
    return np.array(gradient)[()]


def run_watched(model: Any, watch: Watch, x: Operand, *more: Any, **options: Any) -> Tensor:
    """Run a module, or any function of a tensor, while the watch records and edits."""

    def parameter(name: str, array: Array) -> Tensor:
        tape = active_tape.get()
        snapshot = tape and not tape.shapes_only and array.nbytes <= SNAPSHOT_BYTES
        axes = "output input" if array.ndim == 2 else "unit" if array.ndim == 1 else ""
        return watch.see(name, Tensor.of(array.copy() if snapshot else array), axes)

    first, last = getattr(model, "end_axes", Module.end_axes)
    with using(active_watch, watch):
        x = named("input", (model if isinstance(model, Module) else Module()).accept(x), first)
        running = model.bound(parameter) if isinstance(model, Module) else model
        return named("output", running(x, *more, **options), last)


def trace(
    model: Any,
    x: Operand,
    cost: Cost | None = None,
    record: Patterns | None = None,
    edit: Edits | None = None,
    gradients: bool = False,
    **options: Any,
) -> Trace:
    """Run a model once. With a narrow `record`, only what is asked for stays in memory."""
    watch = Watch("*" if record is None else record, edit)
    tape = Tape() if gradients or cost or record is None else None
    result = Trace(watch, tape, cost)
    with using(active_tape, tape):
        output = run_watched(model, watch, x, **options)
        if cost:
            watch.record.append("cost")
            watch.see("cost", cost(output))
            result._output = output
    watch.check()
    return result
