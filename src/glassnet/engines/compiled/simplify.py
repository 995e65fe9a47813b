"""Rewrite a tape: drop what is unused or repeated, and leave fewer kinds of step to compile."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from glassnet.core import arithmetic, layout
from glassnet.core.primitive import Primitive, is_float
from glassnet.core.tape import Node, Shape
from glassnet.core.tensor import Tensor
from glassnet.engines.capture import Graph
from glassnet.engines.compiled.fuse import ELEMENTWISE
from glassnet.engines.compiled.machine import THREADS

# Steps that exist only here. `first_of` is a view of where a packed table starts.
first_of = Primitive("first_of", lambda table: table[0], shape=lambda table: ())
fetch = Primitive("fetch", NotImplemented)

PIECE = 4096  # numbers of a very long row that are summed apart


def simplify(graph: Graph) -> Graph:
    graph = _rewritten(graph, _Rewriter())
    return _rewritten(graph, _Sharer()) if any(map(_sums_over_batch, graph.nodes)) else graph


def _rewritten(graph: Graph, rewriter: "_Rewriter") -> Graph:
    steps = needed(graph.nodes, graph.results.values())
    uses = Counter(source for node in steps for source in node.inputs)
    uses.update(graph.results.values())
    new: dict[Node, Node] = {}

    def translate(node: Node) -> Node:
        return new[node] if node in new else rewriter.constant(node)

    for node in steps:
        inputs = [translate(source) for source in node.inputs]
        new[node] = rewriter.rewrite(node, inputs, shared=uses[node.inputs[0]] > 1)
    results = {name: translate(node) for name, node in graph.results.items()}
    return Graph(graph.arguments, needed(rewriter.nodes, results.values()), results)


def needed(nodes: list[Node], results: Iterable[Node]) -> list[Node]:
    """The steps that the results depend on."""
    live = set(results)
    for node in reversed(nodes):
        if node in live:
            live.update(node.inputs)
    return [node for node in nodes if node in live]


def _literal(node: Node) -> Any:
    """The number in a constant that cannot change, or None."""
    fixed = node.array is not None and not node.shape and not node.array.flags.writeable
    return node.array[()] if fixed else None  # type: ignore[index]


class _Rewriter:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.known: dict[Hashable, Node] = {}

    def constant(self, node: Node) -> Node:
        if node.array is None:
            return node
        number = _literal(node)
        return self.known.setdefault(id(node.array) if number is None else repr(number), node)

    def step(self, primitive: Primitive, *inputs: Node, **options: Any) -> Node:
        """Add a step, unless the very same one is already there."""
        key = (primitive, inputs, repr(options))
        if key not in self.known:
            shape = primitive.shape(*inputs, **options)
            dtype = primitive.dtype(*inputs, **options)
            self.known[key] = Node(shape, dtype, None, primitive, inputs, options)
            self.nodes.append(self.known[key])
        return self.known[key]

    def rewrite(self, node: Node, inputs: list[Node], shared: bool) -> Node:
        primitive = node.primitive
        x = inputs[0]
        assert primitive
        if primitive in (
            arithmetic.identity,
            arithmetic.copy,
            arithmetic.stop_gradient,
            arithmetic.shortcut,
        ):
            return x
        if primitive is layout.reshape:
            return self.reshape(x, node.shape)
        if primitive is layout.stretch:
            return self.stretch(x, node.shape)
        if primitive is layout.transpose:
            return self.transpose(x, node.options["order"], shared)
        if primitive is arithmetic.matmul:
            return self.matmul(*inputs)
        if primitive in (arithmetic.total, arithmetic.largest):
            for axis in reversed(node.options["axes"]):
                x = self.reduce(primitive, x, axis, node.options["axes"])
            return x
        if primitive is layout.gather and len(x.shape) == 1 and x.shape[0] and inputs[1].shape:
            return self.look_up(x, inputs[1]) or self.step(primitive, *inputs, **node.options)
        if primitive.name in ELEMENTWISE and primitive is not fetch:
            # These broadcast anyway, so stretch after them.
            small = [y.inputs[0] if y.primitive is layout.stretch else y for y in inputs]
            return self.stretch(self.elementwise(primitive, small, node.options), node.shape)
        return self.step(primitive, *inputs, **node.options)

    def elementwise(
        self, primitive: Primitive, inputs: list[Node], options: dict[str, Any]
    ) -> Node:
        numbers = [_literal(x) for x in inputs]
        if None not in numbers:
            with np.errstate(all="ignore"):
                number = primitive.compute(*[x.array for x in inputs], **options)
            return self.constant(Tensor(number, number.dtype).node)
        if primitive in (arithmetic.multiply, arithmetic.divide) and numbers[1] == 1:
            return inputs[0]
        if primitive is arithmetic.multiply and numbers[0] == 1:
            return inputs[1]
        return self.step(primitive, *inputs, **options)

    def look_up(self, table: Node, ids: Node) -> Node | None:
        """Gathering single numbers is elementwise in the ids, so it can be part of a loop."""
        if (
            table.dtype not in ("float32", "int32")
            or ids.dtype != "int32"
            or 0 in ids.shape
            or type(table.shape[0]) is not int
        ):
            return None
        start = self.step(first_of, table)
        size = self.constant(Tensor(table.shape[0], np.int32).node)
        return self.step(fetch, start, size, ids)

    def stretch(self, x: Node, shape: Shape) -> Node:
        x = x.inputs[0] if x.primitive is layout.stretch else x
        return x if x.shape == shape else self.step(layout.stretch, x, shape=shape)

    def reshape(self, x: Node, shape: Shape) -> Node:
        x = x.inputs[0] if x.primitive is layout.reshape else x
        source = x.inputs[0] if x.primitive is layout.stretch else x
        if not source.shape:
            return self.stretch(source, shape)
        return x if x.shape == shape else self.step(layout.reshape, x, shape=shape)

    def transpose(self, x: Node, order: tuple[int, ...], shared: bool = True) -> Node:
        unchanged = tuple(range(len(order)))
        if x.primitive is layout.transpose:
            x, order = x.inputs[0], tuple(x.options["order"][axis] for axis in order)
            shared = True
        if order == unchanged:
            return x
        # (AB)ᵀ = BᵀAᵀ. This gives a weight's gradient the same layout as the weight.
        product = x.primitive in (arithmetic.matmul, arithmetic.multiply)
        if product and not shared and order == _last_two_swapped(len(order)):
            a, b = x.inputs
            if min(len(a.shape), len(b.shape)) >= 2 and a.dtype == b.dtype:
                assert x.primitive
                flipped = [self.transpose(y, _last_two_swapped(len(y.shape))) for y in (b, a)]
                return self.step(x.primitive, *flipped)
        return self.step(layout.transpose, x, order=order)

    def matmul(self, a: Node, b: Node) -> Node:
        outer_product = a.shape[-1] == 1 and a.dtype == b.dtype
        return self.step(arithmetic.multiply if outer_product else arithmetic.matmul, a, b)

    def reduce(self, primitive: Primitive, x: Node, axis: int, axes: tuple[int, ...]) -> Node:
        """Reduce one axis, and those of `axes` just before it, by steps that have a kernel."""
        shape = x.shape
        last = len(x.shape) - 1
        if shape[axis] == 1:
            return x
        if axis == last and primitive is arithmetic.total and _is_very_long(shape[axis]):
            return self.total_in_pieces(x)
        if axis == last:
            return self.step(primitive, x, axes=(last,))
        start = axis
        while start - 1 in axes:
            start -= 1
        before, after = shape[:start], shape[axis + 1 :]
        length = shape[axis] if start == axis else math.prod(shape[start : axis + 1])
        width = after[0] if len(after) == 1 else math.prod(after)
        x = self.reshape(x, (*before, length, width))
        if primitive is arithmetic.total and is_float(x.dtype) and width > 1:
            one = self.constant(Tensor(np.ones(()), x.dtype).node)
            x = self.matmul(self.stretch(one, (1, length)), x)  # column sums
        else:
            x = self.transpose(x, _last_two_swapped(start + 2))
            x = self.step(primitive, x, axes=(start + 1,))
        return self.reshape(x, (*before, *[1] * (axis + 1 - start), *after))

    def total_in_pieces(self, x: Node) -> Node:
        """A running sum that has grown large loses the small numbers that are added to it."""
        *rows, length = x.shape
        pieces, before = length // PIECE, [slice(None)] * len(rows)
        whole = self.step(layout.take_slice, x, slices=(*before, slice(pieces * PIECE)))
        sums = self.step(
            arithmetic.total, self.reshape(whole, (*rows, pieces, PIECE)), axes=(len(rows) + 1,)
        )
        total = self.reduce(arithmetic.total, self.reshape(sums, (*rows, pieces)), len(rows), ())
        if length % PIECE:
            rest = self.step(layout.take_slice, x, slices=(*before, slice(pieces * PIECE, None)))
            total = self.step(
                arithmetic.add, total, self.reduce(arithmetic.total, rest, len(rows), ())
            )
        return total


def _is_very_long(length: int) -> bool:
    return type(length) is int and length > 64 * PIECE


def _sums_over_batch(node: Node) -> bool:
    """Whether this is a product like a weight's gradient: small, but summed over a large batch."""
    if node.primitive is not arithmetic.matmul or len(node.shape) != 2:
        return False
    (a, b), (rows, columns) = node.inputs, node.shape
    batch = a.shape[1]
    return (
        (
            a.primitive is layout.transpose
            or (a.primitive is layout.stretch and not a.inputs[0].shape)
        )
        and b.primitive is not layout.transpose
        and type(batch) is int
        and THREADS > 1
        and batch % THREADS == 0
        and batch * (rows + columns) >= max(50_000, 2 * THREADS * rows * columns)
    )


class _Sharer(_Rewriter):
    """Lets each thread sum over its own part of the batch, which is already in its own cache."""

    def rewrite(self, node: Node, inputs: list[Node], shared: bool) -> Node:
        if not _sums_over_batch(node):
            return super().rewrite(node, inputs, shared)
        a, b = inputs
        if a.primitive is layout.transpose:
            a = self.transpose(
                self.reshape(a.inputs[0], (THREADS, b.shape[0] // THREADS, a.shape[0])), (0, 2, 1)
            )
        else:
            a = self.step(layout.take_slice, a, slices=(slice(None), slice(b.shape[0] // THREADS)))
        b = self.reshape(b, (THREADS, b.shape[0] // THREADS, b.shape[1]))
        sums = self.step(arithmetic.matmul, a, b)
        everything = (slice(None), slice(None))
        parts = [
            self.step(layout.take_slice, sums, slices=(slice(i, i + 1), *everything))
            for i in range(THREADS)
        ]
        return reduce(
            lambda x, y: self.step(arithmetic.add, x, y),
            [self.reshape(x, node.shape) for x in parts],
        )


def _last_two_swapped(rank: int) -> tuple[int, ...]:
    return (*range(rank - 2), rank - 1, rank - 2)
