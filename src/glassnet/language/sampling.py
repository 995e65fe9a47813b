"""From scores to the next token."""

import math
from dataclasses import dataclass

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError, require_whole
from glassnet.nn.activations import softmax


def with_temperature(scores: Array, temperature: float) -> Array:
    """P(i) = exp(sᵢ/T) / Σⱼ exp(sⱼ/T). At T = 0 the best token is certain; at ∞ all are alike.

    >>> with_temperature(np.array([2, 1, 0.5]), 0.5).round(2).tolist()
    [0.84, 0.11, 0.04]
    """
    if not temperature >= 0:
        raise GlassnetError(f"The temperature must be 0 or more, but it is {temperature}.")
    scores = np.asarray(scores, np.float64)
    if temperature == 0:
        return np.eye(1, len(scores), int(scores.argmax()))[0, :]
    with np.errstate(all="ignore"):
        divided = (scores - scores.max()) / temperature
    divided[np.isneginf(scores)] = -math.inf  # ruled out, even at infinite temperature
    return softmax(Tensor.of(divided)).array


def best(values: Array, count: int) -> Array:
    """The places of the largest values, largest first."""
    count = min(count, len(values))
    places = np.sort(np.argpartition(-values, count - 1)[:count])
    return places[np.argsort(-values[places], kind="stable")]


@dataclass(frozen=True)
class Sampler:
    """`top_k` keeps the k likeliest tokens; `top_p` keeps the fewest that together reach p."""

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        with_temperature(np.zeros(1), self.temperature)
        if self.top_k is not None:
            require_whole("top-k", self.top_k)
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise GlassnetError(f"top-p must be above 0 and at most 1, but it is {self.top_p}.")

    def probabilities(self, scores: Array) -> Array:
        if self.top_k:
            scores = _keep(scores, best(scores, self.top_k))
        chances = with_temperature(scores, self.temperature)
        if self.top_p and self.top_p < 1:
            # Tokens this unlikely cannot reach 1 − p even together, so they need no sorting.
            order = best(scores, int((chances >= (1 - self.top_p) / len(scores)).sum()))
            count = 1 + np.searchsorted(np.cumsum(chances[order]), self.top_p)
            chances = with_temperature(_keep(scores, order[:count]), self.temperature)
        return chances

    def draw(self, scores: Array, rng: np.random.Generator) -> int:
        top = int(scores.argmax())
        if not np.isfinite(scores[top]):
            raise GlassnetError(
                "The model's scores are not finite. Check its weights and your edits."
            )
        if self.temperature == 0:
            return top
        ladder = np.cumsum(self.probabilities(scores))
        return int(np.searchsorted(ladder, rng.random() * ladder[-1], side="right"))


def _keep(scores: Array, places: Array) -> Array:
    kept = np.full(len(scores), -math.inf)
    kept[places] = scores[places]
    return kept
