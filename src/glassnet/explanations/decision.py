"""One input followed through a network to its answer, and back again as gradients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.trace import Trace, trace
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.evaluation import as_image, classes_of, in_own_units
from glassnet.models.network import Network, find_cost, last_activation
from glassnet.nn.activations import activation_name, softmax
from glassnet.nn.layers import Layer
from glassnet.training.metrics import chosen_classes


@dataclass
class LayerValues:
    activation: str
    z: Array
    a: Array
    a_gradient: Array  # ∂C/∂a
    z_gradient: Array  # ∂C/∂z, which is also the bias's gradient
    weight_gradient_size: float  # the root mean square of ∂C/∂W


@dataclass
class WeightedSum:
    """z = Σ wᵢxᵢ + b for one neuron, term by term."""

    layer: int
    neuron: int
    weights: Array
    inputs: Array
    products: Array
    bias: float
    z: float


@dataclass
class ChainRule:
    """∂C/∂w = ∂C/∂a · ∂a/∂z · ∂z/∂w for one weight.

    Softmax ties each a to every z of its layer. There the first two factors come only as their
    product, `cost_by_z`, and `a_by_z` is None.
    """

    layer: int
    neuron: int
    input: int
    weight: float
    cost_by_a: float
    a_by_z: float | None
    cost_by_z: float
    z_by_weight: float
    gradient: float


@dataclass
class Decision:
    input: Array
    image: Array | None
    input_names: list[str] | None
    layers: list[LayerValues]
    classes: list[str] | None  # None when the network predicts values
    are_probabilities: bool
    label: str | None
    values: Array  # the outputs, in the target's own units
    target: str | None  # what the cost compares the answer with
    target_was_given: bool
    cost: float
    weighted_sum: WeightedSum
    chain_rule: ChainRule
    influence: Array  # input × ∂(the chosen output's z)/∂input


def weighted_sum(seen: Trace, layer: int, neuron: int) -> WeightedSum:
    name = f"layers.{layer}"
    inputs = seen[f"layers.{layer - 1}.a"] if layer else seen["input"]
    weights = seen[f"{name}.weight"][neuron]
    bias, z = (float(seen[f"{name}.{word}"][neuron]) for word in ("bias", "z"))
    return WeightedSum(layer, neuron, weights, inputs, weights * inputs, bias, z)


def chain_rule(seen: Trace, layer: int, neuron: int, source: int) -> ChainRule:
    """Every factor is a gradient that backpropagation finds on the tape."""
    z, a, weight = (f"layers.{layer}.{word}" for word in ("z", "a", "weight"))
    by_cost = seen.gradients(z, a, weight)
    slopes = seen.gradient(z, of=lambda values: values[a][neuron])
    return ChainRule(
        layer,
        neuron,
        source,
        weight=float(seen[weight][neuron, source]),
        cost_by_a=float(by_cost[a][neuron]),
        a_by_z=None if np.delete(slopes, neuron).any() else float(slopes[neuron]),
        cost_by_z=float(by_cost[z][neuron]),
        z_by_weight=float(
            seen.gradient(weight, of=lambda values: values[z][neuron])[neuron, source]
        ),
        gradient=float(by_cost[weight][neuron, source]),
    )


def require_plain_layers(model: Any) -> None:
    if not isinstance(model, Network) or not all(isinstance(x, Layer) for x in model.layers):
        raise GlassnetError("This needs a Network of ordinary layers. gn.trace works on any model.")


def follow(
    network: Network, x: Any, target: Any = None, weight: tuple[int, int, int] | None = None
) -> Decision:
    """With no target, the gradients are for the class that the network itself chose.

    `weight` is (layer, neuron, input). By default it is the last layer's that has most to learn.
    """
    require_plain_layers(network)
    outputs = network(x := network.accept(x)).array
    about = network.about
    last = len(network.layers) - 1
    if outputs.ndim != 1:
        raise GlassnetError(f"Give one example, not a batch: the input has shape {x.shape}.")
    classes = classes_of(network, len(outputs))
    chosen = int(chosen_classes(outputs[None])[0])
    goal: Any = target if target is not None else chosen if classes else outputs
    seen = trace(network, x, lambda a: find_cost(network)(a, goal))
    gradients, winner = seen.gradients(), int(outputs.argmax())

    if weight is None:
        sizes = np.abs(gradients[f"layers.{last}.weight"])
        neuron, source = divmod(int(sizes.argmax()), sizes.shape[1])
        weight = (last, neuron, source)
    require_whole("The layer", weight[0], 0, last)
    for what, number, count in zip(
        ("neuron", "input"), weight[1:], network.layers[weight[0]].weight.shape, strict=True
    ):
        require_whole(f"In layer {weight[0]}, the {what}", number, 0, count - 1)

    layers = [
        LayerValues(
            activation=activation_name(layer.activation),
            z=seen[f"layers.{i}.z"],
            a=seen[f"layers.{i}.a"],
            a_gradient=gradients[f"layers.{i}.a"],
            z_gradient=gradients[f"layers.{i}.z"],
            weight_gradient_size=float(
                np.sqrt(np.mean(gradients[f"layers.{i}.weight"].astype(np.float64) ** 2))
            ),
        )
        for i, layer in enumerate(network.layers)
    ]
    goal_class = int(goal) if np.ndim(goal) == 0 else int(chosen_classes(np.asarray(goal)[None])[0])
    pull = seen.gradient("input", of=lambda t: t[f"layers.{last}.z"][winner])
    return Decision(
        input=seen["input"],
        image=as_image(seen["input"], about),
        input_names=about.get("inputs"),
        layers=layers,
        classes=classes,
        are_probabilities=last_activation(network) is softmax,
        values=in_own_units(outputs, about),
        label=classes[chosen] if classes else None,
        target=classes[goal_class] if classes else None,
        target_was_given=target is not None,
        cost=float(seen["cost"]),
        weighted_sum=weighted_sum(seen, last, winner),
        chain_rule=chain_rule(seen, *weight),
        influence=seen["input"] * pull,
    )
