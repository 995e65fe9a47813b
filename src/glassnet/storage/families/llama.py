"""Llama (SmolLM2 is one), Qwen2, which adds three biases, and Qwen3, which norms queries and keys."""

import math
from typing import Any

import numpy as np

from glassnet.errors import GlassnetError, require_whole
from glassnet.models.architecture import Architecture
from glassnet.nn.attention import head_width
from glassnet.storage.families.family import FAMILIES, Config, Family, activation


def architecture(config: Config) -> Architecture:
    kind = config["model_type"]
    width = config["hidden_size"]
    heads = config["num_attention_heads"]
    if set(config.get("layer_types") or ()) - {"full_attention"}:
        raise GlassnetError(
            "The config's layer_types ask for sliding windows, which are not handled."
        )
    biases = {"query", "key", "value", "merge"} if config.get("attention_bias") else set()
    if kind == "qwen2":
        biases = {"query", "key", "value"}
    if kind == "llama" and config.get("mlp_bias"):
        biases |= {"gate", "up", "down"}
    each = config.get("head_dim") or (128 if kind == "qwen3" else head_width(width, heads))
    return Architecture(
        vocabulary=config["vocab_size"],
        context=config["max_position_embeddings"],
        width=width,
        blocks=config["num_hidden_layers"],
        heads=heads,
        shared_heads=config.get("num_key_value_heads") or heads,
        head_width=each,
        hidden=config["intermediate_size"],
        activation=activation(config.get("hidden_act", "silu")),
        gated=True,
        biases=frozenset(biases),
        rms_norm=True,
        epsilon=float(config.get("rms_norm_eps", 1e-6)),
        head_norm=kind == "qwen3",
        frequencies=frequencies(config, each),
        tied=config.get("tie_word_embeddings", False),
    )


def frequencies(config: Config, width: int) -> tuple[float, ...]:
    """How far each pair turns from one position to the next. Old and new configs spell it apart."""
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    kind = rope.get("rope_type") or rope.get("type") or "default"
    base = rope.get("rope_theta") or config.get("rope_theta") or 10_000
    if kind not in ("default", "linear", "llama3") or rope.get("partial_rotary_factor", 1) != 1:
        raise GlassnetError(
            f"The rotary setting {rope} is not handled; default, linear and llama3 are."
        )
    require_whole("A head's width", width, 2, 10**5)
    if width % 2 or not 0 < base < 1e30:
        raise GlassnetError(
            f"Rotary positions need an even head width and a positive base, not {width} and {base}."
        )
    turns: Any = 1 / np.float32(base) ** (np.arange(0, width, 2, dtype=np.float32) / width)
    if kind == "linear":
        turns = turns * (1 / rope["factor"])
    if kind == "llama3":  # slow pairs are slowed further, fast ones kept, those between blended
        circuits = turns * rope["original_max_position_embeddings"] / math.tau
        kept = np.interp(circuits, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        turns = turns * (kept + (1 - kept) * (1 / rope["factor"]))
    return tuple(turns.tolist())


def new_config(
    vocabulary: int, context: int, width: int, blocks: int, heads: int, hidden: int | None
) -> Config:
    return {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": vocabulary,
        "max_position_embeddings": context,
        "hidden_size": width,
        "num_hidden_layers": blocks,
        "num_attention_heads": heads,
        "intermediate_size": hidden or 64 * max(1, round(width / 24)),  # about 8/3 of the width
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000.0,
        "tie_word_embeddings": False,
    }


FAMILIES["llama"] = FAMILIES["qwen2"] = FAMILIES["qwen3"] = Family(
    architecture,
    {
        "embedding": "model.embed_tokens",
        "blocks.N.attention_norm": "model.layers.N.input_layernorm",
        "blocks.N.attention.query": "model.layers.N.self_attn.q_proj",
        "blocks.N.attention.key": "model.layers.N.self_attn.k_proj",
        "blocks.N.attention.value": "model.layers.N.self_attn.v_proj",
        "blocks.N.attention.merge": "model.layers.N.self_attn.o_proj",
        "blocks.N.attention.query_norm": "model.layers.N.self_attn.q_norm",
        "blocks.N.attention.key_norm": "model.layers.N.self_attn.k_norm",
        "blocks.N.feed_forward_norm": "model.layers.N.post_attention_layernorm",
        "blocks.N.feed_forward.gate": "model.layers.N.mlp.gate_proj",
        "blocks.N.feed_forward.up": "model.layers.N.mlp.up_proj",
        "blocks.N.feed_forward.down": "model.layers.N.mlp.down_proj",
        "final": "model.norm",
        "unembedding": "lm_head",
    },
    prefix="model.",
    fixed={
        "use_sliding_window": [False],
        "rope_interleaved": [False],
        "partial_rotary_factor": [1],
    },
)
