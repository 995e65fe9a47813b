"""Capture: run a function on shapes alone, and keep its tape for an engine to compile."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from glassnet.core import arithmetic, layout
from glassnet.core.primitive import Primitive
from glassnet.core.tape import Array, DType, Node, Options, Shape, Tape
from glassnet.core.tensor import Tensor
from glassnet.engines.program import Arguments, Prefix
from glassnet.engines.settings import Settings
from glassnet.errors import GlassnetError

Upcoming = Callable[[int], Array]
Guard = tuple[str, Callable[..., None], tuple[Any, ...]]  # an argument, its test, and the details
KEEPING = {arithmetic.identity, arithmetic.copy, layout.reshape}  # they hand on all their numbers
PICKING = {*KEEPING, layout.gather, layout.take_slice, layout.transpose}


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


def _tested(x: Array, test: Callable[..., None], details: tuple[Any, ...]) -> Array:
    test(x, *details)
    return x


checking = Primitive("check", _tested, lambda grad, *_, **__: grad)


class Sketch(Tape):
    """A tape whose steps wait. If code asks for a number, they are worked out and it goes on as any tape.

    Its `sources` are the nodes that get their numbers when a plan runs: arguments, parameters and
    varying numbers.
    """

    def __init__(self, arguments: Arguments, can_work_out: bool, settings: Settings | None) -> None:
        super().__init__()
        self.shapes_only, self.can_work_out, self.was_asked = True, can_work_out, False
        self.settings = settings
        self.sources: dict[Node, str] = {}
        self.arrays: dict[str, Array] = {}
        self.upcoming: dict[str, Upcoming] = {}
        self.guards: list[Guard] = []
        self.series: tuple[Tensor, int] | None = None  # which of how many steps this is
        self.on_pause: Callable[[Tensor], None] | None = None
        self.given: dict[str, Tensor] = {}
        for name, value in arguments.items():
            array = value.array if isinstance(value, Prefix) else value
            shape = (
                (Extent(len(array), value.axis), *array.shape[1:])
                if isinstance(value, Prefix)
                else array.shape
            )
            self.given[name] = Tensor.of(self._source(name, array, shape))

    def _source(self, name: str, array: Array, shape: Shape) -> Node:
        self.sources[node := Node(shape, array.dtype)] = name
        self.arrays[name] = array
        return node

    def start(self, array: Array) -> Node:
        if not self.shapes_only:
            return super().start(array)
        return self._source(f"@parameter {len(self.uses)}", array, array.shape)

    def postpone(self, primitive: Primitive, inputs: tuple[Node, ...], options: Options) -> Node:
        shape, dtype = primitive.shape(*inputs, **options), primitive.dtype(*inputs, **options)
        self.nodes.append(node := Node(shape, dtype, None, primitive, inputs, options))
        return node

    def varying(self, upcoming: Upcoming, shape: Shape, dtype: DType) -> Tensor:
        if not self.shapes_only:
            return super().varying(upcoming, shape, dtype)
        self.upcoming[name := f"@varying {len(self.upcoming)}"] = upcoming
        table = np.zeros((self.series[1] if self.series else 1, *shape), dtype)
        rows = Tensor.of(self._source(name, table, table.shape))
        return (
            layout.gather(rows, self.series[0], axis=0)
            if self.series
            else layout.reshape(rows, shape=shape)
        )

    def check(
        self, x: Tensor, test: Callable[..., None], *details: Any, each: bool = True
    ) -> Tensor:
        """A test runs in Python. Where it can, it runs before the plan or not at all, and not inside."""
        if not self.shapes_only or x.node.array is not None:
            return super().check(x, test, *details)
        source, is_whole = x.node, True
        while source.primitive in PICKING or _is_widening(source):
            is_whole = is_whole and (source.primitive in KEEPING or _is_widening(source))
            source = source.inputs[0]
        if source.array is not None and each and _passes(source, test, details):
            return x
        name = self.sources.get(source, "@varying")
        if is_whole and not name.startswith("@varying") and (each or source is x.node):
            self.guards.append((name, test, details))
            return x
        return checking(x, test=test, details=details)

    def depends_on(self, settings: object) -> None:
        if self.settings is not None:
            self.settings.add(settings)

    def work_out(self) -> None:
        self.was_asked = True
        if not self.can_work_out:
            raise needs_numbers()
        self.get_ready(self.arrays)
        for node, name in self.sources.items():
            node.array = self.arrays[name]
        self.shapes_only = False
        for node in self.nodes:
            node.array = node.primitive.run(node.inputs, node.options)  # type: ignore[union-attr]

    def get_ready(self, arrays: Mapping[str, Array]) -> None:
        for name, test, details in self.guards:
            test(arrays[name], *details)
        for name, upcoming in self.upcoming.items():
            arrays[name][:1] = upcoming(1)

    def let_go(self) -> Leftovers:
        """Forget the steps. Any node that lives on after this has been kept by the code that ran."""
        left = Leftovers(
            [(weakref.ref(x), self.sources.get(x)) for x in (*self.sources, *self.nodes)]
        )
        self.nodes, self.sources, self.uses, self.given, self.series = [], {}, {}, {}, None
        return left


def needs_numbers() -> GlassnetError:
    return GlassnetError(
        "Code that was given to gn.compile looks at a tensor's numbers or keeps one for later, and so "
        "has to run at every step. Leave gn.compile off it, or use gn.where and gn.Statistic."
    )


@dataclass
class Leftovers:
    nodes: list[tuple[weakref.ref[Node], str | None]]

    def __bool__(self) -> bool:
        return any(node() is not None for node, _ in self.nodes)

    def work_out(self, arrays: Mapping[str, Array]) -> None:
        """Give them their numbers, before a plan changes the parameters that they come from."""
        alive = [(node, name) for ref, name in self.nodes if (node := ref()) is not None]
        with np.errstate(all="ignore"):
            for node, name in alive:
                node.array = arrays[name] if name else node.primitive.run(node.inputs, node.options)  # type: ignore[union-attr]
        for node, _ in alive:
            node.primitive, node.inputs = None, ()
        alive.clear()
        for ref, _ in self.nodes:
            if (node := ref()) is not None:
                node.array = np.array(node.array)


def _is_widening(node: Node) -> bool:
    """A cast that a test need not see: ids are whole and small once they have passed theirs."""
    return (
        node.primitive is arithmetic.cast
        and node.dtype.kind in (node.inputs[0].dtype.kind, "f")
        and node.inputs[0].dtype.kind in "iu"
    )


def _passes(constant: Node, test: Callable[..., None], details: tuple[Any, ...]) -> bool:
    """A data set is long, so the answer is kept with it."""
    constant.options = constant.options or {}
    if (key := repr((test, details))) not in constant.options:
        try:
            test(constant.array, *details)
        except (GlassnetError, IndexError):
            constant.options[key] = False
        else:
            constant.options[key] = True
    return bool(constant.options[key])


class Script:
    """A sketch's steps so far as plain data, to compare with another's and to make a graph from.

    Values are numbered in the order of their first use, so more steps leave the numbers as they are.
    """

    def __init__(self, sketch: Sketch, results: Mapping[str, Node], layouts: object = None) -> None:
        self.lines: list[tuple[Any, ...]] = []
        self.constants: dict[int, Array] = {}
        numbers: dict[Node, int] = {}

        def leaf(node: Node) -> int:
            numbers[node] = number = len(self.lines)
            if (name := sketch.sources.get(node)) is None:
                if node.array is None:
                    Tape.work_out(sketch)  # which refuses
                self.constants[number] = node.array  # type: ignore[assignment]
            self.lines.append((None, name, None, node.shape, node.dtype))
            return number

        for node in sketch.nodes:
            inputs = [numbers[x] if x in numbers else leaf(x) for x in node.inputs]
            numbers[node] = len(self.lines)
            self.lines.append((node.primitive, inputs, node.options, node.shape, node.dtype))
        ends = {**results, **{sketch.sources[use.first]: use.now for use in sketch.written()}}
        self.results = {name: numbers[x] if x in numbers else leaf(x) for name, x in ends.items()}
        for node in [node for node in sketch.sources if node not in numbers]:
            leaf(node)
        self._facts = (list(sketch.uses), list(sketch.guards), self.results, layouts)

    def same_steps(self, other: Script) -> bool:
        return self._facts == other._facts and self.lines == other.lines

    def graph(self, loose: Mapping[int, str]) -> Graph:
        """The `loose` constants become arguments with these names."""
        nodes: list[Node] = []
        arguments: dict[str, Node] = {}
        for number, (primitive, inputs, options, shape, dtype) in enumerate(self.lines):
            if primitive:
                nodes.append(
                    Node(shape, dtype, None, primitive, tuple(nodes[i] for i in inputs), options)
                )
            elif name := inputs or loose.get(number):
                nodes.append(arguments.setdefault(name, Node(shape, dtype)))
            else:
                nodes.append(Node(shape, dtype, self.constants[number]))
        results = {name: nodes[number] for name, number in self.results.items()}
        return Graph(arguments, [node for node in nodes if node.primitive], results)
