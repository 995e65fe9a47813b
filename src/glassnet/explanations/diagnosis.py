"""Why a network learns badly: gradients, stuck neurons, overfitting, and what it relies on."""

from dataclasses import dataclass

import numpy as np

from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.core.trace import Trace, trace
from glassnet.data.dataset import Examples
from glassnet.errors import GlassnetError
from glassnet.explanations.decision import influence, root_mean_square
from glassnet.explanations.evaluation import as_image, outputs_for
from glassnet.explanations.route import Stop, require_network, stops
from glassnet.models.network import Network
from glassnet.models.outputs import find_cost
from glassnet.nn.activations import ACTIVATIONS, activation_name
from glassnet.nn.layers import Layer
from glassnet.training import metrics

SAMPLE = 2000
FLAT = 0.02  # a slope below this passes almost no gradient
BOUNDED = ("sigmoid", "tanh")


@dataclass
class LayerHealth:
    name: str
    activation: str  # or the kind of part
    neurons: int
    gradient_size: float  # the root mean square of ∂C/∂z, for one example
    saturated: float  # the share of activations on a flat end of a sigmoid or tanh
    dead: int  # neurons that are flat for every example


@dataclass
class Diagnosis:
    layers: list[LayerHealth]
    score_name: str
    training_score: float
    unseen_score: float | None
    importance: dict[str, float]  # each column's share of the influence on the answers
    importance_image: Array | None
    findings: list[str]


def _health(seen: Trace, stop: Stop, gradient: Array, is_last: bool) -> LayerHealth:
    neurons = gradient.shape[-1] if gradient.ndim > 1 else 1
    if stop.z:
        flat = (
            np.abs(seen.gradients_at([stop.z], of=lambda _: Tensor.of(stop.a).sum())[stop.z]) < FLAT
        )
    else:  # whatever comes after this part passes nothing back
        flat = gradient == 0
    flat = flat.reshape(-1, neurons)
    return LayerHealth(
        name=stop.name,
        activation=stop.kind,
        neurons=neurons,
        gradient_size=len(flat) * root_mean_square(gradient),
        saturated=float(flat.mean()) * (stop.kind in BOUNDED),
        dead=int(flat.all(0).sum()) * (not is_last),
    )


def diagnose(
    network: Module, training: Examples, unseen: Examples | None, classifies: bool
) -> Diagnosis:
    require_network(network)
    sample = training.take(np.random.default_rng(0).permutation(len(training))[:SAMPLE])
    x, y = sample[:]
    y = Tensor.of(np.asarray(y))
    seen = trace(network, x, lambda outputs: find_cost(network, None, outputs)(outputs, y))
    route = stops(seen, network)
    learning = [stop for stop in route if stop.part and stop.part.parameters()] or route
    gradients = seen.gradients_at([stop.z or stop.a for stop in learning])
    layers = [
        _health(seen, stop, gradients[stop.z or stop.a], stop is learning[-1]) for stop in learning
    ]

    scores = Tensor.of(route[-1].z or seen.nodes()["output"])
    pull = np.abs(influence(seen, route, lambda _: scores.max(-1).sum())).mean(0)
    importance: dict[str, float] = {}
    columns = network.about.get("table", {}).get("columns", []) if "inputs" in network.about else []
    owners = [c["name"] for c in columns for _ in c.get("categories") or range(1 + c["gaps"])]
    for name, share in zip(owners, pull / (pull.sum() or 1), strict=False):
        importance[name] = importance.get(name, 0) + float(share)

    measure = metrics.accuracy if classifies else metrics.r_squared
    result = Diagnosis(
        layers=layers,
        score_name="accuracy" if classifies else "R²",
        training_score=measure(outputs_for(network, sample), sample.targets),
        unseen_score=measure(outputs_for(network, unseen), unseen.targets) if unseen else None,
        importance=dict(sorted(importance.items(), key=lambda item: -item[1])),
        importance_image=as_image(pull, network.about),
        findings=[],
    )
    result.findings = _findings(
        result, len(unseen or ()), type(network) is Network and all(stop.z for stop in route)
    )
    return result


def _findings(result: Diagnosis, unseen_count: int, is_stack: bool) -> list[str]:
    found = []
    hidden = result.layers[:-1]
    last = result.layers[-1]
    if is_stack and hidden and all(layer.activation == "identity" for layer in hidden):
        found.append(
            "No hidden layer bends its input, so together they do no more than a single matrix could. Give them an activation."
        )
    if hidden and hidden[0].gradient_size < last.gradient_size / 100:
        found.append(
            f"The gradient vanishes: layer 0 gets {hidden[0].gradient_size / last.gradient_size:.1g} times what the last "
            "layer gets, so it hardly learns. Use fewer layers, or ReLU or SiLU."
        )
    for i, layer in enumerate(hidden):
        if layer.saturated > 0.6:
            found.append(
                f"In layer {i}, {layer.saturated:.0%} of the activations sit where {layer.activation} is flat. Lower the rate or scale the inputs."
            )
        elif layer.dead > layer.neurons / 4 and layer.activation not in ACTIVATIONS:
            found.append(
                f"In layer {i}, {layer.name}, {layer.dead} of {layer.neurons} outputs have no effect on the cost "
                "of any example. Either nothing uses them, or they feed a ReLU that has died."
            )
        elif layer.dead > layer.neurons / 4:
            found.append(
                f"In layer {i}, {layer.dead} of {layer.neurons} neurons are dead: flat for every example. Lower the rate, or use leaky ReLU."
            )
    if (
        result.unseen_score is not None
        and result.training_score - result.unseen_score > 0.03 + 0.7 / unseen_count**0.5
    ):
        found.append(
            f"It overfits: {result.score_name} is {result.training_score:.3f} on examples that it learnt from, but "
            f"{result.unseen_score:.3f} on others. More data, dropout, weight decay or fewer neurons would help."
        )
    elif result.training_score < 0.6:
        found.append(
            f"It fits even its training examples poorly ({result.score_name} {result.training_score:.3f}). Try more neurons, "
            "more epochs or another rate; or the inputs may not hold the answer."
        )
    return found


def collapse(network: Network) -> Layer:
    """The single layer that does what a network without hidden activations does.

    W₂(W₁x + b₁) + b₂ = (W₂W₁)x + (W₂b₁ + b₂), however many layers there are.

    >>> twice, thrice = (Layer(1, 1, "identity", weight=[[w]], bias=[1]) for w in (2, 3))
    >>> single = collapse(Network([twice, thrice]))
    >>> single.weight.tolist(), single.bias.tolist()
    ([[6.0]], [4.0])
    """
    if not isinstance(network, Network) or not all(isinstance(x, Layer) for x in network.layers):
        raise GlassnetError("Only a Network of ordinary layers can be collapsed.")
    first, *rest = network.layers
    weight = first.weight.astype(np.float64)
    bias = np.zeros(len(weight)) + (0 if first.bias is None else first.bias)
    for index, layer in enumerate(rest):
        if (curve := activation_name(network.layers[index].activation)) != "identity":
            raise GlassnetError(
                f"Layer {index} has the activation {curve}, so no single matrix can do the network's job."
            )
        weight = layer.weight @ weight
        bias = layer.weight @ bias + (0 if layer.bias is None else layer.bias)
    return Layer(
        weight.shape[1],
        len(weight),
        network.layers[-1].activation,
        weight=weight,
        bias=bias,
        dtype=network.dtype,
    )
