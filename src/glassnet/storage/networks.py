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


def describe(model: Module) -> dict[str, Any]:
    """What it takes to build the model again. Code of your own is not stored: its kind is "own"."""
    cost = getattr(model, "cost", None)
    found = {"about": getattr(model, "about", {}), "cost": cost if isinstance(cost, str) else None}
    parts: list[Any] = model.layers if type(model) is Network else [model]
    standard = all(
        type(part) in (Layer, Neuron) and find_activation(part.activation) in ACTIVATIONS.values()
        for part in parts
    )
    if not standard or len(model.parameters()) != 2 * len(parts) or Neuron in map(type, parts[1:]):
        return found | {"kind": "own"}
    layers = [
        {
            "activation": activation_name(part.activation),
            "dropout": float(getattr(part, "dropout", 0)),
        }
        for part in parts
    ]
    return found | {"kind": type(model).__name__.lower(), "layers": layers}


def build(
    path: Path, tensors: dict[str, Array], description: dict[str, Any], like: Module | None
) -> Module:
    """The model that a file holds. `like` supplies the structure where the file cannot."""
    weights = {name: array for name, array in tensors.items() if "/" not in name}
    if description.get("kind") == "training":
        raise GlassnetError(f"{path} is a language model's checkpoint. Load its folder instead.")
    if like is None and description.get("kind") == "own":
        raise GlassnetError(
            f"{path} holds a model with code of its own, and code is never saved. "
            "Build that model again in Python and pass it in: gn.load(path, like=model)."
        )
    try:
        model = copy.deepcopy(like) if like else _skeleton(weights, description)
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise GlassnetError(f"{path} does not describe a whole model ({error!r}).") from None
    expected, stored = ({n: x.shape for n, x in d.items()} for d in (model.parameters(), weights))
    for name in expected | stored:
        if expected.get(name) != stored.get(name):
            raise GlassnetError(
                f"{name} has shape {stored.get(name)} in {path}, but {expected.get(name)} in the model."
            )
    model.set_parameters({name: array.astype(model.dtype) for name, array in weights.items()})
    if isinstance(model, Network):
        model.about.update(description.get("about", {}))
        model.cost = description.get("cost") or model.cost
    return model


def _skeleton(weights: dict[str, Array], description: dict[str, Any]) -> Module:
    def part(prefix: str, settings: dict[str, Any]) -> Module:
        weight = weights[prefix + "weight"]
        if weight.ndim == 1:
            return Neuron(weight, activation=settings["activation"], dtype=weight.dtype)
        return Layer(weight.shape[1], weight.shape[0], **settings, dtype=weight.dtype)

    if description["kind"] != "network":
        return part("", description["layers"][0])
    return Network([part(f"layers.{i}.", layer) for i, layer in enumerate(description["layers"])])
