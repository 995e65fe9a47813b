"""Backpropagation: the chain rule, applied to the tape from its end to its start."""

from collections.abc import Collection, Sequence

import numpy as np

from glassnet.core import arithmetic, layout
from glassnet.core.primitive import BOOL, FLOAT32, FLOAT64
from glassnet.core.tape import Node, Shape
from glassnet.core.tensor import Tensor

SELECTING = {
    arithmetic.where,
    arithmetic.largest,
    layout.gather,
    layout.scatter,
    layout.update_slice,
}
SCALING = {"multiply", "divide", "exp", "log", "sqrt", "tanh", "logistic", "erf", "sin", "cos"}


def backpropagate(
    steps: Sequence[Node], cost: Node, wanted: Collection[Node]
) -> dict[Node, Tensor]:
    """∂cost/∂value for each wanted value. One that no gradient reaches is left out."""
    shortcuts = [node for node in steps if node.primitive is arithmetic.shortcut]
    skipped = {value for node in shortcuts for value in node.inputs[2:] if value in wanted}
    with np.errstate(all="ignore"):
        found = _backwards(steps, cost, set(wanted) - skipped, route=0)
        return found | _backwards(steps, cost, skipped, route=1) if skipped else found


def _backwards(
    steps: Sequence[Node], cost: Node, wanted: set[Node], route: int
) -> dict[Node, Tensor]:
    downstream = set(wanted)  # only steps that depend on a wanted value can pass a gradient to it
    for node in steps:
        if not downstream.isdisjoint(node.inputs) and _has_slope(node):
            downstream.add(node)

    one = Tensor(1, FLOAT64 if cost.dtype == FLOAT64 else FLOAT32)
    gradients = {cost: layout.reshape(one, shape=cost.shape) if cost.shape else one}
    partly_used: set[Node] = set()
    for node in reversed(steps):
        if node not in gradients or (primitive := node.primitive) is None:
            continue
        grad = gradients[node] if node in wanted else gradients.pop(node)
        values = [Tensor.of(value) for value in (node, *node.inputs)]
        sources = node.inputs[route:] if primitive is arithmetic.shortcut else node.inputs
        for source, derivative in zip(sources, primitive.derivatives, strict=False):
            if not derivative or source not in downstream:
                continue
            share = derivative(grad, *values, **node.options)
            if node in partly_used and primitive.name in SCALING:
                # A number that the cost leaves out adds nothing, even where its slope is infinite.
                share = arithmetic.where(grad == 0, 0, share)
            if _selects(node) or (node in partly_used and primitive is not arithmetic.matmul):
                partly_used.add(source)
            share = _unbroadcast(share, source.shape)
            # A value that was used twice affects the cost twice, so its shares add up.
            gradients[source] = gradients[source] + share if source in gradients else share
    return {node: gradients[node] for node in wanted if node in gradients}


def _has_slope(node: Node) -> bool:
    return node.dtype != BOOL and node.primitive is not None and any(node.primitive.derivatives)


def _selects(node: Node) -> bool:
    """Whether this step may leave some of its input's numbers out."""
    is_part = node.primitive is layout.take_slice and node.shape != node.inputs[0].shape
    return is_part or node.primitive in SELECTING


def _unbroadcast(grad: Tensor, shape: Shape) -> Tensor:
    """A value that was stretched along an axis was used many times: sum over that axis."""
    have = grad.shape
    if have == shape:
        return grad
    padded = (1,) * (len(have) - len(shape)) + shape
    axes = tuple([axis for axis, length in enumerate(padded) if length != have[axis]])
    return layout.reshape(arithmetic.total(grad, axes=axes), shape=shape)
