"""Problems with numbers fit for pen and paper. Numbers that would hide a slip are drawn again."""

import math
import random
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from glassnet.core.tensor import Tensor
from glassnet.errors import look_up, require_whole
from glassnet.exercises.problem import Answers, Part, Problem, Route, set_tolerances
from glassnet.exercises.questions import claims_problem, pronoun_problem
from glassnet.explanations.worked.lines import listed, short, sub
from glassnet.explanations.worked.network import work_network
from glassnet.explanations.worked.neuron import work_neuron
from glassnet.explanations.worked.softmax import work_attention, work_temperature
from glassnet.nn.activations import find_activation

Draft = tuple[str, list[str], list[Part], Callable[[], Any]]  # title, statement, parts, its solver
TENTHS = [n / 10 for n in range(-9, 10) if n]
HALVES = [-1, -0.5, 0, 0.5, 1, 1.5, 2]
ON_THE_WAY = {  # to a part of the network problem
    "y₁": ["z⁽²⁾₁"],
    "∂C/∂W⁽²⁾₁₁": ["∂y₁/∂z⁽²⁾₁", "∂C/∂z⁽²⁾₁"],
    "∂C/∂W⁽¹⁾₁₂": ["∂C/∂h₁", "∂h₁/∂z⁽¹⁾₁", "∂C/∂z⁽¹⁾₁"],
    "∂C/∂W⁽¹⁾₂₁": ["∂C/∂h₂", "∂h₂/∂z⁽¹⁾₂", "∂C/∂z⁽¹⁾₂"],
}
NEXT_WORDS = {
    "The soup was too": ["hot", "salty", "thin"],
    "She opened the": ["door", "window", "letter"],
    "The train was": ["late", "full", "empty"],
    "He fed the": ["cat", "dog", "ducks"],
}


@lru_cache(4096)
def _curve(activation: str, z: float) -> float:
    return float(find_activation(activation)(Tensor(z, np.float64)))


def _scaled(route: Route, factor: float) -> Route:
    return lambda t: factor * route(t)


def _weighted_sum(
    name: str, weights: list[float], inputs: Callable[[Answers], list[float]], bias: float
) -> Part:
    def products(t: Answers) -> float:
        return math.fsum(w * x for w, x in zip(weights, inputs(t), strict=True))

    return Part(
        name,
        lambda t: products(t) + bias,
        {"bias forgotten": products, "sign flipped": lambda t: products(t) - bias},
    )


def _activation(name: str, z: str, curve: str) -> Part:
    slips: dict[str, Route] = {"activation forgotten": lambda t: t[z]}
    if curve == "sigmoid":
        slips["sign flipped"] = lambda t: _curve(curve, -t[z])
    return Part(name, lambda t: _curve(curve, t[z]), slips)


def _cost(output: str, target: float) -> Part:
    slips: dict[str, Route] = {
        "half in the cost": lambda t: (t[output] - target) ** 2 / 2,
        "not squared": lambda t: abs(t[output] - target),
    }
    return Part("C", lambda t: (t[output] - target) ** 2, slips)


def _gradient(name: str, route: Route, factor: float = 1, points: int = 1) -> Part:
    """`route` gives the gradient up to its last `factor`."""
    slips = {
        "sign flipped": _scaled(route, -factor),
        "half in the cost": _scaled(route, factor / 2),
    }
    return Part(
        name,
        _scaled(route, factor),
        slips | ({"input forgotten": route} if factor != 1 else {}),
        points,
    )


def _neuron(rng: random.Random, case: float, course: bool = False) -> Draft:
    curve = "relu" if case < 0.3 else "sigmoid"
    w = rng.sample(TENTHS, 2)
    b = rng.choice(TENTHS)
    x = [rng.choice([1, 2]), 0 if case > 0.65 else rng.choice([-1, 0.5, 2])]
    y, rate = rng.choice([0, 1]), rng.choice([0.5, 1])
    if curve == "relu" and (case < 0.15) != (w[0] * x[0] + w[1] * x[1] + b < 0):  # dead, or alive
        w, b = [-weight for weight in w], -b
    y = 1 if case < 0.15 else y
    if course:
        curve = "sigmoid"
        w = [0.5, -0.4]
        b = 0.1
        x = [1, 0]
        y = 1
        rate = 1

    def by_z(t: Answers) -> float:
        return t["∂C/∂a"] * t["∂a/∂z"]

    parts = [
        _weighted_sum("z", w, lambda _: x, b),
        _activation("a", "z", curve),
        _cost("a", y),
        _gradient("∂C/∂a", lambda t: 2 * (t["a"] - y)),
        Part("∂a/∂z", lambda t: t["a"] * (1 - t["a"]) if curve == "sigmoid" else float(t["z"] > 0)),
        *(_gradient(f"∂C/∂w{sub(i)}", by_z, x[i]) for i in range(2)),
        _gradient("∂C/∂b", by_z),
        Part(
            "new w₁",
            lambda t: w[0] - rate * t["∂C/∂w₁"],
            {"uphill": lambda t: w[0] + rate * t["∂C/∂w₁"]},
        ),
    ]
    statement = [
        f"A {curve.replace('relu', 'ReLU')} neuron has the weights w = {listed(w)} and the bias b = {short(b)}. Its input is x = {listed(x)}, and the target is y = {y}.",
        f"The cost is C = (a − y)². End with one step of gradient descent at the rate η = {rate}.",
    ]
    return "One neuron learns", statement, parts, partial(work_neuron, w, b, x, y, curve, rate)


def _network(rng: random.Random, case: float) -> Draft:
    w1 = [rng.sample(TENTHS, 2) for _ in range(2)]
    w2 = rng.sample(TENTHS, 2)
    *b1, b2 = rng.choices(TENTHS, k=3)
    x, target = rng.sample([-1.0, 1.0, 2.0], 2), rng.choice([0, 1, 2])
    for j, alive in enumerate([True, case > 0.5]):
        if (w1[j][0] * x[0] + w1[j][1] * x[1] + b1[j] > 0) != alive:
            w1[j] = [-weight for weight in w1[j]]
            b1[j] = -b1[j]
    parts = []
    for j in range(2):
        z = _weighted_sum(f"z⁽¹⁾{sub(j)}", w1[j], lambda _: x, b1[j])
        column = [row[j] for row in w1]
        z.slips["rows and columns"] = _weighted_sum("", column, lambda _: x, b1[j]).route
        parts += [z, _activation(f"h{sub(j)}", z.name, "relu")]
    parts += [
        _weighted_sum("y₁", w2, lambda t: [t["h₁"], t["h₂"]], b2),
        _cost("y₁", target),
        _gradient("∂C/∂y₁", lambda t: 2 * (t["y₁"] - target)),
        _gradient("∂C/∂W⁽²⁾₁₁", lambda t: t["∂C/∂y₁"] * t["h₁"]),
        _gradient("∂C/∂W⁽¹⁾₁₂", lambda t: t["∂C/∂y₁"] * w2[0] * (t["z⁽¹⁾₁"] > 0), x[1], points=2),
        _gradient("∂C/∂W⁽¹⁾₂₁", lambda t: t["∂C/∂y₁"] * w2[1] * (t["z⁽¹⁾₂"] > 0), x[0], points=2),
    ]
    statement = [
        "A network computes h = ReLU(W⁽¹⁾x + b⁽¹⁾) and then y₁ = W⁽²⁾h + b⁽²⁾. Each row of a matrix is one neuron.",
        f"W⁽¹⁾ has the rows {listed(w1[0])} and {listed(w1[1])}, and b⁽¹⁾ = {listed(b1)}. W⁽²⁾ = {listed(w2)} and b⁽²⁾ = {short(b2)}.",
        f"The input is x = {listed(x)}, the target is t₁ = {target}, and the cost is C = (y₁ − t₁)².",
    ]
    return (
        "Two layers",
        statement,
        parts,
        partial(work_network, w1, b1, [w2], [b2], x, target, "relu", "identity"),
    )


def _softmax(score: str, share: str) -> list[Part]:
    each = [sub(i) for i in range(3)]

    def exponential(i: str) -> Part:
        return Part(f"e{i}", lambda t: math.exp(t[score + i]))

    def normalised(i: str) -> Part:
        def plain(t: Answers) -> float:
            return t[score + i] / (sum(t[score + k] for k in each) or 1)

        return Part(
            share + i,
            lambda t: t[f"e{i}"] / t["sum"],
            {"not normalised": lambda t: t[f"e{i}"], "no exponential": plain},
        )

    return [
        *map(exponential, each),
        Part("sum", lambda t: sum(t[f"e{i}"] for i in each)),
        *map(normalised, each),
    ]


def _attention(rng: random.Random, case: float) -> Draft:
    query = rng.choices([-1.0, 1.0, 2.0], k=2)
    keys, values = (
        [rng.choices(pool, k=2) for _ in range(3)]
        for pool in (HALVES[:5], [-1.0, 0.0, 1.0, 2.0, 3.0])
    )

    def mixed(j: int) -> Part:
        def best(t: Answers) -> float:
            return values[max(range(3), key=lambda i: t[f"α{sub(i)}"])][j]

        return Part(
            f"out{sub(j)}",
            lambda t: sum(t[f"α{sub(i)}"] * values[i][j] for i in range(3)),
            {"only the best": best},
        )

    scores = [
        Part(f"s{sub(i)}", _weighted_sum("", key, lambda _: query, 0).route)
        for i, key in enumerate(keys)
    ]
    statement = [
        f"A word has the query q = {listed(query)}. Three words have the keys {', '.join(map(listed, keys))} and the values {', '.join(map(listed, values))}.",
        "Find the scores s = q·k (not scaled), their exponentials e, the softmax weights α, and both numbers of the output.",
    ]
    return (
        "Attention",
        statement,
        [*scores, *_softmax("s", "α"), mixed(0), mixed(1)],
        partial(work_attention, query, keys, values),
    )


def _temperature(rng: random.Random, case: float, course: bool = False) -> Draft:
    prompt = rng.choice(list(NEXT_WORDS))
    heat = 0.5 if case < 0.5 else rng.choice([2, 5])
    pool = [n / 10 for n in range(-5, 21)] if heat < 1 else [n / 2 for n in range(-2, 10)]
    scores = dict(zip(NEXT_WORDS[prompt], sorted(rng.sample(pool, 3), reverse=True), strict=True))
    if course:
        prompt = "The trophy was too"
        heat = 0.5
        scores = {"big": 2.0, "large": 1.0, "heavy": 0.5}

    def divided(i: int, score: float) -> Part:
        return Part(
            f"u{sub(i)}", lambda _: score / heat, {"multiplied by T": lambda _: score * heat}
        )

    statement = [
        f"After “{prompt}”, a model gives these scores s: {', '.join(f'{word} {short(s)}' for word, s in scores.items())}.",
        f"At the temperature T = {heat}, find u = s / T, the exponentials e, their sum, and the probabilities P.",
    ]
    parts = [*(divided(i, score) for i, score in enumerate(scores.values())), *_softmax("u", "P")]
    return "Temperature", statement, parts, partial(work_temperature, scores, heat, 0)


def _finished(kind: str, draft: Draft) -> Problem:
    title, statement, parts, solve = draft
    lines = {line.name: line for line in solve().lines}
    for part in parts:
        part.line = lines[part.name]
        part.earlier_lines = [lines[name] for name in ON_THE_WAY.get(part.name, [])]
        part.value = round(part.line.value, 12) + 0.0
    return Problem(kind, title, statement, parts)


def _numeric(
    kind: str, make: Callable[[random.Random, float], Draft], rng: random.Random
) -> Problem:
    case = rng.random()  # which instructive case this is; drawn once, so that redrawing keeps it
    while True:
        draft = make(rng, case)
        on_the_kink = any(part.name[0] == "z" and abs(part.route({})) < 0.01 for part in draft[2])
        if not on_the_kink and set_tolerances(draft[2]):
            return _finished(kind, draft)


KINDS: dict[str, Callable[[random.Random], Problem]] = {
    "neuron": partial(_numeric, "neuron", _neuron),
    "network": partial(_numeric, "network", _network),
    "attention": partial(_numeric, "attention", _attention),
    "temperature": partial(_numeric, "temperature", _temperature),
    "pronoun": pronoun_problem,
    "claims": claims_problem,
}


def problem(kind: str, seed: int, variant: int = 0) -> Problem:
    """A problem of one kind: neuron, network, attention, temperature, pronoun or claims.

    >>> found = problem("neuron", seed=1)
    >>> [verdict.outcome for verdict in found.check({"z": found.parts[0].value})]
    ['right']
    """
    require_whole("The seed", seed, least=0)
    return look_up("kind of problem", kind, KINDS)(random.Random(f"{kind} {seed} {variant}"))


def course_problem(kind: str) -> Problem:
    """The neuron or the temperature exercise with the course's own numbers; other kinds as for seed 0."""
    if kind not in ("neuron", "temperature"):
        return problem(kind, 0)
    draft = (_neuron if kind == "neuron" else _temperature)(random.Random(0), 0.5, course=True)
    set_tolerances(draft[2])
    return _finished(kind, draft)
