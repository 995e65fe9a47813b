"""A network in one safetensors file: its parameters, and a JSON description in the metadata."""

import copy
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.errors import GlassnetError
from glassnet.files import PathLike
from glassnet.models.network import Network
from glassnet.models.neuron import Neuron
from glassnet.nn.activations import ACTIVATIONS, activation_name, find_activation
from glassnet.nn.layers import Layer
from glassnet.storage import own_state, structure
from glassnet.storage.tensors import open_tensors, write_tensors

FORMAT = 1


def write_described(path: PathLike, tensors: dict[str, Array], description: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **description})
    write_tensors(path, tensors, {"glassnet": text, "checksum": _checksum(text, tensors)})


def read_described(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    stored, metadata = open_tensors(path)
    if "glassnet" not in metadata:
        raise GlassnetError(
            f"{path} is a safetensors file, but not one that glassnet saved. "
            "To load a language model, give its folder."
        )
    tensors = {name: x.mapped.copy() for name, x in stored.items()}  # so that the file is let go
    try:
        description = json.loads(metadata["glassnet"])
        newer = description["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        description, newer = None, False
    if newer:
        raise GlassnetError(f"{path} was saved by a newer glassnet. Upgrade to open it.")
    if not description or metadata.get("checksum") != _checksum(metadata["glassnet"], tensors):
        raise GlassnetError(f"{path} is damaged: its contents no longer match its checksum.")
    return tensors, description


def _checksum(text: str, tensors: dict[str, Array]) -> str:
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(np.ravel(array).data, checksum)
    return f"{checksum:08x}"


def stored(model: Module) -> tuple[dict[str, Array], dict[str, Any]]:
    """A model's numbers, and what it takes to build it again. Own code is not stored: its kind is "own"."""
    cost = getattr(model, "cost", None)
    found = {"about": model.about, "cost": cost if isinstance(cost, str) else None}
    arrays: dict[str, Array] = dict(model.named_arrays())
    parts: list[Any] = model.layers if type(model) is Network else [model]
    is_plain = all(
        type(part) in (Layer, Neuron) and find_activation(part.activation) in ACTIVATIONS.values()
        for part in parts
    )
    if (
        is_plain
        and len(arrays) == 2 * len(parts)
        and Neuron not in map(type, parts[1:])
        and structure.of(model)
    ):
        layers = [
            {
                "activation": activation_name(x.activation),
                "dropout": float(getattr(x, "dropout", 0)),
            }
            for x in parts
        ]
        return arrays, found | {"kind": type(model).__name__.lower(), "layers": layers}
    if tree := structure.of(model):
        return arrays, found | {"kind": "parts", "parts": tree}
    kept, numbers = own_state.of(model)
    return kept | arrays, found | {"kind": "own", "numbers": numbers}


def build(
    path: Path, tensors: dict[str, Array], description: dict[str, Any], like: Module | None
) -> Module:
    """The model that a file holds. `like` supplies the structure where the file cannot."""
    if description.get("kind") == "training":
        raise GlassnetError(f"{path} is a language model's checkpoint. Load its folder instead.")
    if like is None and description.get("kind") == "own":
        raise GlassnetError(
            f"{path} holds a model with code or fields of its own, and code is never saved. "
            "Build that model again in Python and pass it in: gn.load(path, like=model)."
        )
    try:
        model = _skeleton(tensors, description) if like is None else copy.deepcopy(like)
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise GlassnetError(f"{path} does not describe a whole model ({error!r}).") from None
    fill(model, path, tensors, description)
    return model


def fill(model: Module, path: Path, tensors: dict[str, Array], description: dict[str, Any]) -> None:
    """Put a file's numbers into a model of the same build."""
    arrays = model.named_arrays()
    weights = {name: array for name, array in tensors.items() if "/" not in name or name in arrays}
    others = {name: x for name, x in weights.items() if name not in arrays}
    kept = own_state.places(model, others) if description.get("kind") == "own" else {}
    expected, found = (
        {n: x.shape for n, x in d.items() if n not in kept} for d in (arrays, weights)
    )
    for name in expected | found:
        if expected.get(name) != found.get(name):
            raise GlassnetError(
                f"{name} has shape {found.get(name)} in {path}, but {expected.get(name)} in the model."
            )
    model.set_parameters({name: weights[name] for name in arrays})
    own_state.put_back(model, others | description.get("numbers", {}))
    model.about.update(description.get("about", {}))
    if cost := description.get("cost"):
        model.cost = cost


def _skeleton(weights: dict[str, Array], description: dict[str, Any]) -> Module:
    def part(prefix: str, settings: dict[str, Any]) -> Module:
        weight = weights[prefix + "weight"]
        if weight.ndim == 1:
            return Neuron(weight, activation=settings["activation"], dtype=weight.dtype)
        layer = Layer(
            weight.shape[1], weight.shape[0], "identity", start="zeros", dtype=weight.dtype
        )
        layer.activation, layer.dropout = (
            find_activation(settings["activation"]),
            settings["dropout"],
        )
        return layer

    if description["kind"] == "parts":
        return structure.built(description["parts"], weights)
    if description["kind"] != "network":
        return part("", description["layers"][0])
    return Network([part(f"layers.{i}.", layer) for i, layer in enumerate(description["layers"])])
