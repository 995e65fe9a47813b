"""What a model of any shape costs, worked out without its weights."""

import math
import re
from dataclasses import dataclass, replace

from glassnet.core.module import Module
from glassnet.errors import require_whole, unknown
from glassnet.models.architecture import Architecture, assemble, no_weights
from glassnet.nn.attention import head_width

SIZES = ("blocks", "heads", "width", "hidden", "context", "vocabulary")
PART_NAMES = {
    "feed_forward": "feed-forward",
    "final": "unembedding",
    "output_bias": "unembedding",
    "segment": "position",
}
TOKENS_PER_PARAMETER = 20  # the usual rule of thumb for how much text is worth training on


def _gpt(width: int, blocks: int, heads: int, context: int = 1024) -> Architecture:
    return Architecture(50257, context, width, blocks, heads, heads, width // heads, 4 * width)


SHAPES = {
    "gpt2": _gpt(768, 12, 12),
    "gpt2-medium": _gpt(1024, 24, 16),
    "gpt2-large": _gpt(1280, 36, 20),
    "gpt2-xl": _gpt(1600, 48, 25),
    "gpt3": _gpt(12288, 96, 96, 2048),
}


@dataclass
class Size:
    model: str
    shape: dict[str, int]
    parameters: int
    parts: dict[str, int]
    weight_bytes: dict[str, int]  # by precision
    cache_bytes: int  # the keys and values of a full context, in float32
    training_bytes: int  # weights, gradients and AdamW's two averages, in float32
    activation_bytes: int  # more, for each full-length example in a batch
    forward_flops: int  # for each token, or for each example of a network
    training_examples: int  # tokens, or examples
    training_flops: int  # backpropagation costs about twice the forward pass


def reshaped(shape: Architecture, changes: dict[str, int]) -> Architecture:
    """Sizes that are not given follow the width, so that the model keeps its proportions."""
    for name, value in changes.items():
        if name not in SIZES:
            raise unknown("size", name, SIZES)
        require_whole(f"The {name}", value)
    if changes.keys() & {"width", "heads"}:
        width = changes.get("width", shape.width)
        heads = changes.get("heads", max(1, width // shape.head_width))
        shared = math.gcd(heads, max(1, heads * shape.shared_heads // shape.heads))
        implied = {"heads": heads, "shared_heads": shared, "head_width": head_width(width, heads)}
        changes = implied | {"hidden": shape.hidden * width // shape.width} | changes
    return replace(shape, **changes)  # type: ignore[arg-type]


def _size(
    name: str,
    shape: dict[str, int],
    parts: dict[str, int],
    cache: int,
    kept: int,
    products: int,
    examples: int,
) -> Size:
    count = sum(parts.values())
    by_precision = {"float32": 4 * count, "bfloat16": 2 * count, "int8": count}
    return Size(
        model=name,
        shape=shape,
        parameters=count,
        parts=parts,
        weight_bytes=by_precision,
        cache_bytes=4 * cache,
        training_bytes=16 * count,
        activation_bytes=4 * kept,
        forward_flops=2 * products,
        training_examples=examples,
        training_flops=6 * products * examples,
    )


def size_of_transformer(name: str, shape: Architecture) -> Size:
    parts: dict[str, int] = {}
    products = shape.vocabulary * shape.width  # the unembedding; a look-up multiplies nothing
    # One block stands for all, so that the shape may be as large as anyone likes.
    for parameter, array in assemble(replace(shape, blocks=1), no_weights).parameters().items():
        count = array.size * (shape.blocks if parameter.startswith("blocks.") else 1)
        products += count * (parameter.startswith("blocks.") and array.ndim == 2)
        is_norm = "norm" in parameter or re.fullmatch(r"final\.(gain|bias)", parameter)
        part = "norms" if is_norm else parameter.removeprefix("blocks.0.").partition(".")[0]
        part = PART_NAMES.get(part, part)
        parts[part] = parts.get(part, 0) + count
    seen = shape.context // 2 if shape.causal else shape.context  # keys for each query, on average
    products += 2 * shape.blocks * shape.heads * shape.head_width * seen
    kept = shape.blocks * (
        8 * shape.width + (2 + shape.gated) * shape.hidden + 2 * shape.heads * shape.context
    )
    cached = 2 * shape.blocks * shape.shared_heads * shape.head_width  # keys and values of a token
    return _size(
        name,
        {key: getattr(shape, key) for key in SIZES},
        parts,
        cache=cached * shape.context if shape.causal else 0,
        kept=(kept + 2 * shape.vocabulary) * shape.context,
        products=products,
        examples=TOKENS_PER_PARAMETER * sum(parts.values()),
    )


def size_of_network(name: str, network: Module, examples: int) -> Size:
    parts: dict[str, int] = {}
    for parameter, array in network.parameters().items():
        part = parameter.rpartition(".")[0].replace("layers.", "layer ") or parameter
        parts[part] = parts.get(part, 0) + array.size
    matrices = [array for array in network.parameters().values() if array.ndim == 2]
    kept = sum(sum(matrix.shape) for matrix in matrices)
    return _size(
        name, {"layers": len(matrices)}, parts, 0, kept, sum(x.size for x in matrices), examples
    )
