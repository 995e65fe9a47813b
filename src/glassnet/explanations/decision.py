"""One input followed through a network to its answer, and back again as gradients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.core.module import Module
from glassnet.core.tape import Array, Node
from glassnet.core.tensor import Tensor
from glassnet.core.trace import Quantity, Trace, trace
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.evaluation import as_image, classes_of, in_own_units
from glassnet.explanations.route import Stop, require_network, stops
from glassnet.models.outputs import curve_in, find_cost, gives_probabilities
from glassnet.nn.linear import Embedding
from glassnet.training.feeds import require_rows, tried
from glassnet.training.metrics import chosen_classes


@dataclass
class LayerValues:
    """A layer, or any other part. Only a layer has a z."""

    name: str
    activation: str  # or the kind of part
    shape: tuple[int, ...]  # `z` and `a` are flattened
    z: Array | None
    a: Array
    a_gradient: Array  # ∂C/∂a
    z_gradient: Array | None  # ∂C/∂z, which is also the bias's gradient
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
    other_uses: float = 0  # what the gradient gets besides, if the weight is used elsewhere too


@dataclass
class Decision:
    input: Array
    image: Array | None
    input_names: list[str] | None
    layers: list[LayerValues]
    classes: list[str] | None  # None when the network predicts values
    are_probabilities: bool
    label: str | None
    values: Array  # the outputs, in the target's own units; for a sequence, those of its last step
    target: str | None  # what the cost compares the answer with
    target_was_given: bool
    cost: float
    cost_name: str
    weighted_sum: WeightedSum | None  # if the answer comes straight from a layer
    chain_rule: ChainRule | None  # if there is a layer
    influence: Array  # input × ∂(the chosen output's z)/∂input


def _flat(node: Node | None) -> Array:
    return np.array(node.array).ravel()  # type: ignore[union-attr]


def _is_one_sum_each(stop: Stop) -> bool:
    return stop.z is not None and _flat(stop.z).size == stop.z.shape[-1]


def weighted_sum(stop: Stop, layer: int, neuron: int) -> WeightedSum:
    part: Any = stop.part
    inputs, weights = _flat(stop.source), np.array(part.weight[neuron])
    bias = 0.0 if part.bias is None else float(part.bias[neuron])
    return WeightedSum(
        layer, neuron, weights, inputs, weights * inputs, bias, float(_flat(stop.z)[neuron])
    )


def chain_rule(seen: Trace, model: Module, layer: int, neuron: int, source: int) -> ChainRule:
    """Every factor is a gradient that backpropagation finds on the tape."""
    route = stops(seen, model)
    require_whole("The layer", layer, 0, len(route) - 1)
    stop, part = route[layer], route[layer].part
    name = next(
        (n for n, x in model.named_arrays().items() if x is getattr(part, "weight", None)), None
    )
    if not name or not _is_one_sum_each(stop):
        raise GlassnetError(
            f"Layer {layer}, {stop.name}, is not an ordinary layer with weights of its own."
        )
    z, a, weight = stop.z, stop.a, seen.nodes()[name]
    assert z
    for what, number, count in zip(
        ("neuron", "input"), (neuron, source), weight.shape, strict=True
    ):
        require_whole(f"In layer {layer}, the {what}", number, 0, count - 1)
    by_cost = seen.gradients_at([z, a, weight])
    slopes = seen.gradients_at([z], of=lambda _: Tensor.of(a).ravel()[neuron])[z].ravel()
    cost_by_z, z_by_weight = float(by_cost[z].ravel()[neuron]), float(_flat(stop.source)[source])
    gradient = float(by_cost[weight][neuron, source])
    is_all = np.isclose(gradient, cost_by_z * z_by_weight, rtol=1e-4, atol=1e-30)
    return ChainRule(
        layer,
        neuron,
        source,
        weight=float(seen[name][neuron, source]),
        cost_by_a=float(by_cost[a].ravel()[neuron]),
        a_by_z=None if np.delete(slopes, neuron).any() else float(slopes[neuron]),
        cost_by_z=cost_by_z,
        z_by_weight=z_by_weight,
        gradient=gradient,
        other_uses=0 if is_all else gradient - cost_by_z * z_by_weight,
    )


def follow(
    model: Module, x: Any, target: Any = None, weight: tuple[int, int, int] | None = None
) -> Decision:
    """With no target, the gradients are for the class that the network itself chose.

    `weight` is (layer, neuron, input). By default it is the last layer's that has most to learn.
    """
    require_network(model)
    example, about = model.accept(x), model.about
    batch = tried(model, example[None])  # a batch of one, since own code may count on batches
    require_rows((1, *example.shape), batch)
    measure, width = find_cost(model, None, batch), batch.shape[-1] if batch.ndim > 1 else 1
    given = batch.peek().reshape(-1, width)[-1]
    outputs = curve_in(measure)(Tensor.of(given)).peek()
    classes, chosen = classes_of(model, len(outputs)), int(chosen_classes(outputs[None])[0])
    goal: Any = np.asarray(target if target is not None else chosen if classes else outputs)

    def cost(a: Tensor) -> Tensor:
        if a.size == len(outputs):
            return measure(a, goal.reshape(a.shape) if goal.size == a.size else goal[None])
        return measure(a.reshape(-1, len(outputs))[-1], goal)

    seen = trace(model, example[None], cost)
    route, nodes, winner = stops(seen, model), seen.nodes(), int(outputs.argmax())
    weights = [_weights_of(stop, model, nodes) for stop in route]
    found = seen.gradients_at(
        [x for stop, own in zip(route, weights, strict=True) for x in (stop.a, stop.z, *own) if x]
    )
    layers = [
        LayerValues(
            name=stop.name,
            activation=stop.kind,
            shape=stop.a.shape[1:] if stop.a.shape[:1] == (1,) else stop.a.shape,
            z=_flat(stop.z) if stop.z else None,
            a=_flat(stop.a),
            a_gradient=found[stop.a].ravel(),
            z_gradient=found[stop.z].ravel() if stop.z else None,
            weight_gradient_size=root_mean_square(
                np.concatenate([[], *(found[x].ravel() for x in own)])
            ),
        )
        for stop, own in zip(route, weights, strict=True)
    ]

    plain = [i for i, stop in enumerate(route) if _is_one_sum_each(stop) and weights[i]]
    if weight is None and plain:
        sizes = np.abs(found[weights[plain[-1]][0]])
        neuron, source = divmod(int(sizes.argmax()), sizes.shape[1])
        weight = (plain[-1], neuron, source)
    last = route[-1]
    is_direct = last.z is not None and np.array_equal(_flat(last.a)[-width:], given)
    score = Tensor.of(last.z if last.z and is_direct else nodes["output"])
    goal_class = int(goal) if goal.ndim == 0 else int(chosen_classes(goal[None].astype(float))[0])
    x = seen["input"][0]
    return Decision(
        input=x,
        image=as_image(x, about),
        input_names=about.get("inputs"),
        layers=layers,
        classes=classes,
        are_probabilities=gives_probabilities(model, batch),
        values=in_own_units(outputs, about),
        label=classes[chosen] if classes else None,
        target=classes[goal_class] if classes else None,
        target_was_given=target is not None,
        cost=float(seen["cost"]),
        cost_name=measure.__name__,
        weighted_sum=weighted_sum(last, len(route) - 1, winner)
        if is_direct and _is_one_sum_each(last)
        else None,
        chain_rule=weight and chain_rule(seen, model, *weight),
        influence=influence(seen, route, lambda _: score.ravel()[winner - len(outputs)])[0],
    )


def influence(seen: Trace, route: list[Stop], of: Quantity) -> Array:
    """input × ∂score/∂input. An id has no slope, so for ids it is that of the vectors they look up."""
    x = seen.nodes()["input"]
    tables = [
        stop.a for stop in route if type(stop.part) is Embedding and stop.a.shape[:-1] == x.shape
    ]
    found = seen.gradients_at([x, *tables], of)
    pull: Array = x.array * found[x] + sum((table.array * found[table]).sum(-1) for table in tables)
    return pull


def _weights_of(stop: Stop, model: Module, nodes: dict[str, Node]) -> list[Node]:
    """A layer's weight matrix, or all the parameters of another part."""
    part: Any = stop.part
    own = [] if part is None else [part.weight] if stop.z else list(part.parameters().values())
    return [nodes[name] for name, x in model.parameters().items() if any(x is y for y in own)]


def root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values.astype(np.float64) ** 2))) if values.size else 0.0
