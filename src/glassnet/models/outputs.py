"""What a model's outputs are, and so which cost suits them."""

from typing import Any

from glassnet.core.module import Module
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError, look_up
from glassnet.models.network import Network
from glassnet.models.neuron import Neuron
from glassnet.nn import costs
from glassnet.nn.activations import (
    ACTIVATIONS,
    Activation,
    find_activation,
    identity,
    sigmoid,
    softmax,
)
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

    Code of your own cannot be asked. There its `outputs` say, and training notes that in `about`.
    """
    if layer := ends_in_a_layer(model):
        return find_activation(layer.activation)
    if outputs is None:
        return ACTIVATIONS.get(getattr(model, "about", {}).get("output", ""))
    return ACTIVATIONS.get(curve_behind(outputs) or "softmax" * _add_up_to_one(outputs))


def _add_up_to_one(outputs: Tensor) -> bool:
    p = outputs.peek()
    return bool(p.ndim and p.shape[-1] > 1 and p.min() >= 0 and abs(p.sum(-1) - 1).max() < 1e-5)


def note_outputs(model: Module, outputs: Tensor | None) -> None:
    model.about.pop("output", None)
    if not ends_in_a_layer(model) and (last := last_activation(model, outputs)):
        model.about["output"] = last.__name__


def find_cost(
    model: Any, choice: str | costs.Cost | None = None, outputs: Tensor | None = None
) -> costs.Cost:
    """A cost by name, or your own function of (outputs, targets), which then have the same shape.

    By default it is the model's own, or else cross-entropy after a softmax and quadratic otherwise.
    The name "cross-entropy" stands for whichever kind fits the model's last activation.
    """
    choice = choice or getattr(model, "cost", None)
    if callable(choice):
        return choice if choice in COSTS.values() else OwnCost(choice)
    if choice is None:
        is_softmax = isinstance(model, Module) and last_activation(model, outputs) is softmax
        return costs.cross_entropy if is_softmax else costs.quadratic
    if not isinstance(choice, str):
        raise GlassnetError(
            f"A cost is a name or a function of outputs and targets, not {choice!r}."
        )
    cost = look_up("cost", choice.replace("_", "-"), COSTS)
    if cost is not costs.cross_entropy or (last := last_activation(model, outputs)) is softmax:
        return cost
    return costs.binary_cross_entropy if last is sigmoid else costs.softmax_cross_entropy


def curve_in(cost: costs.Cost) -> Activation:
    """A model that learnt with a cost of scores leaves this last step to whoever reads its answers."""
    curves = {costs.softmax_cross_entropy: softmax, costs.sigmoid_cross_entropy: sigmoid}
    return next((curve for known, curve in curves.items() if known is cost), identity)


def gives_probabilities(model: Module, outputs: Tensor | None = None) -> bool:
    return softmax in (last_activation(model, outputs), curve_in(find_cost(model, None, outputs)))


class OwnCost:
    """It gets targets in the outputs' shape, so that `a - y` cannot broadcast."""

    def __init__(self, own: costs.Cost) -> None:
        self.own, self.__name__ = own, getattr(own, "__name__", type(own).__name__)

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.own(outputs, wanted_outputs(outputs, targets))
