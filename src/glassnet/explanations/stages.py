"""A text's way through a language model: tokens, embeddings, blocks, and the next token."""

from dataclasses import dataclass, field

import numpy as np

from glassnet import engines
from glassnet.core.names import Edits, Watch, active_watch
from glassnet.core.tape import Array, using
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError
from glassnet.explanations.words import tokenizer_of
from glassnet.language.generation import Candidate, likeliest, prompt_notes
from glassnet.language.reading import LAST_NAMES
from glassnet.language.sampling import best, with_temperature
from glassnet.language.tokens import Token, Tokenizer
from glassnet.language.watching import engine_for, watch_text
from glassnet.models.transformer import Transformer

SHOWN_NUMBERS = 32  # of each embedding


@dataclass
class BlockGuess:
    """What the model would predict if it stopped after this block."""

    block: int
    top: list[Candidate]
    final_answer_probability: float


@dataclass
class Scored(Candidate):
    score: float


@dataclass
class Stages:
    model: str
    text: str
    tokens: list[Token]
    merges: dict[str, list[list[str]]]  # for each BPE token, its pieces after each merge
    width: int
    vocabulary: int
    embeddings: Array  # (token, its first numbers)
    position: int  # the token whose vector makes the prediction
    fills_gap: bool
    blocks: list[BlockGuess]
    temperature: float
    next: list[Scored]
    notes: list[str]
    scores: Array = field(repr=False)  # of the whole vocabulary


def predicting_position(model: Transformer, ids: Array) -> int:
    """The last token, or for a model that fills gaps its first mask (failing that, its last word)."""
    if not model.architecture.predicts:
        raise GlassnetError(
            f"{model.about['name']} was saved without an unembedding, so it predicts no tokens."
        )
    if model.architecture.causal:
        return ids.shape[-1] - 1  # type: ignore[no-any-return]
    masks = np.flatnonzero(ids == getattr(model.tokenizer, "mask_id", None))
    return int(masks[0]) if len(masks) else max(0, len(ids) - 2)


def read_off(
    model: Transformer, vectors: Array, edit: Edits | None = None, engine: str | None = None
) -> Array:
    """Scores for vectors from anywhere in the residual stream, as if they came from the last block.

    Of the edits, only those to the unembedding's own parameters count here.
    """

    def unembed(given: dict[str, Tensor]) -> dict[str, Tensor]:
        with Watch((), edit).on() as watch:
            watch.see_parameters(
                {name: x for name, x in model.named_arrays().items() if "blocks." not in name}
            )
            with using(active_watch, None):
                return {"scores": model.unembed(given["x"])}

    return engines.program(unembed, engine_for(model, 1, engine), steady=True)({"x": vectors})[
        "scores"
    ]


def top_scores(tokenizer: Tokenizer, scores: Array, temperature: float) -> list[Scored]:
    chances = with_temperature(scores, temperature)
    return [
        Scored(i, tokenizer.label(i), float(chances[i]), float(scores[i]))
        for i in best(scores, 10).tolist()
    ]


def follow_text(
    model: Transformer,
    text: str,
    temperature: float = 1.0,
    edit: Edits | None = None,
    engine: str | None = None,
) -> Stages:
    with_temperature(np.zeros(1), temperature)  # refuse a bad one before the work
    tokenizer = tokenizer_of(model)
    shape = model.architecture
    ids, tokens = model.ids(text), tokenizer.tokens(text)
    position = predicting_position(model, ids)
    scores_all = any(map(Watch((), edit).edits, LAST_NAMES))
    only = {} if scores_all else {"only": np.array([position], np.int32)}
    names = ["embeddings", "blocks.*.residual", "output"]
    seen = watch_text(model, ids, names, edit, engine=engine, **only)  # type: ignore[arg-type]
    scores = seen["output"][position if scores_all else 0].copy()
    stream = np.stack([seen[f"blocks.{i}.residual"][position] for i in range(shape.blocks)])
    early = read_off(model, stream, edit, engine)
    if scores_all:  # nothing stops early after the last block, so the edits count in full
        early[-1] = scores
    guesses = [with_temperature(row, 1) for row in early]

    notes = prompt_notes(text, [token.text for token in tokens]) if shape.causal else []
    if not shape.causal and tokenizer.mask_id is not None and ids[position] != tokenizer.mask_id:
        mask = tokenizer.label(tokenizer.mask_id)
        notes.append(
            f"This model fills gaps. Put {mask} in the text to hide a word; here it can see the answer."
        )
    return Stages(
        model=model.about["name"],
        text=text,
        tokens=tokens,
        merges={
            token.text: steps for token in tokens[-64:] if (steps := tokenizer.merges(token.id))
        },
        width=shape.width,
        vocabulary=shape.vocabulary,
        embeddings=seen["embeddings"][:, :SHOWN_NUMBERS],
        position=position,
        fills_gap=not shape.causal,
        blocks=[
            BlockGuess(i, likeliest(tokenizer, p, 3), float(p[scores.argmax()]))
            for i, p in enumerate(guesses)
        ],
        temperature=temperature,
        next=top_scores(tokenizer, scores, temperature),
        scores=scores,
        notes=notes,
    )
