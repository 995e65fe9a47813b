"""Writing text: score every token, draw one, add it to the text, and go again."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from glassnet.core.tape import Array
from glassnet.errors import require_whole
from glassnet.language.reading import Reader
from glassnet.language.sampling import Sampler, best, with_temperature
from glassnet.language.tokens import TextStream, Tokenizer
from glassnet.memory import require_memory

MAX_TOKENS = 1_000_000


@dataclass
class Candidate:
    id: int
    text: str
    probability: float


@dataclass
class Choice(Candidate):
    """A chosen token and the likeliest ones, by the model's own probabilities (at T = 1)."""

    rivals: list[Candidate]


@dataclass
class Generation:
    prompt: str
    temperature: float
    seed: int
    text: str = ""  # only the new part
    ids: list[int] = field(default_factory=list)
    stopped_by: str = "length"  # or "end token" or "Ctrl-C"
    prompt_seconds: float = 0.0
    decode_seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    # One for each token:
    recordings: list[dict[str, Array]] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        return self.text


def likeliest(tokenizer: Tokenizer, chances: Array, count: int) -> list[Candidate]:
    return [
        Candidate(i, tokenizer.label(i), float(chances[i])) for i in best(chances, count).tolist()
    ]


def prompt_notes(prompt: str, tokens: Sequence[str]) -> list[str]:
    if prompt.endswith(" ") and tokens[-1].isspace() and any(len(token) > 1 for token in tokens):
        return [
            "The prompt ends in a space, which is a token of its own. Words usually carry the space before them, so the model may do better without it."
        ]
    return []


def new_seed(seed: int | None) -> int:
    if seed is not None:
        require_whole("The seed", seed, least=0)
    return secrets.randbelow(10**6) if seed is None else seed


def write(
    reader: Reader,
    ids: Sequence[int],
    result: Generation,
    sampler: Sampler,
    max_tokens: int,
    end_ids: Sequence[int],
    rivals: int = 0,
) -> Iterator[str]:
    """Continue `ids`, filling in `result`. Yields each token's text as soon as it is drawn."""
    require_whole("The number of tokens", max_tokens, 1, MAX_TOKENS)
    require_whole("The number of rivals", rivals, 0, 100)
    tokenizer, context = reader.model.tokenizer, reader.model.architecture.context
    rng = np.random.default_rng(result.seed)
    stream = TextStream(tokenizer, ids) if tokenizer else None
    unread = reader.rewind_to(ids)
    reader.prepare(len(unread))
    while len(result.ids) < max_tokens:
        start = time.perf_counter()
        if len(reader.ids) + len(unread) > context:
            # Cached keys are tied to their positions, so the recent half is read again.
            unread = (reader.ids + unread)[-max(1, context // 2) :]
            reader.ids = []
            note = f"The text outgrew the context of {context:,} tokens, so the window slid on and the start was forgotten."
            if note not in result.notes:
                result.notes.append(note)
        scores = reader.read(unread)
        token = sampler.draw(scores, rng)
        if result.ids:
            result.decode_seconds += time.perf_counter() - start
        else:
            result.prompt_seconds = time.perf_counter() - start
        result.ids += (unread := [token])
        if reader.watch.record:
            _keep_recording(reader, result, max_tokens)
        if rivals:
            chances = with_temperature(scores, 1)
            result.choices.append(
                Choice(
                    token,
                    tokenizer.label(token),
                    float(chances[token]),
                    likeliest(tokenizer, chances, rivals),
                )
            )
        if token in end_ids:
            result.stopped_by = "end token"
            break
        result.text += (piece := stream.add(token) if stream else "")
        yield piece
    if stream and (rest := stream.flush()):
        result.text += rest
        yield rest


def _keep_recording(reader: Reader, result: Generation, max_tokens: int) -> None:
    if len(result.ids) == 2:  # the first token after the prompt shows what each will take
        each = sum(value.nbytes for value in reader.recorded[0].values())
        require_memory(each * max_tokens, "This recording", "Record fewer names or tokens.")
    result.recordings += [recorded | reader.shared for recorded in reader.recorded]


def run_to_end(
    pieces: Iterator[str], result: Generation, stream: Callable[[str], object] | None
) -> Generation:
    """Ctrl-C keeps the text so far."""
    try:
        for piece in pieces:
            if stream and piece:
                stream(piece)
    except KeyboardInterrupt:
        result.stopped_by = "Ctrl-C"
    return result


@dataclass
class Samples:
    """Several continuations of one prompt, at one or more temperatures."""

    prompt: str
    samples: list[Generation]
