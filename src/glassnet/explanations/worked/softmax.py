"""Attention and temperature: the two places where scores become shares."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.core.trace import trace
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.worked.lines import (
    Line,
    given,
    products,
    require_equal,
    short,
    sub,
    term,
)
from glassnet.language.sampling import Sampler, with_temperature
from glassnet.nn.attention import attend

COURSE_SCORES = {"big": 2.0, "large": 1.0, "heavy": 0.5}
LIMITS = (1e-300, math.inf)  # not 0 itself, where the first of two equal scores would win
COURSE_KEYS = ((1.2, 1.2), (0.8, 0.6), (0.2, -0.4))


@dataclass
class WorkedAttention:
    """The steps are for the first query. `pattern` and `outputs` have a row for each one."""

    words: list[str]
    queries: Array
    keys: Array
    values: Array
    scaled: bool
    scores: Array
    weights: Array
    output: Array
    pattern: Array
    outputs: Array
    steps: list[list[Line]]  # scores, softmax, weighted sum

    @property
    def lines(self) -> list[Line]:
        return [line for step in self.steps for line in step]


@dataclass
class AtTemperature:
    temperature: float
    probabilities: dict[str, float]
    lines: list[Line]  # none at the limits 0 and ∞
    counts: dict[str, int]


@dataclass
class WorkedTemperature:
    scores: dict[str, float]
    probabilities: dict[str, float]  # at the first temperature
    temperatures: list[AtTemperature]
    limits: list[dict[str, float]]  # at 0 and at ∞
    draws: int

    @property
    def lines(self) -> list[Line]:
        return self.temperatures[0].lines


def _softmax_lines(symbol: str, scores: Array, letter: str, shares: Array) -> list[Line]:
    """Exponentiate, sum, normalise. Scores are shifted only if their exponentials would be unwieldy."""
    shift = float(scores.max()) if abs(scores.max()) > 12 else 0
    less = f" − {term(shift)}" if shift else ""
    powers = np.exp(scores - shift)
    each = list(map(sub, range(len(scores))))
    return [
        *(
            Line(
                f"e{i}",
                f"exp({symbol}{i}{' − largest' if shift else ''})",
                f"exp({short(s)}{less})",
                float(e),
            )
            for i, s, e in zip(each, scores, powers, strict=True)
        ),
        Line(
            "sum",
            " + ".join(f"e{i}" for i in each),
            " + ".join(map(short, powers)),
            float(powers.sum()),
        ),
        *(
            Line(f"{letter}{i}", f"e{i} / sum", f"{short(e)} / {short(powers.sum())}", float(p))
            for i, e, p in zip(each, powers, shares, strict=True)
        ),
    ]


def work_attention(
    query: Any = (1, 0.5),
    keys: Any = COURSE_KEYS,
    values: Any = ((2, 1), (0, 1), (1, -1)),
    words: Sequence[str] | None = None,
    scaled: bool = False,
) -> WorkedAttention:
    """A query (or several) looks at some keys, and takes a mix of their values.

    >>> work_attention().weights.round(1).tolist()
    [0.6, 0.3, 0.1]
    """
    q = given("query", query, 2)
    k = given("keys", keys, 2)
    v = given("values", values, 2)
    words = words or (
        ["flooded", "was", "the"]
        if keys is COURSE_KEYS
        else [f"token {i + 1}" for i in range(len(k))]
    )
    require_equal("numbers in the query", q.shape[1], "in each key", k.shape[1])
    require_equal("keys", len(k), "values", len(v))
    require_equal("keys", len(k), "words", len(words))
    seen = trace(lambda x: attend(x, Tensor.of(k), Tensor.of(v), scaled=scaled), Tensor.of(q))
    scores = seen["scores"][0]
    weights = seen["pattern"][0]
    output = seen["output"][0]
    form = f"({{}}) / √{k.shape[1]}" if scaled else "{}"
    steps = [
        [
            Line(
                f"s{sub(i)}",
                form.format(f"q·k{sub(i)}"),
                form.format(products(q[0], key)),
                float(scores[i]),
            )
            for i, key in enumerate(k)
        ],
        _softmax_lines("s", scores, "α", weights),
        [
            Line(
                f"out{sub(j)}",
                " + ".join(f"α{sub(i)}·v{sub(i, j)}" for i in range(len(k))),
                products(weights, column),
                float(output[j]),
            )
            for j, column in enumerate(v.T)
        ],
    ]
    return WorkedAttention(
        words=list(words),
        queries=q,
        keys=k,
        values=v,
        scaled=scaled,
        scores=scores,
        weights=weights,
        output=output,
        pattern=seen["pattern"],
        outputs=seen["output"],
        steps=steps,
    )


def work_temperature(
    scores: Mapping[str, float] = COURSE_SCORES,
    temperature: float | Sequence[float] = (0.5, 2),
    draws: int = 1000,
    seed: int = 0,
) -> WorkedTemperature:
    """Scores by word become probabilities at each temperature, and then words are drawn."""
    words = list(map(str, scores))
    s = given("scores", list(scores.values()), 1)
    require_whole("The number of draws", draws, 0, 10**7)
    require_whole("The seed", seed, least=0)
    temperatures = np.ravel(temperature).tolist()
    if not 1 <= len(temperatures) <= 20 or not all(
        isinstance(t, int | float) for t in temperatures
    ):
        raise GlassnetError("Give from 1 to 20 temperatures, as numbers.")
    results = []
    for t in temperatures:
        shares = Sampler(t).probabilities(s)
        lines = []
        if 1e-100 < t < math.inf:
            lines = [
                Line(
                    f"u{sub(i)}", f"s{sub(i)} / T", f"{short(score)} / {short(t)}", float(score / t)
                )
                for i, score in enumerate(s)
            ]
            lines += _softmax_lines("u", s / t, "P", shares)
        counts = np.random.default_rng(seed).multinomial(draws, shares).tolist()
        results.append(
            AtTemperature(
                t,
                dict(zip(words, shares.tolist(), strict=True)),
                lines,
                dict(zip(words, counts, strict=True)),
            )
        )
    limits = [dict(zip(words, with_temperature(s, t).tolist(), strict=True)) for t in LIMITS]
    return WorkedTemperature(
        scores=dict(zip(words, s.tolist(), strict=True)),
        probabilities=results[0].probabilities,
        temperatures=results,
        limits=limits,
        draws=draws,
    )
