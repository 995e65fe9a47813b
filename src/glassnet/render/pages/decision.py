"""The page that follows one input through a network and back."""

from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.explanations.decision import ChainRule, Decision, LayerValues
from glassnet.render import figures
from glassnet.render.blocks import (
    Block,
    Code,
    Figure,
    Heading,
    Page,
    Pixels,
    Rows,
    Table,
    Text,
    bars,
    harmless,
    number,
)
from glassnet.render.pages.layout import page

MOST_ROWS = 16


@page.register
def _(decision: Decision) -> Page:
    blocks: list[Block] = [Pixels(decision.image)] if decision.image is not None else []
    blocks += [Text(_verdict(decision), "strong"), _flow(decision)]
    if decision.input_names:
        top = _largest(decision.influence, 8)
        rows: Rows = [
            [
                decision.input_names[i],
                number(decision.input[i], 2),
                number(decision.influence[i], 2),
                bar,
            ]
            for i, bar in zip(top, bars(decision.influence[top]), strict=True)
        ]
        blocks.append(Table(["what drove it", ">scaled input", ">for (+) or against", ""], rows))
    for index in range(len(decision.layers)):
        blocks += _layer(decision, index)
    return Page(
        "How the network decides", [*blocks, *_weighted_sum(decision), *_backward(decision)]
    )


def _verdict(decision: Decision) -> str:
    outputs = decision.values
    if decision.label is None:
        return f"The network's answer is {', '.join(map(number, decision.values[:MOST_ROWS]))}."
    sure = (
        f"probability {outputs.max():.2%}"
        if decision.are_probabilities
        else f"activation {outputs.max():.3f}"
    )
    verdict = f"The network says {decision.label}, with {sure}."
    if not decision.target_was_given:
        return verdict
    return f"{verdict} That is {'right' if decision.label == decision.target else f'wrong: it is {decision.target}'}."


def _largest(values: Array, count: int = MOST_ROWS) -> list[int]:
    return np.argsort(-np.abs(values), kind="stable")[:count].tolist()  # type: ignore[no-any-return]


def _neuron_names(decision: Decision, index: int) -> list[str]:
    count = len(decision.layers[index].a)
    last = index == len(decision.layers) - 1
    return (
        decision.classes
        if last and decision.classes and count == len(decision.classes)
        else [str(n) for n in range(count)]
    )


def _layer(decision: Decision, index: int) -> list[Block]:
    layer = decision.layers[index]
    last = index == len(decision.layers) - 1
    shown = sorted(_largest(layer.a))
    names = _neuron_names(decision, index)
    if layer.z is None or layer.z_gradient is None or len(layer.shape) > 1:
        return _other_part(layer, index, shown, names)
    kind = "probability" if last and layer.activation == "softmax" else "a"
    rows: Rows = [
        [
            names[n],
            number(layer.z[n]),
            number(layer.a[n]),
            bar,
            number(layer.a_gradient[n]),
            number(layer.z_gradient[n]),
        ]
        for n, bar in zip(shown, bars(layer.a[shown]), strict=True)
    ]
    columns = [
        ">class" if last and decision.classes else ">neuron",
        ">z",
        f">{kind}",
        "",
        ">∂C/∂a",
        ">∂C/∂z",
    ]
    marked = [row for row, n in enumerate(shown) if last and n == layer.a.argmax()]
    blocks: list[Block] = [
        Heading(
            f"{_title(layer, index)}: z = W·{'a' if index else 'x'} + b, then a = {layer.activation}(z)"
        ),
        Table(columns, rows, marked),
    ]
    if len(shown) < len(layer.a):
        blocks.append(
            Text(f"These are the {len(shown)} most active of {len(layer.a)} neurons.", "quiet")
        )
    return blocks


def _title(layer: LayerValues, index: int) -> str:
    return f"Layer {index}" + (f" ({layer.name})" if layer.name != f"layers.{index}" else "")


def _other_part(layer: LayerValues, index: int, shown: list[int], names: list[str]) -> list[Block]:
    places = [
        ", ".join(map(str, np.unravel_index(n, layer.shape))) if len(layer.shape) > 1 else names[n]
        for n in shown
    ]
    rows: Rows = [
        [place, number(layer.a[n]), bar, number(layer.a_gradient[n])]
        for place, n, bar in zip(places, shown, bars(layer.a[shown]), strict=True)
    ]
    kind = "a named value" if layer.activation == "named" else layer.activation
    blocks: list[Block] = [
        Heading(f"{_title(layer, index)}: {kind}"),
        Table([">place", ">a", "", ">∂C/∂a"], rows),
    ]
    if len(shown) < len(layer.a):
        blocks.append(
            Text(f"These are the {len(shown)} largest numbers in shape {layer.shape}.", "quiet")
        )
    return blocks


def _weighted_sum(decision: Decision) -> list[Block]:
    if (terms := decision.weighted_sum) is None:
        return []
    shown = _largest(terms.products, 6)
    rows: Rows = [
        [
            f"{'neuron' if terms.layer else 'input'} {i}",
            number(terms.weights[i]),
            number(terms.inputs[i]),
            number(terms.products[i]),
            bar,
        ]
        for i, bar in zip(shown, bars(terms.products[shown]), strict=True)
    ]
    if others := len(terms.products) - len(shown):
        rows.append(
            [f"{others} others", "", "", number(np.delete(terms.products, shown).sum()), ""]
        )
    rows += [["bias", "", "", number(terms.bias), ""], ["z", "", "", number(terms.z), ""]]
    name = _neuron_names(decision, terms.layer)[terms.neuron]
    return [
        Heading(f"Why output {name} is what it is: its sum, term by term"),
        Table(["from", ">weight", ">× input", ">= term", ""], rows, [len(rows) - 1]),
    ]


def _backward(decision: Decision) -> list[Block]:
    sizes = [layer.weight_gradient_size for layer in decision.layers]
    against = (
        f"the right answer, {decision.target}," if decision.target_was_given else "its own answer,"
    )
    if not decision.classes:
        against = (
            "the target" if decision.target_was_given else "its own answer, as no target was given,"
        )
    rows: Rows = [
        [str(i), number(size), bar]
        for i, (size, bar) in enumerate(zip(sizes, bars(sizes), strict=True))
        if size or decision.layers[i].z is not None
    ]
    return [
        Heading("And back: the gradients"),
        Text(
            f"Against {against} the cost, {decision.cost_name}, is C = {number(decision.cost)}. The ∂C columns above say how fast C "
            "rises with each number. They were found from the last layer to the first."
        ),
        Table([">layer", ">typical ∂C/∂w", ""], rows[::-1]),
        *(_chain_rule(decision.chain_rule) if decision.chain_rule else []),
    ]


def _chain_rule(rule: ChainRule) -> list[Block]:
    if rule.a_by_z is None:
        formula = "∂C/∂z · ∂z/∂w"
        factors = [rule.cost_by_z, rule.z_by_weight]
    else:
        formula = "∂C/∂a · ∂a/∂z · ∂z/∂w"
        factors = [rule.cost_by_a, rule.a_by_z, rule.z_by_weight]
    product = " · ".join(map(number, factors))
    if rule.other_uses:
        formula, product = f"{formula} + its other uses", f"{product} + {number(rule.other_uses)}"
    move = (
        "leaves this weight alone"
        if rule.gradient == 0
        else f"{'lowers' if rule.gradient > 0 else 'raises'} this weight"
    )
    return [
        Text(
            f"The chain rule for the weight from input {rule.input} to neuron {rule.neuron} of layer {rule.layer}, w = {number(rule.weight)}:"
        ),
        Code(f"∂C/∂w = {formula} = {product} = {number(rule.gradient)}"),
        Text(f"Gradient descent steps against the gradient, so it {move}."),
    ]


def _flow(decision: Decision) -> Figure:
    shown = list(enumerate(decision.layers))[-5:]

    def draw(figure: Any) -> None:
        forward, backward = figure.subplots(2, 1 + len(shown), squeeze=False)
        if decision.image is None:
            inputs = sorted(_largest(decision.influence.ravel()))
            names = [
                decision.input_names[i][:20] if decision.input_names else str(i) for i in inputs
            ]
            figures.signed_bars(forward[0], decision.input.ravel()[inputs], names)
            figures.signed_bars(backward[0], decision.influence.ravel()[inputs], names)
        else:
            figures.ink(forward[0], decision.image)
            figures.signed(backward[0], decision.influence.reshape(decision.image.shape))
        forward[0].set_title("input")
        backward[0].set_title("for (blue) and against\nthe answer")
        for column, (index, layer) in enumerate(shown, 1):
            labels = _neuron_names(decision, index) if len(layer.a) <= MOST_ROWS else None
            by = layer.a_gradient if layer.z_gradient is None else layer.z_gradient
            for axes, values in ((forward[column], layer.a), (backward[column], by)):
                if len(layer.shape) > 1:
                    figures.signed(axes, values.reshape(-1, layer.shape[-1]), aspect="auto")
                else:
                    figures.signed_bars(axes, values, labels)
                    axes.ticklabel_format(axis="x", scilimits=(-2, 3))
            name = (
                f"layer {index}" if layer.name == f"layers.{index}" else harmless(layer.name[-14:])
            )
            forward[column].set_title(f"{name}: a")
            backward[column].set_title(f"{name}: ∂C/∂{'a' if layer.z is None else 'z'}")

    return Figure(
        "Activations on the way forward (top), and gradients on the way back", draw, (9, 6)
    )
