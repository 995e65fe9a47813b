"""One neuron: forward, cost, backward, and one step."""

from dataclasses import dataclass
from typing import Any

from glassnet.core.tape import Array
from glassnet.core.trace import trace
from glassnet.errors import GlassnetError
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
from glassnet.models.neuron import Neuron
from glassnet.nn.costs import quadratic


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
    w = given("weights", weights, 1)
    x = given("inputs", inputs, 1)
    activation = elementwise(activation)
    b, y, rate = (
        float(given(what, value, 0))
        for what, value in [("bias", bias), ("target", target), ("rate", rate)]
    )
    require_equal("weights", len(w), "inputs", len(x))
    if rate <= 0:
        raise GlassnetError(f"The rate must be above 0, but it is {rate:g}.")
    seen = trace(Neuron(w, b, activation, "float64"), x, lambda output: quadratic(output, y))
    z, a, cost = (float(seen[name]) for name in ("z", "a", "cost"))
    by = seen.gradients("a", "weight", "bias")
    slope = float(slopes(seen, "z", "a"))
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
        activation_line(activation, ("z", "a"), z, a),
        Line("C", "(a − y)²", f"({short(a)} − {term(y)})²", cost),
    ]
    backward = [
        Line("∂C/∂a", "2·(a − y)", f"2·({short(a)} − {term(y)})", float(by["a"])),
        slope_line(activation, ("z", "a"), z, a, slope),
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
        weights=w,
        bias=b,
        inputs=x,
        target=y,
        activation=activation,
        rate=rate,
        z=z,
        a=a,
        cost=cost,
        gradients=gradients,
        new_cost=float(after["cost"]),
        forward=forward,
        backward=backward,
        moves=moves,
        step=step,
    )


def _move(name: str, source: float, gradient: float, error: float, slope: float) -> Move:
    if gradient == 0:
        if not error:
            return Move(name, "leave", "the output is already right")
        if not slope:
            return Move(name, "leave", "the activation is flat here, so no gradient gets through")
        return Move(name, "leave", "its input is 0, and a silent input teaches its weight nothing")
    direction = "lower" if gradient > 0 else "raise"
    effect = "raises" if slope * source > 0 else "lowers"
    return Move(
        name,
        direction,
        f"the output is too {'high' if error > 0 else 'low'}, and raising {name} {effect} it",
    )
