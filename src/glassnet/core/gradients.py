"""Backpropagation: the chain rule, applied to the tape from its end to its start."""

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from glassnet.core import arithmetic, layout
from glassnet.core.primitive import BOOL, FLOAT32, FLOAT64
from glassnet.core.tape import BARE, Node, Shape, active_tape, using
from glassnet.core.tensor import Tensor

SELECTING = {"where", "largest", "gather", "scatter", "update_slice"}  # they may leave numbers out
SCALING = {"multiply", "divide", "exp", "log", "sqrt", "tanh", "logistic", "erf", "sin", "cos"}


def backpropagate(
    steps: Sequence[Node], cost: Node, wanted: Collection[Node], taped: bool
) -> dict[Node, Any]:
    """∂cost/∂value for each wanted value. One that no gradient reaches is left out.

    They are arrays. If `taped`, they are tensors, and their own steps go on the open tape.
    """
    shortcuts = [node for node in steps if node.primitive is arithmetic.shortcut]
    skipped = {value for node in shortcuts for value in node.inputs[2:] if value in wanted}
    value_of = Tensor.of if taped else attrgetter("array")
    with using(active_tape, active_tape.get() if taped else BARE), np.errstate(all="ignore"):
        found = _backwards(steps, cost, set(wanted) - skipped, value_of, route=0)
        if skipped:
            found |= _backwards(steps, cost, skipped, value_of, route=1)
    return found if taped else _unshared(found)


def _unshared(gradients: dict[Node, Any]) -> dict[Node, Any]:
    """Both sides of a sum get the very same gradient, but the caller may change one of them."""
    owners = set()
    for node, array in gradients.items():
        owner = id(array if array.base is None else array.base)
        if owner in owners or not array.flags.writeable:
            gradients[node] = np.array(array)
        owners.add(owner)
    return gradients


def _backwards(
    steps: Sequence[Node],
    cost: Node,
    wanted: set[Node],
    value_of: Callable[[Node], Any],
    route: int,
) -> dict[Node, Any]:
    downstream = set(wanted)  # only steps that depend on a wanted value can pass a gradient to it
    for node in steps:
        if (
            node.primitive
            and node.dtype != BOOL
            and not downstream.isdisjoint(node.inputs)
            and any(node.primitive.derivatives)
        ):
            downstream.add(node)

    one = np.ones(cost.shape, FLOAT64 if cost.dtype == FLOAT64 else FLOAT32)
    one.flags.writeable = False
    gradients = {cost: value_of(Node(one.shape, one.dtype, one))}
    partly_used: set[Node] = set()
    for node in reversed(steps):
        if node not in gradients or (primitive := node.primitive) is None:
            continue
        grad = gradients[node] if node in wanted else gradients.pop(node)
        values = [value_of(node), *map(value_of, node.inputs)]
        sources = node.inputs[route:] if primitive is arithmetic.shortcut else node.inputs
        is_partly_used = node in partly_used and primitive is not arithmetic.matmul
        for source, derivative in zip(sources, primitive.derivatives):  # noqa: B905
            if not derivative or source not in downstream:
                continue
            share = derivative(grad, *values, **node.options)
            if is_partly_used and primitive.name in SCALING:
                # A number that the cost leaves out adds nothing, even where its slope is infinite.
                share = arithmetic.where(grad == 0, 0, share)
            if (
                is_partly_used
                or primitive.name in SELECTING
                or (primitive is layout.take_slice and node.shape != source.shape)
            ):
                partly_used.add(source)
            if share.shape != source.shape:
                share = _unbroadcast(share, source.shape)
            # A value that was used twice affects the cost twice, so its shares add up.
            gradients[source] = gradients[source] + share if source in gradients else share
    return {node: gradients[node] for node in wanted if node in gradients}


def _unbroadcast(grad: Tensor, shape: Shape) -> Tensor:
    """A value that was stretched along an axis was used many times: sum over that axis."""
    have = grad.shape
    padded = (1,) * (len(have) - len(shape)) + shape
    axes = tuple([axis for axis, length in enumerate(padded) if length != have[axis]])
    return layout.reshape(arithmetic.total(grad, axes=axes), shape=shape)


def as_gradient(found: Any, value: Node, taped: bool) -> Any:
    """What is handed out: a tensor, or else an array. If none was found, zeros."""
    dtype = FLOAT64 if value.dtype == FLOAT64 else FLOAT32
    if not taped:
        return (np.zeros(value.shape, dtype) if found is None else np.asarray(found, dtype))[()]
    return layout.zeros(Tensor(0, dtype), value.shape) if found is None else found.astype(dtype)
