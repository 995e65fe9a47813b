"""A training run part-way through: what must be kept to carry on as if it had never stopped."""

import json
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.errors import GlassnetError
from glassnet.files import PathLike
from glassnet.language.tokens import Tokenizer
from glassnet.models.transformer import Transformer
from glassnet.storage import networks, pretrained
from glassnet.training.history import History
from glassnet.training.optimizers import OPTIMIZERS
from glassnet.training.recipe import Recipe
from glassnet.training.text_feed import TextFeed
from glassnet.training.trainer import Position, Trainer


def save_run(trainer: Trainer, path: PathLike, **more: Any) -> None:
    """One file holds everything, so that it is always consistent."""
    model, rule = trainer.model, trainer.recipe.rule
    tensors, description = (
        _language_model(model) if isinstance(model, Transformer) else networks.stored(model)
    )
    name = next(
        (name for name, kind in OPTIMIZERS.items() if kind is type(rule)), type(rule).__name__
    )
    recipe = vars(trainer.recipe) | {"optimizer": [name, _plain(rule.settings())]}
    if callable(recipe["cost"]):
        recipe["cost"] = "own"
    description["run"] = {
        "recipe": _plain(recipe),
        "history": asdict(trainer.history),
        "position": astuple(trainer.position),
        "rate": float(trainer.optimizer.rate),  # a callback may have changed it
        "data": trainer.feed.fingerprint(),
    }
    if isinstance(trainer.feed, TextFeed):
        description["context"] = trainer.feed.context
    networks.write_described(
        path, {**tensors, **trainer.optimizer.memory.arrays}, description | more
    )


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: x.item() if hasattr(x, "item") else x for key, x in settings.items()}


def _language_model(model: Transformer) -> tuple[dict[str, Array], dict[str, Any]]:
    tokenizer = model.tokenizer
    return dict(model.named_arrays()), {
        "kind": "training",
        "config": model.about["config"],
        "end_ids": model.about["end_ids"],
        "tokenizer": tokenizer and [json.loads(tokenizer.to_json()), tokenizer.settings],
    }


@dataclass
class SavedRun:
    path: Path
    tensors: dict[str, Array]
    description: dict[str, Any]

    @classmethod
    def read(cls, path: PathLike) -> "SavedRun":
        path = Path(path).expanduser()
        saved = cls(path, *networks.read_described(path))
        if "run" not in saved.description:
            raise GlassnetError(
                f"{path} holds a model but no run. Save the trainer: gn.save(trainer, path)."
            )
        return saved

    def model(self, like: Module | None = None) -> Module:
        if self.description["kind"] != "training":
            return networks.build(self.path, self.tensors, self.description, like)
        words = self.description["tokenizer"]
        tokenizer = words and Tokenizer.from_json(json.dumps(words[0]), words[1])
        model = pretrained.new_transformer(self.description["config"], tokenizer, seed=0)
        model.about["end_ids"] = self.description["end_ids"]
        self.fill(model)
        return model

    def fill(self, model: Module) -> None:
        networks.fill(model, self.path, self.tensors, self.description)

    def settings(
        self, choices: dict[str, Any], fixed: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """The run's own settings hold. Of the choices, only its length may differ, and be greater."""
        saved = self.description["run"]["recipe"]
        name, fields = saved["optimizer"]
        if name not in OPTIMIZERS:
            raise GlassnetError(
                f"The run used the optimizer {name}. Define that class before resuming."
            )
        if saved["cost"] == "own" and not callable(choices.get("cost")):
            raise GlassnetError("The run used a cost of your own. Pass it in again as `cost`.")
        rule = OPTIMIZERS[name].of(
            {k: tuple(x) if isinstance(x, list) else x for k, x in fields.items()}
        )
        settings = vars(Recipe.of(**saved | {"optimizer": rule}))
        if "context" in self.description:
            settings = settings | {"context": self.description["context"]}
        known = settings | (fixed or {})
        asked = Recipe.of(**{k: x for k, x in choices.items() if k in ("optimizer", "freeze")})
        same = {"optimizer": asked.rule, "freeze": asked.freeze}
        for key, value in choices.items():
            is_longer = key in ("steps", "epochs") and known[key] and value > known[key]
            if is_longer or (key == "cost" and callable(value)):
                settings[key] = value
            elif same.get(key, value) != known.get(key, value):
                raise GlassnetError(
                    f"The run was started with {key} {known[key]}, so it cannot resume with {value}."
                )
        return settings

    def restore(self, trainer: Trainer) -> None:
        progress = self.description["run"]
        if trainer.feed.fingerprint() != progress["data"]:
            raise GlassnetError(
                "This is not the data that the run started on, so it cannot carry on."
            )
        self.fill(trainer.model)  # setting the trainer up has run the model's own code
        for name, array in trainer.optimizer.memory.arrays.items():
            array[...] = self.tensors[name]
        trainer.optimizer.rate = progress.get("rate", trainer.optimizer.rate)
        trainer.position = Position(*progress["position"])
        trainer.history = History(**progress["history"])
