"""A network of two layers: forward, cost, and backward."""

from dataclasses import dataclass
from typing import Any

from glassnet.core.tape import Array
from glassnet.core.trace import Trace, trace
from glassnet.explanations.worked.curves import activation_line, elementwise, slope_line, slopes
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
from glassnet.nn.costs import quadratic
from glassnet.nn.layers import Layer

# For each layer: its superscript, the letter of its inputs, and the letter of its activations.
LETTERS = [("⁽¹⁾", "x", "h"), ("⁽²⁾", "h", "y")]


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
    weights = [given("first weights", w1, 2), given("second weights", w2, 2)]
    biases = [given("first biases", b1, 1), given("second biases", b2, 1)]
    x = given("inputs", inputs, 2)
    t = given("target", target, 1)
    curves = [elementwise(activation), elementwise(output or activation)]
    require_equal("weights in each row of w1", weights[0].shape[1], "inputs", x.shape[1])
    require_equal("weights in each row of w2", weights[1].shape[1], "rows in w1", len(weights[0]))
    for k in (0, 1):
        require_equal(f"rows in w{k + 1}", len(weights[k]), f"biases in b{k + 1}", len(biases[k]))
    require_equal("rows in w2", len(weights[1]), "targets", len(t))
    layers = [
        Layer(w.shape[1], len(w), curve, weight=w, bias=b, dtype="float64", seed=0)
        for w, b, curve in zip(weights, biases, curves, strict=True)
    ]
    seen = trace(Network(layers), x, lambda outputs: quadratic(outputs[0], t))
    by = seen.gradients()

    y = seen["output"][0]
    cost = Line(
        "C",
        " + ".join(f"(y{sub(j)} − t{sub(j)})²" for j in range(len(t))),
        " + ".join(f"({short(y[j])} − {term(t[j])})²" for j in range(len(t))),
        float(seen["cost"]),
    )
    # How the cost depends on each activation, as a formula and with its numbers put in
    from_cost = [
        (f"2·(y{sub(j)} − t{sub(j)})", f"2·({short(y[j])} − {term(t[j])})") for j in range(len(t))
    ]
    from_outputs = [
        (
            " + ".join(f"∂C/∂z⁽²⁾{sub(m)}·W⁽²⁾{sub(m, j)}" for m in range(len(t))),
            products(by["layers.1.z"][0], column),
        )
        for j, column in enumerate(weights[1].T)
    ]
    return WorkedNetwork(
        weights=weights,
        biases=biases,
        activations=curves,
        inputs=x,
        target=t,
        z=[seen[f"layers.{k}.z"] for k in (0, 1)],
        a=[seen[f"layers.{k}.a"] for k in (0, 1)],
        cost=cost.value,
        gradients={  # adding 0 turns −0 into 0
            "weights": [by[f"layers.{k}.weight"] + 0.0 for k in (0, 1)],
            "biases": [by[f"layers.{k}.bias"] + 0.0 for k in (0, 1)],
        },
        forward=[_forward(seen, k, curves[k]) for k in (0, 1)],
        backward=[
            cost,
            *_backward(seen, by, 1, curves[1], from_cost),
            *_backward(seen, by, 0, curves[0], from_outputs),
        ],
    )


def _values(seen: Trace, k: int) -> tuple[Array, Array, Array]:
    """Layer k's inputs, z and a, for the first example."""
    inputs = seen["layers.0.a" if k else "input"]
    return inputs[0], seen[f"layers.{k}.z"][0], seen[f"layers.{k}.a"][0]


def _forward(seen: Trace, k: int, curve: str) -> list[Line]:
    up, source, letter = LETTERS[k]
    inputs, z, a = _values(seen, k)
    bias = seen[f"layers.{k}.bias"]
    lines = []
    for j, row in enumerate(seen[f"layers.{k}.weight"]):
        zj, aj = f"z{up}{sub(j)}", f"{letter}{sub(j)}"
        terms = [f"W{up}{sub(j, i)}·{source}{sub(i)}" for i in range(len(row))]
        formula = " + ".join([*terms, f"b{up}{sub(j)}"])
        lines += [
            Line(zj, formula, f"{products(row, inputs)} + {term(bias[j])}", float(z[j])),
            activation_line(curve, (zj, aj), z[j], a[j]),
        ]
    return lines


def _backward(
    seen: Trace, by: dict[str, Array], k: int, curve: str, arriving: list[tuple[str, str]]
) -> list[Line]:
    up, source, letter = LETTERS[k]
    inputs, z, a = _values(seen, k)
    by_a, by_z = by[f"layers.{k}.a"][0], by[f"layers.{k}.z"][0]
    slope = slopes(seen, f"layers.{k}.z", f"layers.{k}.a")[0]
    lines = []
    for j, (formula, numbers) in enumerate(arriving):
        zj, aj = f"z{up}{sub(j)}", f"{letter}{sub(j)}"
        factors = products([by_a[j]], [slope[j]])
        lines += [
            Line(f"∂C/∂{aj}", formula, numbers, float(by_a[j])),
            slope_line(curve, (zj, aj), z[j], a[j], slope[j]),
            Line(f"∂C/∂{zj}", f"∂C/∂{aj} · ∂{aj}/∂{zj}", factors, float(by_z[j])),
            Line(f"∂C/∂b{up}{sub(j)}", f"∂C/∂{zj}", "", float(by[f"layers.{k}.bias"][j])),
        ]
        lines += [
            Line(
                f"∂C/∂W{up}{sub(j, i)}",
                f"∂C/∂{zj} · {source}{sub(i)}",
                products([by_z[j]], [value]),
                float(by[f"layers.{k}.weight"][j, i]),
            )
            for i, value in enumerate(inputs)
        ]
    return lines
