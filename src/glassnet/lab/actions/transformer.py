"""Language models. One pass over a text is remembered, and each request takes its slice of that."""

import uuid
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from glassnet.api import language
from glassnet.api.language_training import TextTraining
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations import attention, stages
from glassnet.lab.actions.action import Index, Name, Who, action, heat, laid_out
from glassnet.language.reading import require_causal
from glassnet.language.sampling import Sampler
from glassnet.models.transformer import Transformer

Text = Annotated[str, Field(max_length=8000)]
Heat = Annotated[float, Field(ge=0, le=100)]
OWN_MODEL = "your GPT"
SWITCHED_OFF = "This head is switched off: the sum below is replaced by zeros before it goes on."
MAX_TOKENS = 512
ALL_BLOCKS_UP_TO = 64  # tokens; for a longer text, only the block on screen is kept
THUMBNAIL, WINDOW = 12, 14  # cells across each head's picture, and tokens on screen


class Scene(BaseModel):
    """What the view is looking at."""

    model: Name
    text: Text
    block: Index = 0
    head: Index = 0
    token: Index | None = None  # by default the one that makes the prediction
    off: Annotated[list[tuple[Index, Index]], Field(max_length=64)] = []


@dataclass
class Pass:
    stages: stages.Stages
    thumbnails: Array  # (block, head, query, key), shrunk
    habits: list[list[str | None]]
    kept: dict[str, Array]


def _model(visitor: Who, name: str) -> Transformer:
    if name == OWN_MODEL and "gpt" not in visitor.work:
        raise GlassnetError("Train your GPT first, at the bottom of this page.")
    return visitor.get("gpt").model if name == OWN_MODEL else visitor.lab.model(name)


def _ids(model: Transformer, text: str) -> Array:
    if len(ids := model.ids(text)) > MAX_TOKENS:
        raise GlassnetError(
            f"The text has {len(ids):,} tokens, and the lab takes up to {MAX_TOKENS}."
        )
    return ids


def _pass(visitor: Who, scene: Scene) -> tuple[Transformer, Pass]:
    model = _model(visitor, scene.model)
    count = len(_ids(model, scene.text))
    shape = model.architecture
    scene.block = min(scene.block, shape.blocks - 1)
    scene.head = min(scene.head, shape.heads - 1)
    blocks = (
        range(shape.blocks) if count <= ALL_BLOCKS_UP_TO else range(scene.block, scene.block + 1)
    )

    def work() -> tuple[Pass, int]:
        thumbnails, habits = [], []
        kept: dict[str, Array] = {}
        cuts = np.unique(np.linspace(0, count, THUMBNAIL, endpoint=False).astype(int))

        def glance(pattern: Tensor) -> Tensor:
            rows = np.add.reduceat(pattern.array, cuts, axis=2)
            thumbnails.append(
                np.add.reduceat(rows, cuts, axis=1) / np.diff([*cuts, count])[:, None]
            )
            habits.append(
                [attention.habit_of(shares) for shares in attention.habit_shares(pattern.array)]
            )
            return pattern

        def keeper(name: str) -> Any:
            return lambda value: kept.setdefault(name, np.asarray(value))

        edit: dict[str, Any] = {
            name: keeper(name) for block in blocks for name in attention.attention_names(block)
        }
        edit["blocks.*.attention.pattern"] = glance
        for block in {block for block, _ in scene.off}:
            require_whole("The block", block, 0, shape.blocks - 1)
            ((name, silence),) = language.switch_off(
                block, *(head for b, head in scene.off if b == block)
            ).items()
            edit[name + "*"] = silence  # under a pattern of its own, so that it follows the keeper
        found = Pass(
            stages.follow_text(model, scene.text, 1, edit), np.stack(thumbnails), habits, kept
        )
        arrays = [found.thumbnails, found.stages.scores, *kept.values()]
        return found, sum(array.nbytes for array in arrays)

    key = (model.about.get("version"), scene.model, scene.text, blocks, tuple(sorted(scene.off)))
    return model, visitor.lab.remembered(key, work)


def _head(model: Transformer, found: Pass, scene: Scene) -> attention.HeadSteps:
    tokens = found.stages.tokens
    position = found.stages.position if scene.token is None else min(scene.token, len(tokens) - 1)
    notes = [SWITCHED_OFF] if (scene.block, scene.head) in scene.off else []
    return attention.steps_from(found.kept, model, tokens, position, scene.block, scene.head, notes)


@action("transformer/look")
def look(visitor: Who, scene: Scene, temperature: Heat = 1) -> Any:
    model, found = _pass(visitor, scene)
    text = found.stages
    steps = _head(model, found, scene)
    first = max(0, min(steps.position - WINDOW // 2, len(text.tokens) - WINDOW))
    return {
        "tokens": steps.tokens,
        "ids": [token.id for token in text.tokens[first : first + WINDOW]],
        "first": first,
        "position": steps.position,
        "predicting": text.position,
        "block": scene.block,
        "head": scene.head,
        "embeddings": heat(text.embeddings[first : first + WINDOW]),
        "weights": steps.weights[first : first + WINDOW],
        "guesses": [guess.top[0] for guess in text.blocks],
        "heads": heat(np.sqrt(found.thumbnails), 1),
        "habits": found.habits,
        "steps": laid_out(steps),
        "next": stages.top_scores(model.tokenizer, text.scores, temperature),
        "causal": model.architecture.causal,
        "mask": None
        if model.tokenizer.mask_id is None
        else model.tokenizer.label(model.tokenizer.mask_id),
        "notes": text.notes,
    }


@action("transformer/heat", quick=True)
def reheat(visitor: Who, scene: Scene, temperature: Heat) -> Any:
    model, found = _pass(visitor, scene)
    return {"next": stages.top_scores(model.tokenizer, found.stages.scores, temperature)}


@action("transformer/draw")
def draw(visitor: Who, scene: Scene, temperature: Heat) -> Any:
    model, found = _pass(visitor, scene)
    require_causal(model, "continue a text")
    token = Sampler(temperature).draw(found.stages.scores, np.random.default_rng())
    return {"text": model.tokenizer.decode([*(x.id for x in found.stages.tokens if x.end), token])}


@action("transformer/versus")
def versus(visitor: Who, scene: Scene, other: Text) -> Any:
    """The same word, in the same head, in two texts."""
    model, found = _pass(visitor, scene)
    ours = _head(model, found, scene)
    second = _pass(visitor, scene := scene.model_copy(update={"text": other}))[1]
    same = [
        i
        for i, token in enumerate(second.stages.tokens)
        if token.text == ours.tokens[ours.position]
    ]
    scene.token = min(same, key=lambda i: abs(i - ours.position), default=ours.position)
    sides = []
    for steps in (ours, _head(model, second, scene)):
        shown = sorted(np.argsort(-steps.weights)[:20].tolist())
        sides.append(
            {
                "word": steps.tokens[steps.position],
                "tokens": [steps.tokens[i] for i in shown],
                "weights": steps.weights[shown],
            }
        )
    blind = (
        model.architecture.causal
        and ours.tokens[: ours.position + 1] == steps.tokens[: steps.position + 1]
    )
    note = ""
    if blind:
        note = "The texts are the same up to this word, and this model cannot look ahead, so nothing can differ. Try bert."
    elif not same:
        note = "The other text lacks this token, so the one in the same place is shown."
    return {"sides": sides, "note": note}


@action("transformer/near")
def near(visitor: Who, model: Name, words: tuple[Name] | tuple[Name, Name, Name]) -> Any:
    chosen = _model(visitor, model)
    result = (
        language.neighbours(chosen, words[0], 8)
        if len(words) == 1
        else language.analogy(chosen, *words, count=8)
    )
    return {"blocks": laid_out(result)}


@action("gpt/start")
def start(visitor: Who) -> Any:
    visitor.work["gpt"] = job = TextTraining(None, None, None, None, None, False, None, {})
    job.model.about.update(name=OWN_MODEL, version=uuid.uuid4())
    return job.settings


@action("gpt/advance")
def advance(visitor: Who) -> Any:
    job = visitor.get("gpt")
    job.run.advance()
    job.model.about["version"] = uuid.uuid4()  # what was remembered about it no longer holds
    if job.run.epoch > len(job.checks):
        job.check()
    return {"done": job.run.steps / job.run.total_steps, "checks": job.checks}
