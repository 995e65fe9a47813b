"""One neuron, and a network of two layers: forward, cost, backward, and one step."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.trace import Trace, trace
from glassnet.errors import GlassnetError
from glassnet.explanations.worked.lines import (
    Line,
    given,
    products,
    require_equal,
    short,
    sub,
    term,
)
from glassnet.models.network import Network
from glassnet.models.neuron import Neuron
from glassnet.nn.activations import activation_name
from glassnet.nn.costs import quadratic
from glassnet.nn.layers import Layer

# How an activation and its slope are written on paper, in terms of {z} and {a}.
ON_PAPER = {
    "sigmoid": ("1 / (1 + exp(−{z}))", "{a}·(1 − {a})"),
    "tanh": ("tanh({z})", "1 − {a}²"),
    "relu": ("max(0, {z})", "[{z} > 0]"),
    "identity": ("{z}", "1"),
    "step": ("[{z} > 0]", "0"),
}


@dataclass
class Move:
    parameter: str
    direction: str  # "raise", "lower" or "leave"
    reason: str


@dataclass
class WorkedNeuron:
    weights: Array
    bias: float
    inputs: Array
    target: float
    activation: str
    rate: float
    z: float
    a: float
    cost: float
    gradients: dict[str, Any]
    new_cost: float
    forward: list[Line]
    backward: list[Line]
    moves: list[Move]
    step: list[Line]

    @property
    def lines(self) -> list[Line]:
        return [*self.forward, *self.backward, *self.step]


@dataclass
class WorkedNetwork:
    """Term by term for the first input, and in matrix form for all of them."""

    weights: list[Array]
    biases: list[Array]
    activations: list[str]
    inputs: Array
    target: Array
    z: list[Array]  # for each layer, (example, neuron)
    a: list[Array]
    cost: float
    gradients: dict[str, list[Array]]
    forward: list[list[Line]]  # for each layer
    backward: list[Line]

    @property
    def lines(self) -> list[Line]:
        return [*self.forward[0], *self.forward[1], *self.backward]


def _elementwise(activation: str) -> str:
    if (name := activation_name(activation)) == "softmax":
        raise GlassnetError(
            "Softmax mixes a whole layer. Choose another activation, or the temperature exercise."
        )
    return name


def _curve(
    activation: str,
    which: int,
    name: str,
    symbols: tuple[str, str],
    z: float,
    a: float,
    value: float,
) -> Line:
    """The line for an activation (`which` 0) or for its slope (1)."""
    form = ON_PAPER.get(
        activation,
        (f"{activation.replace('_', ' ')}({{z}})", f"{activation.replace('_', ' ')}′({{z}})"),
    )[which]
    numbers = form.format(z=term(z) if "−{z}" in form else short(z), a=term(a))
    return Line(name, form.format(z=symbols[0], a=symbols[1]), numbers, float(value))


def _slopes(seen: Trace, z: str, a: str) -> Any:
    return seen.gradient(z, of=lambda values: values[a].sum())


def work_neuron(
    weights: Any = (0.5, -0.4),
    bias: float = 0.1,
    inputs: Any = (1, 0),
    target: float = 1,
    activation: str = "sigmoid",
    rate: float = 1,
) -> WorkedNeuron:
    """One neuron learns: forward, cost, the chain rule, and one step.

    >>> work_neuron().forward[0].right_side
    'w₁x₁ + w₂x₂ + b = 0.5·1 + (−0.4)·0 + 0.1 = 0.6'
    """
    w, x, activation = (
        given("weights", weights, 1),
        given("inputs", inputs, 1),
        _elementwise(activation),
    )
    b, y, rate = (
        float(given(what, value, 0))
        for what, value in [("bias", bias), ("target", target), ("rate", rate)]
    )
    require_equal("weights", len(w), "inputs", len(x))
    if rate <= 0:
        raise GlassnetError(f"The rate must be above 0, but it is {rate:g}.")
    seen = trace(Neuron(w, b, activation, "float64"), x, lambda output: quadratic(output, y))
    z, a, cost = (float(seen[name]) for name in ("z", "a", "cost"))
    by, slope = seen.gradients("a", "weight", "bias"), float(_slopes(seen, "z", "a"))
    names = [f"w{sub(i)}" for i in range(len(w))]
    parameters = list(
        zip([*names, "b"], [*w, b], [*x, 1], [*by["weight"], by["bias"]], strict=True)
    )
    new = [value - rate * gradient for _, value, _, gradient in parameters]
    after = trace(
        Neuron(new[:-1], new[-1], activation, "float64"), x, lambda output: quadratic(output, y)
    )

    forward = [
        Line(
            "z",
            " + ".join([*(f"{n}x{n[1:]}" for n in names), "b"]),
            f"{products(w, x)} + {term(b)}",
            z,
        ),
        _curve(activation, 0, "a", ("z", "a"), z, a, a),
        Line("C", "(a − y)²", f"({short(a)} − {term(y)})²", cost),
    ]
    backward = [
        Line("∂C/∂a", "2·(a − y)", f"2·({short(a)} − {term(y)})", float(by["a"])),
        _curve(activation, 1, "∂a/∂z", ("z", "a"), z, a, slope),
        *(
            Line(
                f"∂C/∂{n}",
                f"∂C/∂a · ∂a/∂z · {'1' if n == 'b' else 'x' + n[1:]}",
                f"{term(by['a'])}·{term(slope)}·{term(source)}",
                float(gradient),
            )
            for n, _, source, gradient in parameters
        ),
    ]
    step = [
        Line(
            f"new {n}",
            f"{n} − η·∂C/∂{n}",
            f"{short(value)} − {short(rate)}·{term(gradient)}",
            float(changed),
        )
        for (n, value, _, gradient), changed in zip(parameters, new, strict=True)
    ]
    step.append(
        Line("new C", "(new a − y)²", f"({short(after['a'])} − {term(y)})²", float(after["cost"]))
    )
    moves = [_move(n, source, gradient, a - y, slope) for n, _, source, gradient in parameters]
    gradients = {"weights": by["weight"] + 0.0, "bias": float(by["bias"])}
    return WorkedNeuron(
        w,
        b,
        x,
        y,
        activation,
        rate,
        z,
        a,
        cost,
        gradients,
        float(after["cost"]),
        forward,
        backward,
        moves,
        step,
    )


def _move(name: str, source: float, gradient: float, error: float, slope: float) -> Move:
    if gradient == 0:
        why = (
            "the output is already right"
            if not error
            else "the activation is flat here, so no gradient gets through"
            if not slope
            else "its input is 0, and a silent input teaches its weight nothing"
        )
        return Move(name, "leave", why)
    direction = "lower" if gradient > 0 else "raise"
    effect = "raises" if slope * source > 0 else "lowers"
    return Move(
        name,
        direction,
        f"the output is too {'high' if error > 0 else 'low'}, and raising {name} {effect} it",
    )


def work_network(
    w1: Any = ((0.5, -0.4), (-0.3, 0.8)),
    b1: Any = (0.1, 0.2),
    w2: Any = ((1.0, -0.6),),
    b2: Any = (0.3,),
    inputs: Any = ((1, 2), (0, 1)),
    target: Any = 1,
    activation: str = "sigmoid",
    output: str | None = None,
) -> WorkedNetwork:
    """Two layers. A weight matrix has one row for each neuron; `target` is for the first input."""
    weights, biases = (
        [given("first weights", w1, 2), given("second weights", w2, 2)],
        [given("first biases", b1, 1), given("second biases", b2, 1)],
    )
    x, y, curves = (
        given("inputs", inputs, 2),
        given("target", target, 1),
        [_elementwise(activation), _elementwise(output or activation)],
    )
    require_equal("weights in each row of w1", weights[0].shape[1], "inputs", x.shape[1])
    require_equal("weights in each row of w2", weights[1].shape[1], "rows in w1", len(weights[0]))
    for k in (0, 1):
        require_equal(f"rows in w{k + 1}", len(weights[k]), f"biases in b{k + 1}", len(biases[k]))
    require_equal("rows in w2", len(weights[1]), "targets", len(y))
    network = Network(
        [
            Layer(w.shape[1], len(w), c, weight=w, bias=b, dtype="float64", seed=0)
            for w, b, c in zip(weights, biases, curves, strict=True)
        ]
    )
    seen = trace(network, x, lambda outputs: quadratic(outputs[0], y))
    z, a = ([seen[f"layers.{k}.{word}"] for k in (0, 1)] for word in "za")
    by = seen.gradients()

    forward: list[list[Line]] = [[], []]
    backward = [
        Line(
            "C",
            " + ".join(f"(y{sub(j)} − t{sub(j)})²" for j in range(len(y))),
            " + ".join(f"({short(p)} − {term(t)})²" for p, t in zip(a[1][0], y, strict=True)),
            float(seen["cost"]),
        )
    ]
    for k, up, letter, source, values in (
        (1, "⁽²⁾", "y", "h", a[0][0]),
        (0, "⁽¹⁾", "h", "x", x[0]),
    ):
        by_a, by_z, slopes = (
            by[f"layers.{k}.a"][0],
            by[f"layers.{k}.z"][0],
            _slopes(seen, f"layers.{k}.z", f"layers.{k}.a")[0],
        )
        for j, row in enumerate(weights[k]):
            zj, aj, bj = f"z{up}{sub(j)}", f"{letter}{sub(j)}", f"b{up}{sub(j)}"
            formula = " + ".join(
                [*(f"W{up}{sub(j, i)}·{source}{sub(i)}" for i in range(len(row))), bj]
            )
            forward[k].append(
                Line(
                    zj,
                    formula,
                    f"{products(row, values)} + {term(biases[k][j])}",
                    float(z[k][0, j]),
                )
            )
            forward[k].append(
                _curve(curves[k], 0, aj, (zj, aj), z[k][0, j], a[k][0, j], a[k][0, j])
            )
            if k:
                formula, numbers = (
                    f"2·({aj} − t{sub(j)})",
                    f"2·({short(a[1][0, j])} − {term(y[j])})",
                )
            else:
                formula = " + ".join(f"∂C/∂z⁽²⁾{sub(m)}·W⁽²⁾{sub(m, j)}" for m in range(len(y)))
                numbers = products(by["layers.1.z"][0], weights[1][:, j])
            backward += [
                Line(f"∂C/∂{aj}", formula, numbers, float(by_a[j])),
                _curve(curves[k], 1, f"∂{aj}/∂{zj}", (zj, aj), z[k][0, j], a[k][0, j], slopes[j]),
                Line(
                    f"∂C/∂{zj}",
                    f"∂C/∂{aj} · ∂{aj}/∂{zj}",
                    products([by_a[j]], [slopes[j]]),
                    float(by_z[j]),
                ),
                Line(f"∂C/∂{bj}", f"∂C/∂{zj}", "", float(by[f"layers.{k}.bias"][j])),
                *(
                    Line(
                        f"∂C/∂W{up}{sub(j, i)}",
                        f"∂C/∂{zj} · {source}{sub(i)}",
                        products([by_z[j]], [value]),
                        float(by[f"layers.{k}.weight"][j, i]),
                    )
                    for i, value in enumerate(values)
                ),
            ]
    gradients = {
        name: [by[f"layers.{k}.{word}"] + np.float64(0) for k in (0, 1)]
        for name, word in [("weights", "weight"), ("biases", "bias")]
    }
    return WorkedNetwork(
        weights, biases, curves, x, y, z, a, float(seen["cost"]), gradients, forward, backward
    )
