"""BERT, and RoBERTa, which differs in its names and in where its positions start."""

from glassnet.models.architecture import Architecture
from glassnet.nn.attention import head_width
from glassnet.storage.families.family import FAMILIES, Config, Family, activation


def architecture(config: Config) -> Architecture:
    width = config["hidden_size"]
    heads = config["num_attention_heads"]
    first = config.get("pad_token_id", 1) + 1 if config["model_type"] == "roberta" else 0
    classes = config.get("architectures") or ["ForMaskedLM"]
    return Architecture(
        vocabulary=config["vocab_size"],
        context=config["max_position_embeddings"] - first,
        width=width,
        blocks=config["num_hidden_layers"],
        heads=heads,
        shared_heads=heads,
        head_width=head_width(width, heads),
        hidden=config["intermediate_size"],
        activation=activation(config.get("hidden_act", "gelu")),
        epsilon=float(config.get("layer_norm_eps", 1e-12)),
        tied=config.get("tie_word_embeddings", True),
        causal=False,
        segments=config.get("type_vocab_size", 2),
        first_position=first,
        predicts=classes[0].endswith(("ForMaskedLM", "ForPreTraining")),
    )


def _family(prefix: str, head: str, dense: str, norm: str) -> Family:
    body = {
        "embedding": "embeddings.word_embeddings",
        "position": "embeddings.position_embeddings",
        "segment": "embeddings.token_type_embeddings",
        "embedding_norm": "embeddings.LayerNorm",
        "blocks.N.attention.query": "encoder.layer.N.attention.self.query",
        "blocks.N.attention.key": "encoder.layer.N.attention.self.key",
        "blocks.N.attention.value": "encoder.layer.N.attention.self.value",
        "blocks.N.attention.merge": "encoder.layer.N.attention.output.dense",
        "blocks.N.attention_norm": "encoder.layer.N.attention.output.LayerNorm",
        "blocks.N.feed_forward.up": "encoder.layer.N.intermediate.dense",
        "blocks.N.feed_forward.down": "encoder.layer.N.output.dense",
        "blocks.N.feed_forward_norm": "encoder.layer.N.output.LayerNorm",
    }
    top = {
        "final.dense": dense,
        "final.norm": norm,
        "unembedding": "decoder",
        "output_bias": "bias",
    }
    names = {ours: prefix + theirs for ours, theirs in body.items()}
    names |= {ours: f"{head}.{theirs}" for ours, theirs in top.items()}
    return Family(
        architecture,
        names,
        prefix,
        {"position_embedding_type": ["absolute"], "is_decoder": [False]},
    )


FAMILIES["bert"] = _family("bert.", "cls.predictions", "transform.dense", "transform.LayerNorm")
FAMILIES["roberta"] = _family("roberta.", "lm_head", "dense", "layer_norm")
