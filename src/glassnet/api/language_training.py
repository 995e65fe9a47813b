"""Training a language model on a text, through the same loop as the digit network."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from glassnet.api.language import Model, generate, loaded
from glassnet.api.training import carry_on, finish, require_learner, start
from glassnet.core.tape import Array
from glassnet.data.text import SAMPLE_TEXT, read_text
from glassnet.errors import GlassnetError, look_up, require_whole, unknown
from glassnet.explanations.fitted import Checkpoint, FittedLanguageModel
from glassnet.explanations.size import size_of_transformer
from glassnet.explanations.words import tokenizer_of
from glassnet.files import PathLike, check_writable
from glassnet.language.tokens import Tokenizer, learn_tokenizer
from glassnet.models.transformer import Transformer
from glassnet.storage import pretrained
from glassnet.storage.checkpoints import SavedRun, save_run
from glassnet.storage.families import gpt2, llama
from glassnet.training.recipe import Recipe, overruled
from glassnet.training.text_feed import TextFeed
from glassnet.training.text_presets import (
    FINE_TUNING,
    MOST_PASSES,
    SHAPE_SETTINGS,
    TEXT_PRESETS,
    Settings,
)
from glassnet.training.trainer import Callback, Trainer

CHECKPOINT = "training.checkpoint"
START_SETTINGS = ("preset", "start_from", "tokens", "vocabulary")  # they only make the first model
SAMPLE_TOKENS = 120


def train(
    file: PathLike | None = None,
    *,
    text: str | None = None,
    out: PathLike | None = None,
    preset: str | None = None,
    start_from: Model | None = None,
    resume: bool = False,
    engine: str | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    announce: Callable[[Settings], None] = lambda settings: None,
    on_check: Callable[[Checkpoint], None] = lambda check: None,
    **choices: Any,
) -> FittedLanguageModel:
    """Train a small GPT on a file (or `text`), or fine-tune the model `start_from` on it.

    The choices are `tokens` ("characters" or "bpe"), `vocabulary`, `blocks`, `width`, `heads`,
    `context`, and the fields of `Recipe`. With `out`, the model and a checkpoint are kept in that
    folder as it learns, and `resume` carries on from there exactly.
    """
    job = TextTraining(file, text, out, preset, start_from, resume, engine, choices)
    announce(job.settings)

    def after_check(run: Trainer) -> None:
        on_check(job.check())
        if callback:
            callback(run)

    finish(job.run, after_check, progress, job.save if job.folder else None)
    return FittedLanguageModel(
        model=job.model,
        settings=job.settings,
        history=job.run.history,
        checks=job.checks,
        finished=job.run.finished,
    )


class TextTraining:
    """A run on a text, with its samples and its folder."""

    def __init__(
        self,
        file: PathLike | None,
        text: str | None,
        out: PathLike | None,
        preset: str | None,
        start_from: Model | None,
        resume: bool,
        engine: str | None,
        choices: Settings,
    ) -> None:
        choices = {name: value for name, value in choices.items() if value is not None}
        self.folder = check_writable(Path(out, CHECKPOINT)).parent if out else None
        name = "your text" if text is not None else Path(file).name if file else "Moby-Dick"
        text = read_text(file or SAMPLE_TEXT) if text is None else text
        if resume and not self.folder:
            raise GlassnetError("To resume, give the folder that the run was saved in as `out`.")
        saved = _saved_run(self.folder) if resume and self.folder else None
        origin = getattr(start_from, "about", {}).get("name", start_from)
        asked = choices | {"preset": preset, "start_from": origin}
        self._start = {name: str(asked[name]) for name in START_SETTINGS if asked.get(name)}
        if saved:
            for key, value in self._start.items() - saved.description["start"].items():
                raise GlassnetError(
                    f"The run was not started with {key} {value}. Leave that out to resume."
                )
            self._start = saved.description["start"]
            self.checks = [Checkpoint(**check) for check in saved.description["checks"]]
            self.model = cast(Transformer, saved.model())
            ids = tokenizer_of(self.model).encode_long(text)
            shape = {
                key: getattr(self.model.architecture, key) for key in ("blocks", "width", "heads")
            }
            self.run = carry_on(saved, self.model, ids, choices, engine, **shape)
        else:
            self.checks = []
            self.model, settings = _fresh(text, preset, start_from, choices)
            if start_from is None:
                self._start.setdefault("tokens", _kind_of_tokens(choices))
            ids, context = tokenizer_of(self.model).encode_long(text), settings.pop("context")
            require_whole("The context", context, 2)
            if not preset and not choices.keys() & {"steps", "epochs"}:
                worthwhile = MOST_PASSES * len(ids) // (context * Recipe.of(**settings).batch)
                settings["steps"] = min(settings["steps"], max(30, worthwhile))
            self.run = start(self.model, ids, Recipe.of(**settings), engine, context)
        self.model.about["name"] = str(self.folder or "your model")
        feed, recipe = cast(TextFeed, self.run.feed), self.run.recipe
        size = size_of_transformer("", self.model.architecture)
        prompt = _usual_opening(self.model.tokenizer, ids[: feed.split])
        self._prompt = self.model.tokenizer.encode(prompt)[-feed.context :]
        self.settings = {
            "text": name,
            "tokens": len(ids),
            "validation_tokens": len(ids) - feed.split,
            "family": self.model.about["config"]["model_type"],
            "parameters": size.parameters,
            **size.shape,
            "context": feed.context,
            "steps": recipe.steps,
            "batch": recipe.batch,
            "optimizer": type(recipe.rule).__name__,
            "rate": recipe.peak_rate,
            "seed": recipe.seed,
            "prompt": prompt,
            "steps_done": self.run.steps,
            "found_no_checkpoint": resume and not saved,
        }

    def check(self) -> Checkpoint:
        """Write a sample."""
        history = self.run.history
        by_character = len(self.model.tokenizer) < 256
        options: Settings = {
            "max_tokens": SAMPLE_TOKENS // (1 if by_character else 3),
            "seed": self.run.recipe.seed,
        }
        sample = generate(
            self.model,
            self._prompt,
            temperature=0.7,
            engine="numpy" if self.run.engine == "jax" else self.run.engine,
            **options,
        )
        validation = history.validation_cost[-1] if history.validation_cost else None
        self.checks.append(
            Checkpoint(
                self.run.steps, history.cost[-1], validation, self.settings["prompt"] + sample.text
            )
        )
        if sample.stopped_by == "Ctrl-C":
            raise KeyboardInterrupt
        return self.checks[-1]

    def save(self) -> None:
        assert self.folder
        checks = [asdict(check) for check in self.checks]
        save_run(self.run, self.folder / CHECKPOINT, start=self._start, checks=checks)
        pretrained.save_transformer(self.model, self.folder)


def _saved_run(folder: Path) -> SavedRun | None:
    if (folder / CHECKPOINT).exists():
        return SavedRun.read(folder / CHECKPOINT)
    if (folder / "model.safetensors").exists():
        raise GlassnetError(f"{folder} holds a model but no {CHECKPOINT}, so it cannot be resumed.")
    return None


def _usual_opening(tokenizer: Tokenizer, ids: Array) -> str:
    """The prompt for samples: the text's most common capitalised word, or else its own start."""
    words = re.findall(r"\b[A-Z][a-z]{2,15}\b", tokenizer.decode(ids[:20_000].tolist()))
    return Counter(words).most_common(1)[0][0] if words else tokenizer.decode(ids[:2].tolist())


def _kind_of_tokens(choices: Settings) -> str:
    return "bpe" if "vocabulary" in choices else "characters"


def _fresh(
    text: str, preset: str | None, start_from: Model | None, choices: Settings
) -> tuple[Transformer, Settings]:
    if start_from is not None:
        if fixed := ["preset"] if preset else [x for x in SHAPE_SETTINGS if x in choices]:
            raise GlassnetError(
                f"A pretrained model has its shape and tokens already, so leave out {fixed[0]}."
            )
        model = loaded(start_from)
        require_learner(model)
        context = min(FINE_TUNING["context"], model.architecture.context)
        return model.astype("float32"), overruled(FINE_TUNING | {"context": context}, choices)

    settings = overruled(look_up("preset", preset or "default", TEXT_PRESETS), choices)
    kind = settings.pop("tokens", _kind_of_tokens(choices))
    size = settings.pop("vocabulary", 512)
    if kind not in ("characters", "bpe"):
        raise unknown("kind of tokens", kind, ["characters", "bpe"])
    require_whole("The vocabulary", size, 256, 200_000)
    tokenizer = learn_tokenizer(text, kind, size)
    if not len(tokenizer):
        raise GlassnetError("The text is empty.")
    width, blocks, heads = (settings.pop(name) for name in ("width", "blocks", "heads"))
    require_whole("The width", width)
    if "width" in choices and "heads" not in choices:  # keep heads about 32 wide
        heads = max(
            count
            for count in range(1, max(1, width // 32) + 1)
            if count == 1 or width % (2 * count) == 0
        )
    family = look_up("family", settings.pop("family"), {"llama": llama, "gpt2": gpt2})
    config = family.new_config(len(tokenizer), settings["context"], width, blocks, heads, None)
    if family is gpt2:
        config |= {gpt2.NO_BIASES: True, "activation_function": "gelu"}
    require_whole("The seed", seed := settings.get("seed", 0), least=0)
    return pretrained.new_transformer(config, tokenizer, seed), settings
