"""Networks to PyTorch and back. Both keep a weight matrix as (outputs, inputs), so nothing is changed."""

from typing import Any

import numpy as np

from glassnet.core.module import Module
from glassnet.core.parameter import Parameter
from glassnet.errors import GlassnetError, require_extra
from glassnet.models.network import Network
from glassnet.models.neuron import Neuron
from glassnet.nn.activations import ACTIVATIONS, activation_name, find_activation
from glassnet.nn.layers import Layer

Spec = tuple[str, dict[str, Any]]  # a class in torch.nn, and its arguments
CURVES: dict[str, Spec] = {
    "sigmoid": ("Sigmoid", {}),
    "tanh": ("Tanh", {}),
    "relu": ("ReLU", {}),
    "leaky_relu": ("LeakyReLU", {"negative_slope": 0.01}),
    "gelu": ("GELU", {"approximate": "none"}),
    "gelu_tanh": ("GELU", {"approximate": "tanh"}),
    "silu": ("SiLU", {}),
    "softmax": ("Softmax", {"dim": -1}),
}


def as_sequence(model: Module) -> tuple[list[Spec], dict[str, Any]]:
    """The parts of the equal `nn.Sequential`, and its weights by PyTorch's names."""
    parts: list[Spec] = []
    if sum(isinstance(x, Parameter) for *_, x in model.fields()) > len(model.named_arrays()):
        raise GlassnetError(
            "Layers that share their weights would come apart in PyTorch, so they are not translated."
        )
    weights: dict[str, Any] = {}
    for layer in model.layers if isinstance(model, Network) else [model]:
        if not isinstance(layer, Layer | Neuron) or type(layer) not in (Layer, Neuron):
            raise GlassnetError(
                f"Only ordinary layers can be translated, not {type(layer).__name__}. "
                "(A pretrained language model travels as a folder: gn.save writes one that transformers opens.)"
            )
        name = activation_name(layer.activation)
        weight = np.atleast_2d(np.array(layer.weight, order="C"))
        known = name in CURVES or name == "identity"
        if not known or ACTIVATIONS.get(name) is not find_activation(layer.activation):
            raise GlassnetError(f"PyTorch has no layer for the activation {name}.")
        weights[f"{len(parts)}.weight"] = weight
        sizes: dict[str, Any] = {"in_features": weight.shape[1], "out_features": len(weight)}
        if layer.bias is not None:
            weights[f"{len(parts)}.bias"] = np.atleast_1d(layer.bias)
        parts.append(("Linear", sizes | ({"bias": False} if layer.bias is None else {})))
        if name in CURVES:
            parts.append(CURVES[name])
        if isinstance(layer, Layer) and layer.dropout:
            parts.append(("Dropout", {"p": layer.dropout}))
    return parts, weights


def to_torch(model: Module) -> Any:
    """The same network as a `torch.nn.Sequential`, in evaluation mode, with copies of the weights."""
    require_extra("torch", "torch")
    import torch

    parts, weights = as_sequence(model)
    module = torch.nn.Sequential(*(getattr(torch.nn, kind)(**options) for kind, options in parts))
    module.load_state_dict(
        {name: torch.tensor(array) for name, array in weights.items()}, assign=True
    )
    return module.eval()


def from_torch(module: Any) -> Network:
    """A PyTorch module as a Network. Its `forward` must be a chain of linear layers and activations."""
    require_extra("torch", "torch")
    import torch

    if not isinstance(module, torch.nn.Module):
        raise GlassnetError(f"Expected a torch.nn.Module, not a {type(module).__name__}.")
    root = torch.nn.Sequential(module)
    previous = None
    layers: list[Layer] = []
    try:
        steps = torch.fx.Tracer().trace(root).nodes
    except Exception as error:  # tracing runs the module's own code
        raise GlassnetError(
            f"{type(module).__name__}'s forward cannot be followed: {error}"
        ) from None
    for step in steps:
        part = root.get_submodule(step.target) if step.op == "call_module" else None
        name = (
            type(part).__name__
            if part is not None
            else getattr(step.target, "__name__", str(step.target))
        )
        settings = (
            vars(part)
            if part is not None
            else dict(zip(_FIRST_OPTION.get(name, ()), step.args[1:], strict=False)) | step.kwargs
        )
        if step.op == "placeholder" or (
            not layers and name.lower() in ("flatten", "view", "reshape", "size")
        ):
            previous = step  # a network takes flat rows anyway
            continue
        in_chain = step.all_input_nodes == [previous] and not isinstance(step.args[0], tuple)
        if in_chain and name == "Linear":
            layers.append(_layer(part, torch))
        elif not (
            in_chain
            and (
                step.op == "output"
                or name == "Identity"
                or (layers and _absorb(layers[-1], name, settings))
            )
        ):
            raise GlassnetError(
                f"PyTorch's {name} is not supported{' here' if not in_chain else ''}. A network is a chain of Linear layers, each with "
                f"at most one of {', '.join(dict.fromkeys(kind for kind, _ in CURVES.values()))} (at its usual settings) and then Dropout."
            )
        previous = step
    if not layers:
        raise GlassnetError("The module has no Linear layer.")
    return Network(layers)


_FIRST_OPTION = {"leaky_relu": ["negative_slope"], "softmax": ["dim"], "dropout": ["p"]}


def _layer(linear: Any, torch: Any) -> Layer:
    dtype = "float64" if linear.weight.dtype == torch.float64 else "float32"
    weight, bias = (
        None if x is None else x.detach().cpu().double().numpy()
        for x in (linear.weight, linear.bias)
    )
    return Layer(
        linear.in_features, linear.out_features, "identity", weight=weight, bias=bias, dtype=dtype
    )


def _absorb(layer: Layer, name: str, settings: dict[str, Any]) -> bool:
    """Make an activation or dropout part of the layer before it, if that means the same."""
    if name.lower() == "dropout" and not layer.dropout:
        layer.dropout = settings.get("p", 0.5)
        return True
    if settings.get("dim") in (1, None):  # for a batch of rows, these mean the last axis
        settings = settings | {"dim": -1}
    for ours, (kind, options) in CURVES.items():
        same = kind.lower() == name.lower().replace("_", "") and all(
            settings.get(key, value) == value for key, value in options.items()
        )
        if (
            same
            and activation_name(layer.activation) == "identity"
            and (not layer.dropout or "relu" in ours)
        ):
            layer.activation = ACTIVATIONS[ours]
            return True
    return False
