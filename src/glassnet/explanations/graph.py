"""A trace as a graph: which value was made from which, with its numbers and its gradient."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from glassnet.core import arithmetic, layout
from glassnet.core.tape import Array, Node, Shape
from glassnet.core.trace import Trace
from glassnet.errors import GlassnetError

MOST_STEPS, MOST_NAMES = 18, 40  # that are drawn
SILENT = {
    arithmetic.identity,
    arithmetic.copy,
    arithmetic.cast,
    layout.reshape,
    layout.stretch,
    layout.transpose,
}
SIGNS = {
    "add": "+",
    "subtract": "−",
    "multiply": "×",
    "divide": "÷",
    "matmul": "@",
    "less": "<",
    "less_equal": "≤",
    "equal": "=",
    "floor_divide": "//",
    "remainder": "%",
}
WORDS = {
    "negative": "minus",
    "logistic": "sigmoid",
    "total": "sum",
    "largest": "max",
    "take_slice": "pick",
    "gather": "pick",
    "update_slice": "set",
    "scatter": "set",
}


@dataclass
class Box:
    names: list[str]
    step: str  # how it was made, such as "• × 2"; empty for what is given
    shape: Shape
    sources: list[int]  # earlier boxes, in the order of the step's inputs
    value: Array | None = None
    gradient: Array | None = None
    node: Node | None = field(default=None, repr=False)


@dataclass
class TapeGraph:
    boxes: list[Box]
    shows_steps: bool  # if not, there is a box for each named value only
    of: str | None  # the name of the number that the gradients are of
    notes: list[str]


def graph_of(seen: Trace) -> TapeGraph:
    """Every step if there are few. Otherwise the named values, and what each was made from."""
    named = seen.nodes()
    if seen.steps is None or len(named) > MOST_NAMES:
        why = (
            "This trace kept no tape"
            if seen.steps is None
            else f"It has more than {MOST_NAMES} values"
        )
        return TapeGraph(
            [],
            False,
            None,
            [f"{why}, so no graph is drawn. Choose a few with `record`, and pass gradients=True."],
        )
    boxes = _boxes(seen.steps, named, every_step=True)
    is_long = sum(bool(box.step) for box in boxes) > MOST_STEPS
    shows_steps = not is_long and all(
        node.primitive is not arithmetic.shortcut for node in seen.steps
    )
    result = TapeGraph(
        boxes if shows_steps else _boxes(seen.steps, named, every_step=False), shows_steps, None, []
    )
    found: dict[Node, Array] = {}
    end = next((name for name in ("cost", "output") if name in named), None)
    if end and math.prod(named[end].shape) == 1:
        try:
            found = seen.gradients_at(
                [
                    box.node
                    for box in result.boxes
                    if box.node and box.node.dtype.kind == "f" and (box.names or box.sources)
                ],
                end,
            )
            result.of = end
        except GlassnetError as error:
            result.notes.append(str(error))
    else:
        result.notes.append(
            "A gradient is the slope of one number. Give the trace a `target` to see gradients too."
        )
    for box in result.boxes:
        assert box.node
        box.value, box.gradient = np.asarray(box.node.array), found.get(box.node)
    return result


def _inputs(node: Node) -> tuple[Node, ...]:
    return node.inputs[1:2] if node.primitive is arithmetic.shortcut else node.inputs


def _boxes(steps: list[Node], named: dict[str, Node], every_step: bool) -> list[Box]:
    names: dict[Node, list[str]] = {}
    for name, node in named.items():
        names.setdefault(node, []).append(name)
    needed, uses = set(names), dict[Node, int]()
    for node in reversed(steps):
        for source in _inputs(node) if node in needed else ():
            needed.add(source)
            uses[source] = uses.get(source, 0) + 1

    boxes: list[Box] = []
    behind: dict[Node, list[int]] = {}  # the boxes that stand for a node; none for a constant

    def add(box: Box) -> list[int]:
        boxes.append(box)
        return [len(boxes) - 1]

    for node in (node for node in steps if node in needed):
        sources = [i for x in _inputs(node) for i in behind.get(x, [])]
        is_silent = node.primitive in SILENT or _changes_nothing(node)
        if is_silent and len(sources) == 1 and _is_same_value(node, boxes[sources[0]], uses):
            box, behind[node] = boxes[sources[0]], sources
            box.names += names.get(node, [])
            box.node, box.shape = (
                (box.node, box.shape) if box.names and node not in names else (node, node.shape)
            )
        elif node in names:
            behind[node] = add(
                Box(list(names[node]), "", node.shape, list(dict.fromkeys(sources)), node=node)
            )
        elif every_step and sources and not is_silent:
            constants = [x for x in node.inputs if not behind.get(x)]
            for x in (x for x in constants if math.prod(x.shape) > 1):
                behind[x] = add(Box([], "constant", x.shape, [], node=x))
            sources = [i for x in node.inputs for i in behind.get(x, [])]
            behind[node] = add(Box([], _step(node, behind), node.shape, sources, node=node))
        else:
            behind[node] = list(dict.fromkeys(sources))
    return boxes


def _changes_nothing(node: Node) -> bool:
    """The sum or mean of a single number."""
    if node.primitive is arithmetic.divide:
        return node.inputs[1].primitive is None and np.array_equal(node.inputs[1].array, 1)  # type: ignore[arg-type]
    return node.primitive is arithmetic.total and math.prod(node.inputs[0].shape) == 1


def _is_same_value(node: Node, box: Box, uses: dict[Node, int]) -> bool:
    """Whether this step only hands on the box's value, which goes nowhere else."""
    source = node.inputs[0]
    keeps_shape = node.primitive in (arithmetic.identity, arithmetic.copy) or not box.names
    return (
        box.node is source
        and uses[source] == 1
        and keeps_shape
        and node.primitive not in (layout.stretch, layout.transpose)
    )


def _step(node: Node, behind: dict[Node, list[int]]) -> str:
    """A single constant is written into the step, as in "• × 2" or "1 − •"."""
    name = repr(node.primitive)
    words = ["" if behind.get(x) else f"{np.asarray(x.array).item():.4g}" for x in node.inputs]
    if name == "multiply" and node.inputs[0] is node.inputs[1]:
        return "square"
    if name in SIGNS:
        return f" {SIGNS[name]} ".join(word or "•" for word in words) if any(words) else SIGNS[name]
    return (
        f"{name}({', '.join(word or '·' for word in words)})"
        if name == "where"
        else WORDS.get(name, name)
    )
