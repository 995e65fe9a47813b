"""GPT-2."""

from glassnet.models.architecture import ALL_BIASES, Architecture
from glassnet.nn.attention import head_width
from glassnet.storage.families.family import FAMILIES, Config, Family, activation

NO_BIASES = "glassnet_no_biases"  # the format has no such switch, so the file holds zeros


def architecture(config: Config) -> Architecture:
    width, heads = config["n_embd"], config["n_head"]
    return Architecture(
        vocabulary=config["vocab_size"],
        context=config["n_positions"],
        width=width,
        blocks=config["n_layer"],
        heads=heads,
        shared_heads=heads,
        head_width=head_width(width, heads),
        hidden=config.get("n_inner") or 4 * width,
        activation=activation(config.get("activation_function", "gelu_new")),
        biases=frozenset() if config.get(NO_BIASES) else ALL_BIASES,
        epsilon=float(config.get("layer_norm_epsilon", 1e-5)),
        tied=config.get("tie_word_embeddings", True),
    )


def new_config(
    vocabulary: int, context: int, width: int, blocks: int, heads: int, hidden: int | None
) -> Config:
    return {
        "model_type": "gpt2",
        "architectures": ["GPT2LMHeadModel"],
        "vocab_size": vocabulary,
        "n_positions": context,
        "n_embd": width,
        "n_layer": blocks,
        "n_head": heads,
        "n_inner": hidden,
        "attn_pdrop": 0.0,
        "embd_pdrop": 0.0,
        "resid_pdrop": 0.0,
    }


FAMILIES["gpt2"] = Family(
    architecture,
    {
        "embedding": "transformer.wte",
        "position": "transformer.wpe",
        "blocks.N.attention_norm": "transformer.h.N.ln_1",
        "blocks.N.attention.query": "transformer.h.N.attn.c_attn",
        "blocks.N.attention.key": "transformer.h.N.attn.c_attn",
        "blocks.N.attention.value": "transformer.h.N.attn.c_attn",
        "blocks.N.attention.merge": "transformer.h.N.attn.c_proj",
        "blocks.N.feed_forward_norm": "transformer.h.N.ln_2",
        "blocks.N.feed_forward.up": "transformer.h.N.mlp.c_fc",
        "blocks.N.feed_forward.down": "transformer.h.N.mlp.c_proj",
        "final": "transformer.ln_f",
        "unembedding": "lm_head",
    },
    prefix="transformer.",
    fixed={"scale_attn_weights": [True], "scale_attn_by_inverse_layer_idx": [False]},
    transposed=True,
)
