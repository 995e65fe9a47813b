"""What lies near what among a model's vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.attention import NO_LOGITS
from glassnet.explanations.words import find_word, tokenizer_of
from glassnet.language.sampling import best
from glassnet.language.watching import watch_text
from glassnet.models.transformer import Transformer

ROWS_AT_ONCE = 4096


@dataclass
class Neighbour:
    id: int
    text: str
    similarity: float  # the cosine of the angle between the two vectors


@dataclass
class Neighbours:
    model: str
    words: list[str]  # one word, or a, b and c for a − b + c
    neighbours: list[Neighbour]
    left_out: list[Neighbour]  # the words' own tokens
    notes: list[str]


@dataclass
class InContext:
    """One word in several texts, and how alike its vectors are at each stage."""

    model: str
    word: str
    texts: list[str]
    stages: list[str]
    similarities: Array  # (stage, text, text)
    notes: list[str]


def _rows(model: Transformer, ids: Sequence[int]) -> Array:
    return model.embedding.rows(Tensor(np.asarray(ids), np.int32)).array


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)
    return unit


def similarities(model: Transformer, vectors: Array) -> Array:
    """The cosine between each vector and every token's embedding."""
    ids = range(model.architecture.vocabulary)
    directions = _unit(vectors)
    parts = [ids[start : start + ROWS_AT_ONCE] for start in ids[::ROWS_AT_ONCE]]
    return np.concatenate([directions @ _unit(_rows(model, part)).T for part in parts], axis=-1)


def word_ids(model: Transformer, word: str) -> list[int]:
    """A word as it stands inside a sentence: in most models that is with a space before it."""
    spaced, bare = (
        tokenizer_of(model).encode(text, special=False)
        for text in (" " + word.strip(), word.strip())
    )
    return bare if tokenizer_of(model).label(spaced[0]).isspace() else spaced


def neighbours(model: Transformer, words: Sequence[str], count: int = 10) -> Neighbours:
    require_whole("The number of neighbours", count, 1, 1000)
    tokenizer = tokenizer_of(model)
    pieces = [word_ids(model, word) for word in words]
    vector = sum(
        sign * _rows(model, ids).mean(0) for sign, ids in zip((1, -1, 1), pieces, strict=False)
    )
    closeness = similarities(model, np.asarray(vector))
    own = list(dict.fromkeys(i for ids in pieces for i in ids))
    others = [i for i in best(closeness, count + len(own)).tolist() if i not in own][:count]
    found, left_out = (
        [Neighbour(i, tokenizer.label(i), float(closeness[i])) for i in ids]
        for ids in (others, own)
    )
    notes = [
        f"{word!r} is not one token but {' + '.join(repr(tokenizer.label(i)) for i in ids)}. Their mean stands in for it."
        for word, ids in zip(words, pieces, strict=True)
        if len(ids) > 1
    ]
    return Neighbours(model.about["name"], list(words), found, left_out, notes)


def in_context(
    model: Transformer, word: str, texts: Sequence[str], engine: str | None = None
) -> InContext:
    if not 2 <= len(texts) <= 20:
        raise GlassnetError("Give from 2 to 20 texts that all contain the word.")
    vectors, notes, pieces, beginnings = [], [], set(), set()
    for text in texts:
        ids = model.ids(text)
        (*_, position), found = find_word(text, tokenizer_of(model).tokens(text), word)
        seen = watch_text(
            model, ids, ["embeddings", "blocks.*.residual"], engine=engine, only=NO_LOGITS
        )
        vectors.append(np.stack([values[position] for values in seen.values()]))
        notes += found
        pieces.add(tokenizer_of(model).label(ids[position]))
        beginnings.add(tuple(ids[: position + 1]))
    if len(pieces) > 1:
        notes.append(
            f"The word is not the same token in every text ({sorted(pieces)}), so it differs from the start."
        )
    if model.architecture.causal and len(beginnings) < len(texts):
        notes.append(
            "This model reads left to right, and some of the texts are the same up to the word, so its vector "
            "cannot differ between those. The models bert and roberta also see what follows."
        )
    units = _unit(np.stack(vectors, axis=1))
    stages = ["look-up", *(f"block {i}" for i in range(model.architecture.blocks))]
    return InContext(
        model=model.about["name"],
        word=word,
        texts=list(texts),
        stages=stages,
        similarities=units @ units.mT,
        notes=list(dict.fromkeys(notes)),
    )
