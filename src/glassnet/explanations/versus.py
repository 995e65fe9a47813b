"""How a word's attention moves when its text changes."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from glassnet.core.tape import Array
from glassnet.errors import GlassnetError
from glassnet.explanations.attention import locate, rows_and_habits
from glassnet.explanations.words import find_word
from glassnet.language.tokens import Token
from glassnet.models.transformer import Transformer

MOST_MOVES = 10


@dataclass
class Move:
    block: int
    head: int
    moved: float  # the share of its attention that went elsewhere
    loses: str
    before: float
    gains: str
    after: float


@dataclass
class Versus:
    model: str
    tokens: list[str]
    other_tokens: list[str]
    position: int
    weights: Array
    other_weights: Array
    moved: Array  # (block, head)
    moves: list[Move]  # the largest first
    between: tuple[str, str] | None
    flips: list[tuple[int, int]]  # heads that favour the first candidate here, and the second there
    wrong_way: list[tuple[int, int]]
    notes: list[str]


def versus(
    model: Transformer,
    texts: tuple[str, str],
    word: str | None,
    occurrence: int | None,
    between: tuple[str, str] | None,
    engine: str | None = None,
) -> Versus:
    if between and len(between) != 2:
        raise GlassnetError("Give two candidate words, such as trophy,suitcase.")
    ours, (*_, here), notes = locate(model, texts[0], word, occurrence)
    theirs, (*_, there), _ = locate(model, texts[1], word, occurrence)
    first, second = ([token.text for token in tokens] for tokens in (ours, theirs))
    if model.architecture.causal and first[: here + 1] == second[: there + 1]:
        notes = [
            f"The texts are the same up to {first[here].strip()!r}, and this model reads left to right, so that "
            "word's attention cannot differ between them. The models bert and roberta see both ways and can answer."
        ]
    rows = rows_and_habits(model, texts[0], here, engine)[0]  # (block, head, token)
    other_rows = rows_and_habits(model, texts[1], there, engine)[0]
    moved, moves = _moves(rows, other_rows, first, second)
    change = np.zeros(moved.shape)
    if between:
        change = _lead(rows, texts[0], ours, between) - _lead(other_rows, texts[1], theirs, between)
    return Versus(
        model=model.about["name"],
        tokens=first,
        other_tokens=second,
        position=here,
        weights=rows.mean((0, 1)),
        other_weights=other_rows.mean((0, 1)),
        moved=moved,
        moves=moves,
        between=between,
        flips=[(block, head) for block, head in np.argwhere(change == 2).tolist()],
        wrong_way=[(block, head) for block, head in np.argwhere(change == -2).tolist()],
        notes=notes,
    )


def _lead(rows: Array, text: str, tokens: list[Token], candidates: tuple[str, str]) -> Array:
    """For each head, 1 if it favours the first candidate and −1 if the second."""
    one, other = (rows[..., find_word(text, tokens, name)[0]].sum(-1) for name in candidates)
    lead: Array = np.sign(one - other)
    return lead


def _matching_spans(first: list[str], second: list[str]) -> list[tuple[slice, slice]]:
    """Shared tokens are paired one to one, and each stretch that differs as a whole."""
    spans = []
    for kind, i, j, k, m in SequenceMatcher(None, first, second, autojunk=False).get_opcodes():
        if kind == "equal":
            spans += [(slice(i + n, i + n + 1), slice(k + n, k + n + 1)) for n in range(j - i)]
        else:
            spans.append((slice(i, j), slice(k, m)))
    return spans


def _moves(
    rows: Array, other_rows: Array, first: list[str], second: list[str]
) -> tuple[Array, list[Move]]:
    """The share of each head's attention that went elsewhere, and where the largest went."""
    spans = _matching_spans(first, second)
    before = np.stack([rows[..., span].sum(-1) for span, _ in spans], axis=-1)
    after = np.stack([other_rows[..., span].sum(-1) for _, span in spans], axis=-1)
    moved = np.abs(after - before).sum(-1) / 2
    moves = []
    for flat in np.argsort(-moved, axis=None, kind="stable")[:MOST_MOVES]:
        block, head = at = divmod(int(flat), moved.shape[1])
        if moved[at] <= 1e-5:
            break
        gain = after[at] - before[at]
        down, up = int(gain.argmin()), int(gain.argmax())
        moves.append(
            Move(
                block=block,
                head=head,
                moved=float(moved[at]),
                loses="".join(first[spans[down][0]]),
                before=float(before[at][down]),
                gains="".join(second[spans[up][1]]),
                after=float(after[at][up]),
            )
        )
    return moved, moves
