"""What students write themselves: small inputs to try, the right answers, and the usual mistakes.

A mistake is glassnet's own code run with the fault put in, so that its result can be recognised.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from glassnet.core.arithmetic import stop_gradient
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.core.trace import trace
from glassnet.models.network import Network
from glassnet.models.neuron import Neuron
from glassnet.nn import activations
from glassnet.nn.attention import attend
from glassnet.nn.costs import quadratic
from glassnet.nn.layers import Layer

Case = dict[str, Any]


@dataclass
class Task:
    signature: str
    cases: Callable[[np.random.Generator], Iterator[Case]]  # the simplest first
    right: Callable[..., Any]
    mistakes: dict[str, Callable[..., Any]]
    also_right: list[Callable[..., Any]] = field(default_factory=list)


def _tenths(rng: np.random.Generator, *shape: int) -> Array:
    return rng.choice([n / 10 for n in range(-12, 13) if n], shape)


def _sigmoid(z: Array) -> Array:
    return activations.sigmoid(Tensor(z, np.float64)).array


def _softmax(z: Array) -> Array:
    return activations.softmax(Tensor(z, np.float64)).array


def _neuron(x: Array, w: Array, b: float, curve: str = "sigmoid") -> Array:
    return Neuron(w, b, curve, "float64")(x).array


def _network(weights: list[Array], biases: list[Array], curves: Any = None) -> Network:
    curves = curves or ["sigmoid"] * len(weights)
    return Network(
        [
            Layer(w.shape[1], len(w), c, weight=w, bias=b, dtype="float64")
            for w, b, c in zip(weights, biases, curves, strict=True)
        ]
    )


def _forward(x: Array, weights: list[Array], biases: list[Array], curves: Any = None) -> Array:
    return _network(weights, biases, curves)(x).array


def _backprop(
    x: Array,
    y: Array,
    weights: list[Array],
    biases: list[Array],
    factor: float = 1,
    curves: Any = None,
) -> Any:
    found = trace(
        _network(weights, biases, curves), x, lambda a: quadratic(a, y) * factor
    ).gradients()
    return [
        [found[f"layers.{k}.{word}"] for k in range(len(weights))] for word in ("weight", "bias")
    ]


def _with_slope(slope: Callable[[Tensor], Any]) -> Callable[[Tensor], Tensor]:
    """A sigmoid whose derivative is taken to be `slope(z)`."""
    return lambda z: (
        stop_gradient(activations.sigmoid(z)) + (z - stop_gradient(z)) * stop_gradient(slope(z))
    )


def _slope_of_a(z: Tensor) -> Tensor:
    twice = activations.sigmoid(activations.sigmoid(z))
    return twice * (1 - twice)


def _attention(
    queries: Array,
    keys: Array,
    values: Array,
    scaled: bool = False,
    weigh: Callable[[Array], Array] = _softmax,
) -> Any:
    """`weigh` takes the place of the softmax."""
    k, v = Tensor.of(keys), Tensor.of(values)

    def run(edit: Any = None) -> Any:
        return trace(lambda q: attend(q, k, v, scaled=scaled), Tensor.of(queries), edit=edit)

    return run({"pattern": weigh(run()["scores"])})["output"]


def _attention_mistakes(scaled: bool) -> dict[str, Callable[..., Any]]:
    wrong = partial(_attention, scaled=scaled)
    mistakes: dict[str, Callable[..., Any]] = {
        "There is no softmax: the scores are used as weights.": partial(wrong, weigh=lambda s: s),
        "The softmax runs down the columns. Each row should sum to 1.": partial(
            wrong, weigh=lambda s: _softmax(s.T).T
        ),
        "The softmax runs over the whole matrix. Each row should sum to 1.": partial(
            wrong, weigh=lambda s: _softmax(s.ravel()).reshape(s.shape)
        ),
        "The exponentials are not divided by their sum.": partial(wrong, weigh=np.exp),
        "The rows' sums are laid along the columns. Sum with keepdims=True.": partial(
            wrong, weigh=lambda s: np.exp(s) / np.exp(s).sum(1)
        ),
        "The rows' largest scores and sums are laid along the columns. Use keepdims=True.": partial(
            wrong, weigh=lambda s: np.exp(s - s.max(1)) / np.exp(s - s.max(1)).sum(1)
        ),
        "Queries and keys are swapped: it is queries @ keys.T.": lambda queries, keys, values: (
            wrong(keys, queries, values)
        ),
        "The keys are not transposed: it is queries @ keys.T.": lambda queries, keys, values: wrong(
            queries, keys.T, values
        ),
        "The weights mix the keys. They should mix the values.": lambda queries, keys, values: (
            wrong(queries, keys, keys)
        ),
        "Those are the weights. Multiply them by the values.": lambda queries, keys, values: wrong(
            queries, keys, np.eye(len(keys))
        ),
    }
    return {
        advice + (" (Your scores are scaled.)" if scaled else ""): fault
        for advice, fault in mistakes.items()
    }


def _networks(rng: np.random.Generator) -> Iterator[Case]:
    for sizes in ([1, 1], [2, 2], [1, 1, 1], [2, 2, 2], [3, 2, 1], [2, 4, 3], [4, 3, 5, 2]):
        weights = [_tenths(rng, m, n) for n, m in pairwise(sizes)]
        yield {
            "x": _tenths(rng, sizes[0]),
            "y": np.eye(sizes[-1])[0],
            "weights": weights,
            "biases": [_tenths(rng, m) for m in sizes[1:]],
        }


TASKS = {
    "sigmoid": Task(
        "sigmoid(z), for an array z",
        lambda rng: (
            {"z": np.array(z, float)}
            for z in ([0], [1], [-2, 0.5], _tenths(rng, 2, 3) * 9, [-800, 800])
        ),
        _sigmoid,
        {
            "The sign in the exponent is flipped: it is exp(−z).": lambda z: _sigmoid(-z),
            "The denominator needs brackets: 1 / (1 + exp(−z)).": lambda z: 1 + np.exp(-z),
            "The denominator is 1 plus the exponential, not 1 minus it.": lambda z: (
                1 / (1 - np.exp(-z))
            ),
            "That is the sigmoid's slope, not the sigmoid.": lambda z: _sigmoid(z) * _sigmoid(-z),
        },
    ),
    "neuron": Task(
        "neuron(x, w, b), with a sigmoid",
        lambda rng: (
            {"x": _tenths(rng, n), "w": _tenths(rng, n), "b": float(_tenths(rng))}
            for n in (2, 2, 3, 5)
        ),
        _neuron,
        {
            "The bias is missing.": lambda x, w, b: _neuron(x, w, 0),
            "The bias is subtracted; add it.": lambda x, w, b: _neuron(x, w, -b),
            "The bias is added to every product. Add it once, after the sum.": lambda x, w, b: (
                _neuron(x, w, b * len(x))
            ),
            "The bias belongs inside the activation.": lambda x, w, b: _neuron(x, w, 0) + b,
            "That is z. The sigmoid has not been applied.": lambda x, w, b: _neuron(
                x, w, b, "identity"
            ),
            "The products are not summed: use w @ x, not w * x.": lambda x, w, b: _sigmoid(
                w * x + b
            ),
            "The sign in the sigmoid is flipped.": lambda x, w, b: _neuron(x, -w, -b),
        },
    ),
    "forward": Task(
        "forward(x, weights, biases), with a list of (outputs, inputs) matrices and sigmoids",
        lambda rng: ({k: v for k, v in case.items() if k != "y"} for case in _networks(rng)),
        _forward,
        {
            "The biases are missing.": lambda x, weights, biases: _forward(
                x, weights, [0 * b for b in biases]
            ),
            "The matrices are transposed: each row is one neuron, so it is W @ x.": lambda x, weights, biases: (
                _forward(x, [w.T for w in weights], biases)
            ),
            "The last layer has no activation.": lambda x, weights, biases: _forward(
                x, weights, biases, ["sigmoid"] * (len(biases) - 1) + ["identity"]
            ),
            "The hidden layers have no activation.": lambda x, weights, biases: _forward(
                x, weights, biases, ["identity"] * (len(biases) - 1) + ["sigmoid"]
            ),
            "Each layer is given x. It should get the layer before's output.": lambda x, weights, biases: (
                _forward(x, weights[-1:], biases[-1:])
            ),
            "It stops after the first layer. Is the return inside the loop?": lambda x, weights, biases: (
                _forward(x, weights[:1], biases[:1])
            ),
        },
    ),
    "backprop": Task(
        "backprop(x, y, weights, biases), returning (weight gradients, bias gradients) of Σ(a − y)²",
        _networks,
        _backprop,
        {
            "The factor 2 is missing: this cost has no ½.": lambda **case: _backprop(
                **case, factor=0.5
            ),
            "The sign is flipped: the error is a − y, and these are gradients, not steps.": lambda **case: (
                _backprop(**case, factor=-1)
            ),
            "The sign is flipped, and the factor 2 is missing.": lambda **case: _backprop(
                **case, factor=-0.5
            ),
            "The cost is summed over the outputs, not averaged.": lambda **case: _backprop(
                **case, factor=1 / len(case["y"])
            ),
            "The sigmoid's slope is missing from the chain.": lambda **case: _backprop(
                **case, curves=[_with_slope(lambda z: 1.0)] * len(case["biases"])
            ),
            "The sigmoid's slope is missing in the hidden layers.": lambda **case: _backprop(
                **case,
                curves=[_with_slope(lambda z: 1.0)] * (len(case["biases"]) - 1) + ["sigmoid"],
            ),
            "The slope is a(1 − a), but here z was put in for a.": lambda **case: _backprop(
                **case, curves=[_with_slope(lambda z: z * (1 - z))] * len(case["biases"])
            ),
            "The sigmoid is applied twice in its slope: it is a(1 − a).": lambda **case: _backprop(
                **case, curves=[_with_slope(_slope_of_a)] * len(case["biases"])
            ),
            "Return the weights' gradients first, and then the biases'.": lambda **case: _backprop(
                **case
            )[::-1],
            "The layers come out in reverse order.": lambda **case: [
                part[::-1] for part in _backprop(**case)
            ],
            "The weight gradients are transposed: use np.outer(delta, input).": lambda **case: [
                [g.T for g in part] for part in _backprop(**case)
            ],
        },
    ),
    "softmax": Task(
        "softmax(z), for a list of scores z",
        lambda rng: (
            {"z": np.array(z, float)}
            for z in ([1, 2], [2, 1, 0.5], _tenths(rng, 5) * 5, [900, 901, 902])
        ),
        _softmax,
        {
            "The exponentials are not divided by their sum.": lambda z: np.exp(z),
            "The shifted exponentials are not divided by their sum.": lambda z: np.exp(z - z.max()),
            "The scores are not exponentiated.": lambda z: z / z.sum(),
            "The denominator is the sum of the exponentials, not the exponential of the sum.": lambda z: (
                np.exp(z - z.sum())
            ),
            "The denominator sums the scores, not their exponentials.": lambda z: (
                np.exp(z) / z.sum()
            ),
            "The sign is flipped: the highest score should get the most.": lambda z: _softmax(-z),
        },
    ),
    "attention": Task(
        signature="attention(queries, keys, values), each with one row for each token; scaled or not",
        cases=lambda rng: (
            {
                "queries": _tenths(rng, n, d),
                "keys": _tenths(rng, m, d),
                "values": _tenths(rng, m, e),
            }
            for n, m, d, e in ((2, 2, 2, 2), (3, 3, 2, 2), (2, 4, 3, 2))
        ),
        right=_attention,
        mistakes=_attention_mistakes(scaled=False) | _attention_mistakes(scaled=True),
        also_right=[partial(_attention, scaled=True)],
    ),
}
