"""Language models as Hugging Face folders, in both directions."""

import json
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.core.parameter import Parameter
from glassnet.core.tape import Array, Shape
from glassnet.errors import GlassnetError, unknown
from glassnet.files import PathLike, write_text
from glassnet.language.tokens import Tokenizer
from glassnet.memory import require_memory
from glassnet.models.architecture import Architecture, Weights, assemble, no_weights, random_weights
from glassnet.models.transformer import Transformer
from glassnet.nn.linear import Linear
from glassnet.nn.rounding import RoundedLinear, is_rounded
from glassnet.storage.families import Config, Family, family_of, translate
from glassnet.storage.families.gpt2 import NO_BIASES
from glassnet.storage.hub import ModelFiles, read_json
from glassnet.storage.tensors import Stored, open_tensors, write_tensors

PRECISIONS = ("stored", "float32", "int8")


def load_transformer(source: PathLike, precision: str | None = None) -> Transformer:
    """Weights stay in the type they were stored in, unless `precision` is "float32" or "int8"."""
    if precision not in (None, *PRECISIONS):
        raise unknown("precision", precision, PRECISIONS)
    files = ModelFiles(source)
    config = files.config()
    family, shape = family_of(config), translate(config)
    narrow = "16" in str(config.get("dtype") or config.get("torch_dtype"))
    each = {"int8": 1, "float32": 4}.get(precision or "", 2 if narrow else 4)
    needed = each * assemble(shape, no_weights).count_parameters()
    require_memory(needed, files.name, "Choose a smaller model, or the precision int8.")

    small = files.small_files()
    tensors = {
        _plain_name(name, family): stored
        for path in files.weights()
        for name, stored in open_tensors(path)[0].items()
    }
    if config.get(NO_BIASES) and any(
        x.mapped.any() for n, x in tensors.items() if n.endswith(".bias")
    ):
        config = config | {NO_BIASES: False}  # another program has trained them since
    if _has_own_unembedding(tensors, family):
        config = config | {"tie_word_embeddings": False}
    weights = _weights_from(tensors, family, files.name, precision)
    finish = partial(_rounded, shape) if precision == "int8" else None
    model = assemble(translate(config), weights, finish)
    return with_settings(model, files.name, config, small)


def _rounded(shape: Architecture, name: str, exact: Linear) -> Linear:
    """GPT-2's last vector has a few huge numbers, which would magnify the unembedding's rounding."""
    if "embedding" in name and not shape.rms_norm:
        return Linear.of(weight=Parameter.over(exact.weight.astype(np.float16)), bias=None)
    return RoundedLinear(exact)


def with_settings(
    model: Transformer, name: str, config: Config, small: dict[str, Path]
) -> Transformer:
    settings, generation = (
        read_json(small[file]) if file in small else {}
        for file in ("tokenizer_config.json", "generation_config.json")
    )
    if "chat_template.jinja" in small:
        settings["chat_template"] = small["chat_template.jinja"].read_text(encoding="utf-8")
    if "tokenizer.json" in small:
        model.tokenizer = Tokenizer.from_file(small["tokenizer.json"], settings)
    ends = generation.get("eos_token_id", config.get("eos_token_id"))
    ends = [end for end in (ends if isinstance(ends, list) else [ends]) if isinstance(end, int)]
    model.about.update(name=name, config=config, end_ids=ends)
    return model


def new_transformer(
    config: Config, tokenizer: Tokenizer | None, seed: int, spread: float = 0.02
) -> Transformer:
    """An untrained model."""
    config = {"bos_token_id": None, "eos_token_id": None} | config
    shape = translate(config)
    needed = 4 * assemble(shape, no_weights).count_parameters()
    require_memory(needed, "A model of this size", "Choose fewer blocks or a smaller width.")
    model = with_settings(
        assemble(shape, random_weights(shape, seed, spread)), "your model", config, {}
    )
    model.tokenizer = tokenizer
    return model


def _plain_name(name: str, family: Family) -> str:
    return name.removeprefix(family.prefix).replace(".gamma", ".weight").replace(".beta", ".bias")


def _has_own_unembedding(tensors: dict[str, Stored], family: Family) -> bool:
    first, last = (
        tensors.get(_plain_name(family.place(f"{name}.weight")[0], family))
        for name in ("embedding", "unembedding")
    )
    return bool(first and last and not np.array_equal(first.mapped[::97], last.mapped[::97]))


def _is_transposed(family: Family, name: str) -> bool:
    return family.transposed and name.startswith("blocks.")


def _weights_from(
    tensors: dict[str, Stored], family: Family, source: str, precision: str | None
) -> Weights:
    @lru_cache(2)  # three matrices may share one tensor
    def read(name: str) -> Array:
        return tensors[name].array(mapped=precision != "int8")

    def weights(name: str, shape: Shape) -> Array:
        theirs, part, parts = family.place(name)
        if (key := _plain_name(theirs, family)) not in tensors:
            raise GlassnetError(
                f"{source} lacks the tensor {theirs}. Nothing is filled in at random."
            )
        array: Array = read(key).T if _is_transposed(family, name) else read(key)
        if array.shape != (parts * shape[0], *shape[1:]) or array.dtype.kind in "biu":
            raise GlassnetError(
                f"In {source}, {theirs} is {array.dtype} of shape {read(key).shape}, which does not fit the config."
            )
        array = array[part * shape[0] : (part + 1) * shape[0]]
        if parts > 1:
            array = array.copy(order="K")  # a matrix in one piece is read faster
        widen = precision == "float32" or array.ndim == 1 or array.itemsize == 8
        return array.astype(np.float32, copy=array.ndim == 1) if widen else array

    return weights


def save_transformer(model: Transformer, folder: PathLike) -> None:
    """The weights are written last, so a folder that has them is complete."""
    folder = Path(folder).expanduser()
    config = model.about["config"]
    if is_rounded(model):
        raise GlassnetError("An int8 model cannot be saved. Load it at its stored precision.")
    family, ours = family_of(config), model.parameters()
    full = assemble(translate(config | {NO_BIASES: False}), no_weights).parameters()
    if _described(model) != _described(assemble(translate(config), no_weights)):
        raise GlassnetError(
            "This model's parts were changed, so its config no longer describes it."
        )
    dtype = model.embedding.weight.dtype
    others = [x for x in ours.values() if x.dtype != dtype]
    if not all(np.array_equal(x.astype(dtype).astype(x.dtype), x) for x in others):
        dtype = np.dtype(np.float32)  # 16 bits would lose a change that was made by hand
    pieces: dict[str, list[Array]] = {}
    for name, zeros in full.items():
        array = ours.get(name, zeros).astype(dtype, copy=False)
        pieces.setdefault(family.place(name)[0], []).append(
            array.T if _is_transposed(family, name) else array
        )
    tensors = {
        name: x[0] if len(x) == 1 else np.concatenate(x, axis=-1) for name, x in pieces.items()
    }

    config = {k: v for k, v in config.items() if k != "torch_dtype"} | {"dtype": dtype.name}
    files: dict[str, Any] = {
        "config.json": config,
        "generation_config.json": {"eos_token_id": model.about["end_ids"] or None},
    }
    if model.tokenizer:
        files["tokenizer_config.json"] = model.tokenizer.settings
        write_text(folder / "tokenizer.json", model.tokenizer.to_json())
    for name, data in files.items():
        write_text(folder / name, json.dumps(data, indent=2))
    write_tensors(folder / "model.safetensors", tensors, {"format": "pt"})


def _described(model: Transformer) -> dict[str, Any]:
    settings = {name: value for name, _, value in model.fields() if name.endswith(".activation")}
    return settings | {name: array.shape for name, array in model.parameters().items()}
