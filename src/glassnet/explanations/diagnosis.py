"""Why a network learns badly: gradients, stuck neurons, overfitting, and what it relies on."""

from dataclasses import dataclass

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.trace import trace
from glassnet.data.dataset import Examples
from glassnet.errors import GlassnetError
from glassnet.explanations.decision import require_plain_layers
from glassnet.explanations.evaluation import as_image, outputs_for
from glassnet.models.network import Network, find_cost
from glassnet.nn.activations import activation_name
from glassnet.nn.layers import Layer
from glassnet.training import metrics

SAMPLE = 2000
FLAT = 0.02  # a slope below this passes almost no gradient
BOUNDED = ("sigmoid", "tanh")


@dataclass
class LayerHealth:
    activation: str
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


def diagnose(
    network: Network, training: Examples, unseen: Examples | None, classifies: bool
) -> Diagnosis:
    require_plain_layers(network)
    sample = training.take(np.random.default_rng(0).permutation(len(training))[:SAMPLE])
    x, y = sample[:]
    last = len(network.layers) - 1
    seen = trace(network, x, lambda outputs: find_cost(network)(outputs, y))
    gradients = seen.gradients(*(f"layers.{i}.z" for i in range(last + 1)))
    layers = []
    for i, layer in enumerate(network.layers):
        z = f"layers.{i}.z"
        curve = activation_name(layer.activation)
        flat = np.abs(seen.gradient(z, of=lambda t, i=i: t[f"layers.{i}.a"].sum())) < FLAT
        size = len(x) * float(np.sqrt(np.mean(gradients[z].astype(np.float64) ** 2)))
        layers.append(
            LayerHealth(
                activation=curve,
                neurons=flat.shape[1],
                gradient_size=size,
                saturated=float(flat.mean()) * (curve in BOUNDED),
                dead=int(flat.all(0).sum()) * (i < last),
            )
        )

    pull = np.abs(
        x * seen.gradient("input", of=lambda t: t[f"layers.{last}.z"].max(-1).sum())
    ).mean(0)
    importance: dict[str, float] = {}
    columns = network.about.get("table", {}).get("columns", []) if "inputs" in network.about else []
    owners = [c["name"] for c in columns for _ in c.get("categories") or range(1 + c["gaps"])]
    for name, share in zip(owners, pull / (pull.sum() or 1), strict=False):
        importance[name] = importance.get(name, 0) + float(share)

    measure = metrics.accuracy if classifies else metrics.r_squared
    result = Diagnosis(
        layers=layers,
        score_name="accuracy" if classifies else "R²",
        training_score=measure(seen["output"], y),
        unseen_score=measure(outputs_for(network, unseen), unseen.targets) if unseen else None,
        importance=dict(sorted(importance.items(), key=lambda item: -item[1])),
        importance_image=as_image(pull, network.about),
        findings=[],
    )
    result.findings = _findings(result, len(unseen or ()))
    return result


def _findings(result: Diagnosis, unseen_count: int) -> list[str]:
    found = []
    hidden = result.layers[:-1]
    last = result.layers[-1]
    if hidden and all(layer.activation == "identity" for layer in hidden):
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
    require_plain_layers(network)
    first, *rest = network.layers
    weight = first.weight.astype(np.float64)
    bias = first.bias
    for index, layer in enumerate(rest):
        if (curve := activation_name(network.layers[index].activation)) != "identity":
            raise GlassnetError(
                f"Layer {index} has the activation {curve}, so no single matrix can do the network's job."
            )
        weight = layer.weight @ weight
        bias = layer.weight @ bias + layer.bias
    return Layer(
        weight.shape[1],
        len(weight),
        network.layers[-1].activation,
        weight=weight,
        bias=bias,
        dtype=network.dtype,
    )
