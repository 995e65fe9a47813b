"""Saving and loading models, and training runs that are not finished."""

from pathlib import Path
from typing import Any

from glassnet.api.inputs import about_of, data_for
from glassnet.api.training import carry_on
from glassnet.core.module import Module
from glassnet.data.dataset import Dataset
from glassnet.errors import GlassnetError
from glassnet.files import PathLike
from glassnet.models.transformer import Transformer
from glassnet.nn.costs import Cost
from glassnet.storage import checkpoints, networks, pretrained
from glassnet.storage.script import write_script
from glassnet.training.feeds import checked_examples
from glassnet.training.trainer import Trainer


def save(model: Module | Trainer, path: PathLike) -> None:
    """Save a model, or a trainer with its place in the run. An old file stays whole until then.

    A language model is saved as a Hugging Face folder.
    """
    if isinstance(model, Trainer):
        checkpoints.save_run(model, path)
    elif isinstance(model, Transformer):
        pretrained.save_transformer(model, path)
    elif isinstance(model, Module):
        networks.write_described(path, *networks.stored(model))
    else:
        raise GlassnetError(
            f"Give the model first and then the path; got a {type(model).__name__}."
        )


def load(source: PathLike, *, like: Module | None = None, precision: str | None = None) -> Any:
    """A network from its file, or a language model from a folder, a hub name or a short name.

    If a network has layers or activations of your own, pass one `like` it. A language model's
    `precision` may be "float32" or "int8"; by default its weights stay as they were stored.
    """
    path = Path(source).expanduser()
    if path.is_file() or (path.suffix == ".safetensors" and not path.is_dir()):
        if precision:
            raise GlassnetError("Only a language model has a choice of precision.")
        return networks.build(path, *networks.read_described(path), like)
    return pretrained.load_transformer(source, precision)


def resume(
    path: PathLike,
    data: Any,
    *,
    like: Module | None = None,
    cost: Cost | None = None,
    engine: str | None = None,
) -> Trainer:
    """A saved trainer, ready to `run` on to the very weights that it would have reached."""
    saved = checkpoints.SavedRun.read(path)
    return carry_on(saved, saved.model(like), data, {"cost": cost} if cost else {}, engine)


def export(model: Module, folder: PathLike, data: Any = None) -> list[Path]:
    """Write a PyTorch script with this network, its weights and its data, to run without glassnet.

    By default the data is the built-in set that it was trained on. A table's model needs none: its
    script reads the table itself.
    """
    if "built_in" in about_of(model) or data is not None:
        data = data_for(model, data)
    if data is not None and not isinstance(data, Dataset):
        data = Dataset(checked_examples(model, data)[0])
    return write_script(model, Path(folder).expanduser(), data)
