"""Backpropagation: the chain rule, applied to the tape from its end to its start."""

from collections.abc import Mapping

from glassnet.core.arithmetic import total
from glassnet.core.primitive import is_float
from glassnet.core.tape import Node, Shape, Tape
from glassnet.core.tensor import Tensor


def backpropagate(tape: Tape, cost: Tensor, wanted: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """∂cost/∂value for each wanted value, by name. One that no gradient reaches is left out."""
    keep = {tensor.node for tensor in wanted.values()}
    downstream = set(keep)  # only steps that depend on a wanted value can pass a gradient to it
    steps = list(tape.nodes)
    for node in steps:
        if is_float(node.dtype) and not downstream.isdisjoint(node.inputs):
            downstream.add(node)

    gradients: dict[Node, Tensor] = {cost.node: Tensor(1, cost.dtype).reshape(cost.shape)}
    for node in reversed(steps):
        if node not in gradients or node.primitive is None:
            continue
        grad = gradients[node] if node in keep else gradients.pop(node)
        values = [Tensor.of(value) for value in (node, *node.inputs)]
        for source, derivative in zip(node.inputs, node.primitive.derivatives, strict=True):
            if derivative and source in downstream:
                share = _unbroadcast(derivative(grad, *values, **node.options), source.shape)
                # A value that was used twice affects the cost twice, so its shares add up.
                gradients[source] = gradients[source] + share if source in gradients else share
    return {name: gradients[x.node] for name, x in wanted.items() if x.node in gradients}


def _unbroadcast(grad: Tensor, shape: Shape) -> Tensor:
    """A value that was stretched along an axis was used many times: sum over that axis."""
    if grad.shape == shape:
        return grad
    padded = (1,) * (grad.ndim - len(shape)) + shape
    axes = tuple(axis for axis, length in enumerate(padded) if length != grad.shape[axis])
    return total(grad, axes=axes).reshape(shape)
