"""The logarithm of a probability, kept exact where the probability itself has rounded to 0 or 1.

If the tape shows the steps of a softmax or a sigmoid, the logarithm is simplified as one would on
paper: log(eˢ / t) = s − log t. That is the same number, with less rounding.
"""

import numpy as np

from glassnet.core import arithmetic
from glassnet.core.arithmetic import exp, log, shortcut, where
from glassnet.core.tape import Node
from glassnet.core.tensor import Tensor


def _origin(p: Tensor) -> tuple[Node, list[Tensor]]:
    """The step that worked p out, and the named values that have handed it on since."""
    node, names = p.node, []
    while node.primitive is arithmetic.identity:
        names.append(Tensor.of(node))
        node = node.inputs[0]
    return node, names


def curve_behind(p: Tensor) -> str | None:
    """ "softmax" or "sigmoid", if the tape shows that p came straight from one."""
    node, _ = _origin(p)
    if node.primitive is arithmetic.divide:
        top, bottom = node.inputs
        is_total = bottom.primitive is arithmetic.total and bottom.inputs[0] is top
        if is_total and top.primitive is arithmetic.exp and bottom.options["axes"] == (p.ndim - 1,):
            return "softmax"
    return "sigmoid" if node.primitive is arithmetic.logistic else None


def log_sigmoid(z: Tensor) -> Tensor:
    """−log(1 + e⁻ᶻ), arranged so that no exponential can overflow."""
    return where(z < 0, z, 0) - log(1 + exp(where(z < 0, z, -z)))


def log_of(p: Tensor) -> Tensor:
    """log p."""
    node, curve = _origin(p)[0], curve_behind(p)
    if curve == "softmax":
        top, bottom = node.inputs
        return _either(Tensor.of(top.inputs[0]) - log(Tensor.of(bottom)), p, False)
    return _either(log_sigmoid(Tensor.of(node.inputs[0])) if curve else None, p, False)


def log_of_rest(p: Tensor) -> Tensor:
    """log(1 − p)."""
    is_sigmoid = curve_behind(p) == "sigmoid"
    return _either(
        log_sigmoid(-Tensor.of(_origin(p)[0].inputs[0])) if is_sigmoid else None, p, True
    )


def _either(exact: Tensor | None, p: Tensor, of_rest: bool) -> Tensor:
    names = _origin(p)[1]
    if exact is not None and not names:
        return exact
    with np.errstate(divide="ignore"):
        plain = log(1 - p if of_rest else p)
    return plain if exact is None else shortcut(exact, plain, *names)
