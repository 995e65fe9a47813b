"""`grad` and `value_and_grad`: the door to backpropagation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from glassnet.core import layout
from glassnet.core.arithmetic import identity, sqrt
from glassnet.core.arrays import numbers
from glassnet.core.fields import contents
from glassnet.core.gradients import as_gradient, backpropagate
from glassnet.core.module import Module
from glassnet.core.names import Patterns
from glassnet.core.parameter import Joined, Parameter, Statistic
from glassnet.core.primitive import FLOAT32, FLOAT64, is_float
from glassnet.core.tape import Node, Tape, taping
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.core.views import View
from glassnet.errors import GlassnetError, unknown

NESTED = (dict, list, tuple)


class Gradients(dict[str, Any]):
    """A model's gradients, by the names of its parameters."""

    mode_was_assumed = False  # a part asked whether this is training, and nobody had said
    unreached: tuple[str, ...] = ()  # the cost does not depend on these, so their gradients are 0


def grad(function: Callable[..., Any], *, freeze: Patterns = ()) -> Callable[..., Any]:
    """The slope of a function with respect to its first argument: a number, an array or a model.

    >>> print(grad(lambda x: x**2)(3.0), grad(grad(lambda x: x**3))(2.0))
    6.0 12.0
    """
    both = value_and_grad(function, freeze=freeze)

    def slope(x: Any, /, *more: Any, **options: Any) -> Any:
        return both(x, *more, **options)[1]

    vars(slope)["__wrapped__"] = function
    return slope


def value_and_grad(
    function: Callable[..., Any], *, freeze: Patterns = ()
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, with the function's own result first. A model's gradients come by name.

    The first argument may also be a list or dictionary of arrays or models. If the function returns
    a tuple, its first entry is the number to differentiate. `freeze` names parameters to leave out.

    >>> cost, slopes = value_and_grad(lambda x: (x * x).sum())([1, 2])
    >>> print(cost, slopes)
    5.0 [2. 4.]
    """

    def both(x: Any, /, *more: Any, **options: Any) -> tuple[Any, Any]:
        with (block := taping()) as tape:
            start, assumed, tape.mode_was_assumed = len(tape.nodes), tape.mode_was_assumed, False
            x, wanted = _followed(x, tape, freeze)
            result = function(x, *more, **options)
            cost = _one_number(result[0] if isinstance(result, tuple) else result)
            result = (cost, *result[1:]) if isinstance(result, tuple) else cost
            taped = not block.is_outermost  # only a gradient of this gradient needs more steps
            found = backpropagate(tape.nodes[start:], cost.node, set(leaves(wanted)), taped)
            gradients = mapped(lambda value: as_gradient(found.get(value), value, taped), wanted)
            if not taped and any(node.primitive is sqrt for node in tape.nodes):
                _require_slopes(cost, found)
            if isinstance(x, Module):
                if not found:
                    raise GlassnetError(
                        "The cost does not depend on any parameter of this model. Is it calculated "
                        "with another model, or through a comparison or gn.step, which are flat?"
                    )
                gradients.unreached = tuple(
                    [n for n, value in wanted.items() if value not in found]
                )
            _note_mode(gradients, tape.mode_was_assumed)
            tape.mode_was_assumed |= assumed
            return result if taped else mapped(as_numpy, result), gradients

    vars(both)["__wrapped__"] = function
    return both


def _note_mode(gradients: Any, was_assumed: bool) -> None:
    if isinstance(gradients, Gradients):
        gradients.mode_was_assumed = was_assumed
    elif isinstance(gradients, NESTED):
        for _, inner in contents(gradients):
            _note_mode(inner, was_assumed)


def _followed(x: Any, tape: Tape, freeze: Patterns = ()) -> tuple[Any, Any]:
    """The argument as the function gets it, and in the same form the nodes to find gradients for."""
    if isinstance(x, Module):
        tape.depends_on(x)
        return x, Gradients({n: _from_here(p, tape) for n, p in trainable(x, freeze).items()})
    parameter = x.parameter if type(x) is Joined else x
    if isinstance(parameter, Parameter) and parameter.is_live and parameter.origin is None:
        return Joined(parameter), _from_here(parameter, tape)
    if (
        isinstance(view := x.on_tape() if isinstance(x, Parameter) else x, View)
        and type(view.whole) is Joined
    ):
        view.become(Tensor.of(node := identity(view).node))  # every way to these numbers leads here
        return view, node
    if is_collection(x):
        pairs = [
            _followed(inner, tape, freeze)
            for inner in (x.values() if isinstance(x, Mapping) else x)
        ]
        return tuple(alike(x, [pair[i] for pair in pairs]) for i in (0, 1))
    if not isinstance(x, Tensor | Parameter):
        x = numbers("first argument", x)
    tensor = as_tensor(x, FLOAT32 if x.dtype.itemsize < 8 else FLOAT64)
    node = identity(tensor if is_float(tensor.dtype) else tensor.astype(FLOAT64)).node
    return Tensor.of(node), node


def _from_here(parameter: Parameter, tape: Tape) -> Node:
    """The parameter's node for all that follows, apart from any use that it has had before."""
    is_new = id(parameter) not in tape.uses
    use = tape.use(parameter)
    use.now = use.now if is_new else identity(Tensor.of(use.now)).node
    return use.now


def trainable(model: Module, freeze: Patterns = ()) -> dict[str, Parameter]:
    found = {name: x for name, x in model.named_arrays().items() if not isinstance(x, Statistic)}
    free = found
    for pattern in [freeze] if isinstance(freeze, str) else freeze:
        named = [x for name, _, x in model.fields() if fnmatchcase(name, pattern)]
        frozen = {id(x.whole) for x in named if isinstance(x, Parameter)}
        if frozen.isdisjoint(map(id, found.values())):
            raise unknown("parameter", pattern, found)
        free = {name: x for name, x in free.items() if id(x) not in frozen}
    if not free:
        raise GlassnetError("There is nothing to train: the model has no unfrozen parameter.")
    return free


def is_collection(x: Any) -> bool:
    """A list of plain numbers is one array. A list of arrays or models is several things."""
    if isinstance(x, list | tuple):
        return any(
            isinstance(inner, Module | np.ndarray | Tensor) or is_collection(inner) for inner in x
        )
    return isinstance(x, Mapping)


def alike(collection: Any, values: list[Any]) -> Any:
    if isinstance(collection, (list, tuple)):
        return getattr(type(collection), "_make", type(collection))(values)
    if not isinstance(collection, Gradients):
        return dict(zip(collection, values, strict=True))
    twin = Gradients(zip(collection, values, strict=True))
    vars(twin).update(vars(collection))
    return twin


def mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    """The same lists, tuples and dictionaries, with each thing in them changed."""
    if isinstance(tree, NESTED):
        values = tree.values() if isinstance(tree, dict) else tree
        return alike(
            tree, [mapped(change, x) if isinstance(x, NESTED) else change(x) for x in values]
        )
    return change(tree)


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, NESTED):
        return [
            x
            for inner in (tree.values() if isinstance(tree, dict) else tree)
            for x in leaves(inner)
        ]
    return [tree]


def as_numpy(value: Any) -> Any:
    """A tensor as an array of the caller's own, or as one number."""
    return np.array(value.peek())[()] if isinstance(value, Tensor) else value


def _require_slopes(cost: Tensor, found: dict[Node, Any]) -> None:
    if np.isfinite(cost.peek()) and any(np.isnan(slopes).any() for slopes in found.values()):
        raise GlassnetError(
            "The gradient is not a number, although the cost is. A square root is infinitely steep at 0: "
            "add a little under it, as in np.sqrt(x + 1e-12), or use np.linalg.norm."
        )


def _one_number(cost: Any) -> Tensor:
    if cost is None:
        raise GlassnetError("The function returned nothing. It must return one number.")
    tensor = as_tensor(cost, FLOAT64)
    if tensor.size != 1:
        raise GlassnetError(
            f"A gradient is the slope of one number, but the function returned shape {tensor.shape}. "
            "Add .sum() or .mean(), or pick one of them."
        )
    return layout.reshape(tensor, shape=()) if tensor.shape else tensor
