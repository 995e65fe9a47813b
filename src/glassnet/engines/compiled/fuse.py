"""Fusion: gather elementwise steps and row reductions into loops that keep values in registers."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from glassnet.core.tape import Node, Shape
from glassnet.engines.capture import Graph
from glassnet.engines.compiled.machine import can_load

REDUCTIONS = {"total", "largest"}
ELEMENTWISE = {
    *("add", "subtract", "multiply", "divide", "negative", "where", "cast", "noise", "fetch"),
    *("exp", "log", "sqrt", "tanh", "logistic", "erf", "sin", "cos", "less", "less_equal", "equal"),
}
COMPUTED_TYPES = {"f", "d", "i", "l", "?"}  # as NumPy's type characters; the rest are only read
MOST_STEPS = 80  # in one loop; compile time grows faster than this number


@dataclass(eq=False)
class Loop:
    """Steps that run together. Each has the loop's shape, or one value a row, or just one value."""

    position: int
    rows: Shape
    width: int
    nodes: list[Node] = field(default_factory=list)
    stored: list[Node] = field(default_factory=list)

    def fits(self, node: Node) -> bool:
        rows, width = _rows_and_width(node)
        widths_agree = width in (1, self.width) or (self.width == 1 and is_reduction(node))
        return len(self.nodes) < MOST_STEPS and rows == self.rows and widths_agree

    def add(self, node: Node, store: bool) -> None:
        self.nodes.insert(0, node)
        if store:
            self.stored.insert(0, node)
        if is_reduction(node):
            self.width = node.inputs[0].shape[-1]


def is_reduction(node: Node) -> bool:
    return node.primitive is not None and node.primitive.name in REDUCTIONS


def _fusable(node: Node) -> bool:
    name = node.primitive.name if node.primitive else ""
    return (
        (name in ELEMENTWISE or name in REDUCTIONS)
        and node.dtype.char in COMPUTED_TYPES
        and all(can_load(value.dtype) and 0 not in value.shape for value in (node, *node.inputs))
        and not (name == "erf" and node.dtype.itemsize == 8)
    )


def _rows_and_width(node: Node) -> tuple[Shape, int]:
    shape = node.inputs[0].shape if is_reduction(node) else node.shape
    while shape and shape[0] == 1:
        shape = shape[1:]
    return shape[:-1], shape[-1] if shape else 1


def fuse(graph: Graph) -> list[Loop | Node]:
    """The graph's steps in running order, with all that can be fused gathered into loops.

    Going backwards, each step joins the first loop that needs it. If later loops need it too, it
    is stored, unless working it out again takes no more reading than loading it would.
    """
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        for source in node.inputs:
            users[source].append(node)
    fusable = set(filter(_fusable, graph.nodes))
    results = set(graph.results.values())
    must_store = {n for n in graph.nodes if n in results or not fusable.issuperset(users[n])}
    repeatable = _cheap_to_repeat(graph.nodes, fusable - must_store, users)

    position = {node: index for index, node in enumerate(graph.nodes)}
    loops: dict[Node, list[Loop]] = {}
    order: list[Loop | Node] = []
    for node in reversed(graph.nodes):
        if node not in fusable:
            order.append(node)
            continue
        wanting = list(dict.fromkeys(loop for user in users[node] for loop in loops.get(user, [])))
        single = math.prod(node.shape) == 1
        if node in repeatable and all(
            loop.fits(node) or (single and len(loop.nodes) < MOST_STEPS) for loop in wanting
        ):
            loops[node] = wanting
            for loop in wanting:
                loop.add(node, store=False)
            continue
        first = min(wanting, key=lambda loop: loop.position, default=None)
        others = [position[user] for user in users[node] if user not in fusable]
        if first and first.fits(node) and all(other > first.position for other in others):
            first.add(node, store=node in must_store or len(wanting) > 1)
        else:
            order.append(first := Loop(position[node], *_rows_and_width(node)))
            first.add(node, store=True)
        loops[node] = [first]
    return order[::-1]


def _cheap_to_repeat(
    nodes: list[Node], candidates: set[Node], users: dict[Node, list[Node]]
) -> set[Node]:
    """The steps that can be worked out from at most one stored array of their own size."""
    arrays: dict[Node, set[Node]] = {}
    cheap = set()
    for node in nodes:
        if node in candidates and not is_reduction(node):
            size = math.prod(node.shape)
            large = [x for x in node.inputs if math.prod(x.shape) == size and x.array is None]
            found = set().union(*[arrays.get(x, {x}) for x in large])
            if len(found) <= 1:
                cheap.add(node)
            if len(found) <= 1 or (len(users[node]) == 1 and len(found) < 4):
                arrays[node] = found
    return cheap
