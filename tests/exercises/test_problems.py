"""The keys are checked against formulas written out here, from the numbers in each statement."""

import math
import random
import re

import numpy as np
import pytest

import glassnet as gn
from glassnet.exercises.problem import follow, read_number

KINDS = ["neuron", "network", "attention", "temperature"]


def numbers(line):
    return [float(x.replace("−", "-")) for x in re.findall(r"−?[0-9]+(?:\.[0-9]+)?", line)]


def softmax_steps(scores, r, slip):
    powers = [r(math.exp(s)) for s in scores]
    total = r(sum(powers))
    return [
        *powers,
        total,
        *(powers if slip == "not normalised" else [r(e / total) for e in powers]),
    ]


def by_hand(problem, r=lambda x: x, slip=None):
    """All the answers in order, as a student who rounds with `r` and makes this slip gets them."""
    bias, two, sign = (
        slip != "bias forgotten",
        1 if slip == "half in the cost" else 2,
        -1 if slip == "sign flipped" else 1,
    )
    if problem.kind == "neuron":
        w1, w2, b, x1, x2, y = numbers(problem.statement[0])
        z, is_relu = r(w1 * x1 + w2 * x2 + b * bias), "ReLU" in problem.statement[0]
        a = r(max(z, 0) if is_relu else 1 / (1 + math.exp(-z)))
        by_a, slope = r(sign * two * (a - y)), r(float(z > 0) if is_relu else a * (1 - a))
        gradients = [r(by_a * slope * x) for x in (x1, x2, 1)]
        return [
            z,
            a,
            r((a - y) ** 2 * two / 2),
            by_a,
            slope,
            *gradients,
            r(w1 - numbers(problem.statement[1])[0] * gradients[0]),
        ]
    if problem.kind == "network":
        a, b, c, d, b1, b2, v1, v2, b3 = numbers(problem.statement[1])
        x1, x2, t = numbers(problem.statement[2])
        z1, z2 = r(a * x1 + b * x2 + b1 * bias), r(c * x1 + d * x2 + b2 * bias)
        y = r(v1 * max(z1, 0) + v2 * max(z2, 0) + b3 * bias)
        g = r(sign * two * (y - t))
        return [
            z1,
            max(z1, 0),
            z2,
            max(z2, 0),
            y,
            r((y - t) ** 2 * two / 2),
            g,
            r(g * max(z1, 0)),
            r(g * v1 * (z1 > 0) * x2),
            r(g * v2 * (z2 > 0) * x1),
        ]
    if problem.kind == "attention":
        query, *rows = np.reshape(numbers(problem.statement[0]), (7, 2))
        steps = softmax_steps(scores := [r(query @ key) for key in rows[:3]], r, slip)
        return [*scores, *steps, *map(r, np.dot(steps[-3:], rows[3:]))]
    heat = numbers(problem.statement[1])[0]
    scaled = [
        r(s * heat if slip == "multiplied by T" else s / heat)
        for s in numbers(problem.statement[0])
    ]
    return [*scaled, *softmax_steps(scaled, r, slip)]


def rounding(rng, choices):
    """To any of these numbers of decimals, and halves either way."""
    return lambda x: round(float(x) + rng.choice([-1e-9, 1e-9]), rng.choice(choices))


def checked(problem, values):
    return problem.check(
        {part.name: f"{value:.6f}" for part, value in zip(problem.parts, values, strict=True)}
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_thousand_seeds(kind):
    slips = [
        "bias forgotten",
        "sign flipped",
        "half in the cost",
        "multiplied by T",
        "not normalised",
    ]
    caught = set()
    for seed in range(1000):
        problem = gn.exercise.problem(kind, seed)
        exact = np.array([part.value for part in problem.parts])
        assert np.allclose(exact, by_hand(problem), atol=1e-9), seed
        for choices in ([2], [3], [6], [2, 3], [2, 2, 4], [2, 3, 4]):
            verdicts = checked(problem, by_hand(problem, rounding(random.Random(seed), choices)))
            assert {verdict.outcome for verdict in verdicts} == {"right"}, seed
        for slip in slips:
            changed = np.flatnonzero(
                abs(np.array(values := by_hand(problem, slip=slip)) - exact) > 1e-9
            )
            if len(changed):
                assert checked(problem, values)[changed[0]].outcome == "slip", (seed, slip)
                caught.add(checked(problem, values)[changed[0]].slip)
        key = follow(problem.parts)
        for part in problem.parts:
            assert all(
                not 1e-9 < abs(route(key) - part.value) <= part.tolerance
                for route in part.slips.values()
            )
    expected = {"attention": slips[4:], "temperature": slips[3:]}.get(kind, slips[:3])
    assert caught >= set(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_zero_everywhere_earns_only_the_true_zeros(kind):
    for seed in range(50):
        problem = gn.exercise.problem(kind, seed)
        earned = sum(verdict.points for verdict in checked(problem, [0] * len(problem.parts)))
        assert earned == sum(part.points for part in problem.parts if part.value == 0), seed


def test_a_solution_defines_every_quantity_that_it_uses():
    lines = [line for part in gn.exercise.problem("network", 1).parts for line in part.working]
    for at, line in enumerate(lines):
        used = re.findall(r"∂[^ ·]+|z⁽.⁾.", line.formula)
        assert set(used) <= {earlier.name for earlier in lines[:at]}, line


def test_advice_fits_all_that_the_code_did():
    def backprop(x, y, weights, biases):
        ((w,), (b,)) = weights, biases
        a = 1 / (1 + np.exp(-(w @ x + b)))
        delta = 2 * (a - y) * a * (1 - a) / len(y)
        return [np.outer(delta, x)], [delta]

    def softmax_attention(q, k, v):
        return np.exp(q @ k.T) / np.exp(q @ k.T).sum(1) @ v

    assert "not averaged" in gn.check(backprop).advice
    assert "keepdims" in gn.check(softmax_attention).advice


def test_equal_scores_share_the_limit():
    assert gn.exercise.solve("temperature", scores={"a": 1, "b": 1}).limits[0] == {
        "a": 0.5,
        "b": 0.5,
    }


def test_the_instructive_cases_come_up():
    neurons = [
        {part.name: part.value for part in gn.exercise.problem("neuron", seed).parts}
        for seed in range(100)
    ]
    assert sum(x["∂C/∂w₂"] == 0 != x["∂C/∂w₁"] for x in neurons) > 15  # a silent input
    assert sum(x["a"] == 0 for x in neurons) > 5  # a dead ReLU


def test_the_courses_rounded_route_counts_and_a_slip_costs_only_its_own_step():
    problem = gn.exercise.course_problem("neuron")
    assert [v.outcome for v in problem.check({"z": "0,6", "a": "64.6 %", "C": "0.125"})] == [
        "right"
    ] * 3
    verdicts = problem.check({"z": 0.5, "a": 0.622, "C": 0.143})
    assert [(v.outcome, v.slip, v.points) for v in verdicts] == [
        ("slip", "bias forgotten", 0),
        ("follows", None, 1),
        ("follows", None, 1),
    ]
    shares = gn.exercise.course_problem("temperature").check(
        {"P₁": "0.84", "P₂": "11%", "P₃": "0,04"}
    )
    assert [v.outcome for v in shares] == ["right"] * 3


@pytest.mark.parametrize("text", ["abc", "1,2,3", "1/0", "nan", "1e999"])
def test_what_is_not_a_number_is_asked_again(text):
    with pytest.raises(gn.GlassnetError, match="not a number"):
        read_number(text)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def backprop(x, y, weights, biases, factor=2):
    outputs = [x]
    for w, b in zip(weights, biases, strict=True):
        outputs.append(sigmoid(w @ outputs[-1] + b))
    error, by_w, by_b = factor * (outputs[-1] - y), [], []
    for w, below, a in reversed(list(zip(weights, outputs, outputs[1:], strict=False))):
        by_b.insert(0, error * a * (1 - a))
        by_w.insert(0, np.outer(by_b[0], below))
        error = w.T @ by_b[0]
    return by_w, by_b


def attention(q, k, v, axis=1, scale=1):
    e = np.exp(q @ k.T * scale)
    return e / e.sum(axis, keepdims=True) @ v


@pytest.mark.parametrize(
    ("task", "function", "advice"),
    [
        ("sigmoid", sigmoid, "is right"),
        ("sigmoid", lambda z: np.exp(z) / (1 + np.exp(z)), "overflows"),
        ("sigmoid", lambda z: ..., "returns nothing"),
        ("neuron", lambda weights, bias, inputs: sigmoid(weights @ inputs + bias), "is right"),
        ("neuron", lambda x, w, b: sigmoid(w @ x), "bias is missing"),
        ("neuron", lambda x, w, b: sigmoid(w * x + b), "not summed"),
        ("forward", lambda x, ws, bs: sigmoid(ws[0] @ x + bs[0]), "first layer"),
        ("forward", lambda x, ws, bs: sigmoid(x @ ws[0] + bs[0]), "transposed"),
        ("backprop", backprop, "is right"),
        ("backprop", lambda *case: backprop(*case, factor=1), "factor 2"),
        ("softmax", lambda z: np.exp(z) / np.exp(z).sum(), "subtract the largest"),
        ("softmax", lambda z: z / z.sum(), "not exponentiated"),
        ("softmax", lambda z: z.nothing, "AttributeError"),
        ("attention", attention, "is right"),
        ("attention", lambda q, k, v: attention(q, k, v, scale=k.shape[1] ** -0.5), "is right"),
        ("attention", lambda q, k, v: attention(q, k, v, axis=0), "down the columns"),
    ],
)
def test_students_code_is_checked(task, function, advice):
    result = gn.check(function, task)
    assert advice in result.advice
    assert bool(result) == (advice == "is right")


def test_a_part_is_found_by_its_plain_name_and_an_unknown_one_is_refused():
    problem = gn.exercise.problem("temperature", seed=3)
    first = problem.parts[0]
    assert [(v.outcome, first.name) for v in problem.check({"u1": first.value})] == [
        ("right", "u₁")
    ]
    with pytest.raises(gn.GlassnetError, match="no part called 'nonsense'"):
        problem.check({"nonsense": 1})
