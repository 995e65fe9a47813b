"""Capture: run a function on shapes alone, and keep its tape for an engine to compile."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from glassnet.core.tape import Array, Node, Tape, ValueNeededError, active_tape, using
from glassnet.core.tensor import Tensor
from glassnet.engines.own_code import python_state
from glassnet.engines.program import Arguments, Function, Prefix, Program

PLANS_KEPT = 8
KEPT = "@edit "  # starts the names of results that nobody asked for


class Extent(int):
    """The length of a `Prefix`. It counts as the greatest possible length until the plan runs."""

    axis: str

    def __new__(cls, capacity: int, axis: str) -> Self:
        extent = super().__new__(cls, capacity)
        extent.axis = axis
        return extent

    def __repr__(self) -> str:
        return f"<{self.axis}>"


@dataclass
class Graph:
    """A tape with its ends marked. A node with an array and no primitive is a constant."""

    arguments: dict[str, Node]
    nodes: list[Node]
    results: dict[str, Node]


def capture(function: Function, arguments: Arguments) -> Graph | None:
    """The function's tape, or None if it has to see real numbers to decide what to do."""
    nodes = {}
    for name, value in arguments.items():
        if isinstance(value, Prefix):
            shape = (Extent(len(value.array), value.axis), *value.array.shape[1:])
            nodes[name] = Node(shape, value.array.dtype)
        else:
            nodes[name] = Node(value.shape, value.dtype)
    tape = Tape(shapes_only=True)
    try:
        with using(active_tape, tape):
            results = function({name: Tensor.of(node) for name, node in nodes.items()})
            # An edit may be there only to look. One number from each keeps it from being dropped.
            edits = [Tensor.of(node) for node in tape.nodes if repr(node.primitive) == "edit"]
            results = results | {f"{KEPT}{i}": x[(slice(1),) * x.ndim] for i, x in enumerate(edits)}
    except ValueNeededError:
        return None
    return Graph(nodes, tape.nodes, {name: tensor.node for name, tensor in results.items()})


def same_graph(first: Graph | None, second: Graph | None) -> bool:
    """Whether two captures take the same steps on the same constants."""
    if first is None or second is None or len(first.nodes) != len(second.nodes):
        return False
    twin = dict(zip(first.arguments.values(), second.arguments.values(), strict=True))

    def same(a: Node, b: Node) -> bool:
        if a.array is None or b.array is None:
            return twin.get(a) is b
        return a.array is b.array or np.array_equal(a.array, b.array, equal_nan=True)

    for a, b in zip(first.nodes, second.nodes, strict=True):
        alike = repr(a.primitive) == repr(b.primitive) and a.options == b.options
        if not (alike and all(map(same, a.inputs, b.inputs))):
            return False
        twin[a] = b
    return all(map(same, first.results.values(), second.results.values()))


class Executable(Protocol):
    def __call__(self, arguments: Arguments, repeat: int) -> dict[str, Array]: ...
    def source(self) -> str: ...


class CapturedProgram(Program):
    """Builds one plan for each set of argument shapes, or runs eagerly where none would be right.

    A user's code may read an array that changes between calls, or draw its own random numbers. So
    with `own_code` every call captures afresh, and a plan runs only while its tape still holds.
    """

    def __init__(
        self,
        function: Function,
        build: Callable[[Graph, Arguments], Executable],
        own_code: Sequence[Any],
    ) -> None:
        super().__init__(function)
        self._build, self._own_code, self._keeps_state = build, own_code, False
        self._plans: dict[Hashable, tuple[Graph | None, Executable | None]] = {}
        self._lock = threading.RLock()  # a plan's buffers serve one call at a time

    def _fixed(self, arguments: Arguments) -> Arguments:
        """The arguments in the form that this engine's plans take."""
        return arguments

    def _plan(self, arguments: Arguments) -> Executable | None:
        key = tuple([_layout(name, value) for name, value in arguments.items()])
        graph, plan = self._plans.pop(key, (None, None))
        if (plan is None or self._own_code) and not self._keeps_state:
            before = python_state(self._own_code)
            now = capture(self.function, arguments)
            self._keeps_state = python_state(self._own_code) != before
            if not now or self._keeps_state:
                graph, plan = None, None
            elif not same_graph(now, graph):
                steady = not self._own_code or same_graph(now, capture(self.function, arguments))
                graph, plan = (now, self._build(now, arguments)) if steady else (None, None)
        self._plans[key] = (graph if self._own_code else None, plan)
        if len(self._plans) > PLANS_KEPT:
            del self._plans[next(iter(self._plans))]
        return None if self._keeps_state else plan

    def prepare(self, arguments: Arguments) -> None:
        with self._lock:
            self._plan(self._fixed(arguments))

    def source(self, arguments: Arguments) -> str:
        with self._lock:
            plan = self._plan(self._fixed(arguments))
        return plan.source() if plan else super().source(arguments)

    def __call__(self, arguments: Arguments, repeat: int = 1) -> dict[str, Array]:
        with self._lock:
            plan = self._plan(fixed := self._fixed(arguments))
            results = plan(fixed, repeat) if plan else super().__call__(arguments, repeat)
        return {name: value for name, value in results.items() if not name.startswith(KEPT)}


def _layout(name: str, value: Array | Prefix) -> Hashable:
    array = value.array if isinstance(value, Prefix) else value
    return name, array is value, array.shape, array.strides, array.dtype
