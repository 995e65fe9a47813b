"""A trace: one run of a model, with its values by name and the gradient at any of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from glassnet.core.gradients import as_gradient, backpropagate
from glassnet.core.module import Module
from glassnet.core.names import Call, Edits, Patterns, Watch, active_watch, named
from glassnet.core.parameter import Loan
from glassnet.core.primitive import INT64, is_float
from glassnet.core.tape import Node, Tape, active_tape, taping, using
from glassnet.core.tensor import Operand, Tensor
from glassnet.errors import GlassnetError, unknown

Cost = Callable[[Tensor], Tensor]  # of the model's output
Quantity = str | Callable[[Mapping[str, Tensor]], Tensor]

COPIED_BYTES = 2**26  # a larger model's parameters are copied only when they are about to change


class Trace(Mapping[str, Any]):
    """The recorded values as NumPy arrays, in the order in which they were calculated."""

    def __init__(self, watch: Watch, tape: Tape, steps: list[Node] | None = None) -> None:
        self._watch, self._tape, self.steps = watch, tape, steps
        self._loan: Loan | None = None

    def secure(self) -> None:
        """From now on, changing the model does not change this trace."""
        tape, recorded = self._tape, {x.node for x in self._watch.values.values()}
        lent = [
            x.parameter for x in tape.uses.values() if self.steps is not None or x.first in recorded
        ]
        if sum(parameter.nbytes for parameter in lent) <= COPIED_BYTES:
            tape.detach(lent)
        else:
            self._loan = Loan(lent, lambda parameter: tape.detach([parameter]))

    @property
    def calls(self) -> list[Call]:
        """Each part that ran, in the order in which they finished."""
        return self._watch.calls

    def nodes(self) -> dict[str, Node]:
        """Where on the tape each recorded value is."""
        return {name: value.node for name, value in self._watch.values.items()}

    def _tensor(self, name: str) -> Tensor:
        if name in self._watch.values:
            return self._watch.values[name]
        if name in self._watch.axes:
            raise GlassnetError(f"{name!r} was not recorded. Add it to `record`.")
        raise unknown("value", name, self._watch.axes)

    def __getitem__(self, name: str) -> Any:
        tensor = self._tensor(name)
        if active_tape.get() is self._tape:  # inside gn.grad, say, where the gradient must go on
            return Tensor.of(tensor.node)
        array = tensor.array
        lent = [use.parameter.numbers for use in self._tape.uses.values()] if self._loan else []
        if array.base is not None and any(np.may_share_memory(array, x) for x in lent):
            array = array.copy()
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
        names = names or tuple(
            n for n, x in self.nodes().items() if is_float(x.dtype) or x.dtype == INT64
        )
        wanted = {name: self._tensor(name).node for name in names}
        found = self.gradients_at(list(wanted.values()), of)
        return {name: found[node] for name, node in wanted.items()}

    def gradients_at(self, nodes: list[Node], of: Quantity | None = None) -> dict[Node, Any]:
        """The same for any places on the tape, with or without a name."""
        if self.steps is None:
            raise GlassnetError("This trace kept no tape. Give it a `target` or `gradients=True`.")
        if active_tape.get() is self._tape:
            start = len(self._tape.nodes)
            number = self._quantity(of).node
            found = backpropagate(
                self.steps + self._tape.nodes[start:], number, set(nodes), taped=True
            )
            return {x: as_gradient(found.get(x), x, taped=True) for x in nodes}
        with using(active_tape, None):
            with taping() as tape:
                tape.uses = dict(self._tape.uses)  # `of` sees the parameters as they were
                number = self._quantity(of).node
                tape.uses = {}
            found = backpropagate(self.steps + tape.nodes, number, set(nodes), taped=False)
            return {node: as_gradient(found.get(node), node, taped=False) for node in nodes}

    def unreached(self, names: Collection[str]) -> tuple[str, ...]:
        """Those of these values that the cost does not depend on."""
        nodes = self.nodes()
        with using(active_tape, None):
            found = backpropagate(
                self.steps or [], nodes["cost"], set(map(nodes.__getitem__, names)), taped=False
            )
        return tuple(name for name in names if nodes[name] not in found)

    def _quantity(self, of: Quantity | None) -> Tensor:
        if callable(of):
            number = of({name: Tensor.of(node) for name, node in self.nodes().items()})
        else:
            number = self._tensor(of or ("cost" if "cost" in self else "output"))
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
            numbers = np.array2string(value.peek().ravel(), 200, 4) if value.size <= 6 else ""
            rows.append(f"  {name:<{max(map(len, self))}}  ({axes})  {numbers}".rstrip())
        return "\n".join(["Trace of", *rows])


def run_watched(model: Any, x: Operand, *more: Any, **options: Any) -> Tensor:
    """Run a module, or any function of a tensor, with names for its input, parameters and output."""
    first, last = getattr(model, "end_axes", Module.end_axes)
    x = named("input", x, first)
    if isinstance(model, Module) and (watch := active_watch.get()):
        watch.see_parameters(model.named_arrays())
    return named("output", model(x, *more, **options), last)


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
    keeps = bool(gradients or cost or record is None)
    with (block := taping(keeps)) as tape:
        start = len(tape.nodes)
        x = (model if isinstance(model, Module) else Module.of(takes_ids=False)).accept(x)
        with watch.on():
            output = run_watched(model, x, **options)
            if cost:
                watch.record.append("cost")
                named("cost", cost(output))
        watch.check()
        watch.mend_dropped(tape)
        result = Trace(watch, tape, tape.nodes[start:] if keeps else None)
        if block.is_outermost:
            result.secure()
    return result
