"""What a model's outputs are, and so which cost suits them."""

from typing import Any

import numpy as np

from glassnet.core.module import Module
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError, look_up
from glassnet.models.network import Network
from glassnet.models.neuron import Neuron
from glassnet.nn import costs
from glassnet.nn.activations import ACTIVATIONS, Activation, find_activation, sigmoid, softmax
from glassnet.nn.layers import Layer
from glassnet.nn.logarithms import curve_behind
from glassnet.nn.targets import wanted_outputs

COSTS: dict[str, costs.Cost] = {
    "quadratic": costs.quadratic,
    "cross-entropy": costs.cross_entropy,
    "softmax-cross-entropy": costs.softmax_cross_entropy,
    "binary-cross-entropy": costs.binary_cross_entropy,
    "sigmoid-cross-entropy": costs.sigmoid_cross_entropy,
}


def ends_in_a_layer(model: Any) -> Layer | Neuron | None:
    while type(model) is Network:
        model = model.layers[-1]
    return model if type(model) in (Layer, Neuron) else None


def last_activation(model: Any, outputs: Tensor | None = None) -> Activation | None:
    """The activation that makes a model's outputs, if it has one.

    Code of your own cannot be asked. There, the tape behind its `outputs` says; and training
    writes the answer down in `about`.
    """
    if layer := ends_in_a_layer(model):
        return find_activation(layer.activation)
    if outputs is None:
        return ACTIVATIONS.get(model.about.get("output") if isinstance(model, Module) else None)  # type: ignore[arg-type]
    return ACTIVATIONS.get(curve_behind(outputs) or "")


def note_outputs(model: Module, outputs: Tensor | None) -> None:
    model.about.pop("output", None)
    if not ends_in_a_layer(model) and outputs is not None and (curve := curve_behind(outputs)):
        model.about["output"] = curve


def find_cost(
    model: Any, choice: str | costs.Cost | None = None, outputs: Tensor | None = None
) -> costs.Cost:
    """A cost by name, or your own function of (outputs, targets), which then have the same shape.

    By default it is the model's own, or else cross-entropy after a softmax and quadratic otherwise.
    The name "cross-entropy" stands for whichever of the four fits the model's last activation.
    """
    last = last_activation(model, outputs)
    choice = choice or getattr(model, "cost", None)
    choice = choice or (
        "cross-entropy" if last is softmax and isinstance(model, Module) else "quadratic"
    )
    if callable(choice):
        return choice if choice in COSTS.values() else OwnCost(choice)
    if not isinstance(choice, str):
        raise GlassnetError(
            f"A cost is a name or a function of outputs and targets, not {choice!r}."
        )
    cost = look_up("cost", choice.replace("_", "-"), COSTS)
    if cost is not costs.cross_entropy or last is softmax:
        return cost
    if last is sigmoid:
        return costs.binary_cross_entropy
    return (
        costs.softmax_cross_entropy
        if outputs is None or ends_in_a_layer(model) or not _add_up_to_one(outputs)
        else cost
    )


def _add_up_to_one(outputs: Tensor) -> bool:
    p = outputs.peek()
    return bool(p.ndim and p.min() >= 0 and np.allclose(p.sum(-1), 1, rtol=0, atol=1e-5))


class OwnCost:
    """It gets targets in the outputs' shape, so that `a - y` cannot broadcast."""

    def __init__(self, own: costs.Cost) -> None:
        self.own, self.__name__ = own, getattr(own, "__name__", type(own).__name__)

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.own(outputs, wanted_outputs(outputs, targets))
