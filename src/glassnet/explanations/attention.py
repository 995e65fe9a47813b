"""Where a word's attention goes: in one head step by step, and in all heads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.errors import require_whole
from glassnet.explanations.words import find_word, tokenizer_of
from glassnet.language.tokens import Token
from glassnet.language.watching import watch_text
from glassnet.models.transformer import Transformer

HABITS = ("previous word", "next word", "first token", "last token", "itself")
HABIT_SHARE = 0.5  # of a head's attention, on average over the text
NO_LOGITS = np.zeros(1, np.int32)  # unembed a single token, as nothing is predicted here


@dataclass
class Head:
    block: int
    head: int
    habit: str | None
    token: str  # what it is listed for
    weight: float


@dataclass
class HeadSteps:
    """Scores, softmax and the weighted sum of values, for one word in one head."""

    model: str
    tokens: list[str]
    position: int
    block: int
    head: int
    habit: str | None
    query: Array
    keys: Array  # (token, width)
    values: Array
    dot_products: Array
    scores: Array
    visible: int  # how many tokens, from the first, the word may see
    weights: Array
    output: Array
    notes: list[str]


@dataclass
class Survey:
    """One word's attention in every head."""

    model: str
    tokens: list[str]
    position: int
    weights: Array  # the mean over the heads
    blocks: list[int]
    by_head: Array  # (block, head, token)
    habits: list[list[str | None]]  # (block, head)
    picked: list[Head]  # those that give most to some other word
    typical: list[Head]  # the clearest case of each habit
    notes: list[str]


def habit_shares(pattern: Array) -> Array:
    """(head, habit): how much of each head's attention follows each habit."""
    if pattern.shape[-1] < 3:
        return np.zeros((len(pattern), len(HABITS)))
    below, on, above = (np.diagonal(pattern, k, 1, 2) for k in (-1, 0, 1))
    shares = [below[:, 1:], above[:, :-1], pattern[:, 2:, 0], pattern[:, :-2, -1], on[:, 1:]]
    return np.stack([share.mean(1) for share in shares], axis=1)


def habit_of(shares: Array) -> str | None:
    return HABITS[int(shares.argmax())] if shares.max() > HABIT_SHARE else None


def rows_and_habits(
    model: Transformer, text: str, position: int, engine: str | None = None
) -> tuple[Array, Array]:
    """One token's row of every pattern, and every head's habits. Whole patterns are not kept."""
    rows, shares = [], []

    def look(pattern: Tensor) -> Tensor:
        rows.append(pattern.array[:, position].copy())
        shares.append(habit_shares(pattern.array))
        return pattern

    watch_text(
        model,
        model.ids(text),
        [],
        {"blocks.*.attention.pattern": look},
        engine=engine,
        only=NO_LOGITS,
    )
    return np.stack(rows), np.stack(shares)


def locate(
    model: Transformer, text: str, word: str | None, occurrence: int | None
) -> tuple[list[Token], list[int], list[str]]:
    model.ids(text)
    tokens = tokenizer_of(model).tokens(text)
    places, notes = find_word(text, tokens, word, occurrence)
    if model.architecture.causal and any(
        t.text.strip().isalnum() for t in tokens[places[-1] + 1 :]
    ):
        notes.append(
            f"This model reads left to right: its mask gives every word after {tokens[places[-1]].text.strip()!r} "
            "a weight of exactly 0. To see a word look ahead, use the model bert or roberta."
        )
    return tokens, places, notes


def head_steps(
    model: Transformer,
    text: str,
    word: str | None,
    occurrence: int | None,
    block: int,
    head: int,
    engine: str | None = None,
) -> HeadSteps:
    shape = model.architecture
    require_whole("The block", block, 0, shape.blocks - 1)
    require_whole("The head", head, 0, shape.heads - 1)
    tokens, (*_, position), notes = locate(model, text, word, occurrence)
    seen = watch_text(model, model.ids(text), attention_names(block), engine=engine, only=NO_LOGITS)
    return steps_from(seen, model, tokens, position, block, head, notes)


def attention_names(block: int) -> list[str]:
    return [
        f"blocks.{block}.attention.{x}"
        for x in ("queries", "keys", "values", "scores", "pattern", "heads")
    ]


def steps_from(
    seen: Mapping[str, Array],
    model: Transformer,
    tokens: list[Token],
    position: int,
    block: int,
    head: int,
    notes: list[str],
) -> HeadSteps:
    shape = model.architecture
    queries, keys, values, scores, pattern, heads = (seen[name] for name in attention_names(block))
    shared = head // (shape.heads // shape.shared_heads)
    return HeadSteps(
        model=model.about["name"],
        tokens=[token.text for token in tokens],
        position=position,
        block=block,
        head=head,
        habit=habit_of(habit_shares(pattern)[head]),
        query=queries[head, position],
        keys=keys[shared],
        values=values[shared],
        dot_products=keys[shared] @ queries[head, position],
        scores=scores[head, position].copy(),
        visible=position + 1 if shape.causal else len(tokens),
        weights=pattern[head, position].copy(),
        output=heads[head, position],
        notes=notes,
    )


def survey(
    model: Transformer,
    text: str,
    word: str | None,
    occurrence: int | None,
    block: int | None,
    engine: str | None = None,
) -> Survey:
    blocks = list(range(model.architecture.blocks)) if block is None else [block]
    require_whole("The block", blocks[0], 0, model.architecture.blocks - 1)
    tokens, places, notes = locate(model, text, word, occurrence)
    rows, shares = (x[blocks] for x in rows_and_habits(model, text, places[-1], engine))

    def describe(flat: int, token: int | None = None) -> Head:
        i, head = divmod(int(flat), rows.shape[1])
        token = int(rows[i, head].argmax()) if token is None else token
        return Head(
            block=blocks[i],
            head=head,
            habit=habit_of(shares[i, head]),
            token=tokens[token].text,
            weight=float(rows[i, head, token]),
        )

    is_word = [
        i > 0 and i not in places and t.end > t.start and any(map(str.isalnum, t.text))
        for i, t in enumerate(tokens)
    ]
    to_words = (rows * is_word).reshape(-1, len(tokens))
    order = np.argsort(-to_words.max(1), kind="stable")
    plain = [flat for flat in order if not describe(flat).habit]
    picked = [
        flat for flat in order if flat in {*order[:4], *plain[:4]} and to_words[flat].max() > 0
    ]
    clearest = [describe(int(shares[..., k].argmax())) for k in range(len(HABITS))]
    return Survey(
        model=model.about["name"],
        tokens=[token.text for token in tokens],
        position=places[-1],
        weights=rows.mean((0, 1)),
        blocks=blocks,
        by_head=rows,
        habits=[[habit_of(head) for head in heads] for heads in shares],
        picked=[describe(flat, int(to_words[flat].argmax())) for flat in picked],
        typical=[head for head, habit in zip(clearest, HABITS, strict=True) if head.habit == habit],
        notes=notes,
    )
