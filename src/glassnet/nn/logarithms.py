"""The logarithm of a probability, kept exact where the probability itself has rounded to 0 or 1.

If the tape shows the steps of a softmax or a sigmoid, the logarithm is simplified as one would on
paper: log(eˢ / t) = s − log t. That is the same number, with less rounding.
"""

import numpy as np

from glassnet.core import arithmetic, layout
from glassnet.core.arithmetic import exp, log, shortcut, where
from glassnet.core.tape import Node
from glassnet.core.tensor import Tensor


def _hands_on_rows(node: Node) -> bool:
    """Whether each row of this value is a row of its first input."""
    if node.primitive is arithmetic.multiply:
        factor = node.inputs[1]
        return (
            not factor.shape
            and not factor.primitive
            and factor.array is not None
            and factor.array == 1
            and not factor.array.flags.writeable
        )
    if node.primitive is layout.gather:
        return bool(node.options["axis"] < len(node.inputs[0].shape) - 1)
    if node.primitive in (layout.reshape, layout.take_slice):
        return node.shape[-1:] == node.inputs[0].shape[-1:]
    return node.primitive in (arithmetic.identity, arithmetic.copy)


def _origin(p: Tensor) -> tuple[Node, list[Node]]:
    """The step that worked p out, and those that have handed it on since."""
    chain = [p.node]
    while _hands_on_rows(chain[-1]):
        chain.append(chain[-1].inputs[0])
    return chain[-1], chain[-2::-1]


def curve_behind(p: Tensor) -> str | None:
    """Softmax or sigmoid, if the tape shows that p came from one."""
    node, _ = _origin(p)
    if node.primitive is arithmetic.divide:
        top, bottom = node.inputs
        is_total = bottom.primitive is arithmetic.total and bottom.inputs[0] is top
        if (
            is_total
            and top.primitive is arithmetic.exp
            and bottom.options["axes"] == (len(node.shape) - 1,)
        ):
            return "softmax"
    return "sigmoid" if node.primitive is arithmetic.logistic else None


def log_sigmoid(z: Tensor) -> Tensor:
    """−log(1 + e⁻ᶻ), arranged so that no exponential can overflow."""
    return where(z < 0, z, 0) - log(1 + exp(where(z < 0, z, -z)))


def log_of(p: Tensor, rest: bool = False) -> Tensor:
    """log p, or with `rest` log(1 − p)."""
    (origin, since), curve = _origin(p), curve_behind(p)
    if curve == "sigmoid":
        z = Tensor.of(origin.inputs[0])
        exact = log_sigmoid(-z if rest else z)
    elif curve == "softmax" and not rest:
        top, bottom = origin.inputs
        exact = Tensor.of(top.inputs[0]) - log(Tensor.of(bottom))
    else:
        return _plainly(p, rest)
    for node in since:
        if node.primitive in (layout.gather, layout.reshape, layout.take_slice):
            exact = node.primitive(exact, *map(Tensor.of, node.inputs[1:]), **node.options)
    # A value with a name, or gn.grad's argument, may be asked for its gradient.
    asked = [Tensor.of(node) for node in since if node.primitive is arithmetic.identity]
    return shortcut(exact, _plainly(p, rest), *asked) if asked else exact


def _plainly(p: Tensor, rest: bool) -> Tensor:
    with np.errstate(divide="ignore"):
        return log(1 - p if rest else p)
