"""How likely a model finds a text: choosing between words, and perplexity."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.words import tokenizer_of
from glassnet.language.reading import Reader
from glassnet.language.sampling import with_temperature
from glassnet.language.watching import score_batch
from glassnet.models.transformer import Transformer

BLANK = re.compile(r"(?<![^\W_])_+(?![^\W_])")


@dataclass
class ModelChoice:
    model: str
    parameters: int
    probabilities: dict[str, float]  # among the candidates
    log_probabilities: dict[str, float]


@dataclass
class Choices:
    text: str
    scored: str  # "rest" of the sentence, or "candidate" and the rest
    probabilities: dict[str, float]  # the first model's
    models: list[ModelChoice]


@dataclass
class Perplexity:
    model: str
    perplexity: float
    loss: float  # the mean of −log P over the predicted tokens
    tokens: int
    window: int
    seconds: float


def choose(
    models: Iterable[Transformer], text: str, candidates: Sequence[str], engine: str | None = None
) -> Choices:
    """Put each candidate in the blank, and ask how likely the words after it then are.

    Leaving the candidate's own probability out keeps a common word from winning just for being
    common. When no word follows the blank, the candidate itself is scored.
    """
    if len(parts := BLANK.split(text)) != 2:
        raise GlassnetError("The text needs exactly one blank, written as _ .")
    if (
        not 2 <= len(candidates) <= 100
        or len(set(candidates)) < len(candidates)
        or not all(map(str.strip, candidates))
    ):
        raise GlassnetError("Give from 2 to 100 different candidates.")
    (before, after), results = parts, []
    scored = "rest" if any(map(str.isalnum, after)) else "candidate"
    for model in models:
        texts = [before + candidate + after for candidate in candidates]
        totals = []
        for candidate, full, scores in zip(
            candidates, texts, score_batch(model, texts, engine), strict=True
        ):
            start = len(before + candidate) if scored == "rest" else len(before.rstrip(" "))
            counted = [token.end > start for token in tokenizer_of(model).tokens(full)]
            if counted[0]:
                raise GlassnetError(
                    "Put some words before or after the blank, for the model to go on."
                )
            totals.append(float(scores[counted[1:]].sum()))
        chances = with_temperature(np.array(totals), 1).tolist()
        by_name = [dict(zip(candidates, values, strict=True)) for values in (chances, totals)]
        results.append(ModelChoice(model.about["name"], model.count_parameters(), *by_name))
    return Choices(text, scored, results[0].probabilities, results)


def perplexity(
    model: Transformer,
    text: str,
    max_tokens: int | None = None,
    window: int | None = None,
    engine: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Perplexity:
    """e to the mean loss, over back-to-back windows. The first token of each is not predicted."""
    window = model.architecture.context if window is None else window
    require_whole("The window", window, 2, model.architecture.context)
    if max_tokens is not None:
        require_whole("The number of tokens", max_tokens, 2)
    reader = Reader(model, engine)
    ids = tokenizer_of(model).encode_long(text, max_tokens)
    if len(ids) < 2:
        raise GlassnetError("The text needs at least two tokens.")
    total = 0.0
    count = 0
    start = time.perf_counter()
    for first in range(0, len(ids) - 1, window):
        on_progress(first, len(ids))
        scores = reader.score(model.ids(ids[first : first + window]).tolist())
        total += float(scores.sum(dtype=np.float64))
        count += len(scores)
    loss = -total / count
    return Perplexity(
        model=model.about["name"],
        perplexity=float(np.exp(loss)),
        loss=loss,
        tokens=len(ids),
        window=window,
        seconds=time.perf_counter() - start,
    )
