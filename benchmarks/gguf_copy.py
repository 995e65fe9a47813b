"""A model's weights as a GGUF file, for timing llama.cpp. It has no vocabulary and is fed ids."""

import gguf
import numpy as np

NAMES = {
    "embedding": "token_embd",
    "position": "position_embd",
    "final": "output_norm",
    "blocks.": "blk.",
    "attention_norm": "attn_norm",
    "attention.query": "attn_q",
    "attention.key": "attn_k",
    "attention.value": "attn_v",
    "attention.merge": "attn_output",
    "feed_forward_norm": "ffn_norm",
    "feed_forward.": "ffn_",
    ".gain": ".weight",
}


def write_gguf(model, path, kind):
    """`kind` is F32, BF16 or Q8_0. Rotary pairs are not reordered, which does not affect speed."""
    shape, family = model.architecture, model.about["config"]["model_type"]
    writer = gguf.GGUFWriter(path, family, use_temp_file=True)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(shape.context)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_block_count(shape.blocks)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.shared_heads)
    (writer.add_layer_norm_rms_eps if shape.rms_norm else writer.add_layer_norm_eps)(shape.epsilon)
    tensors = {}
    for name, array in model.parameters().items():
        for ours, theirs in NAMES.items():
            name = name.replace(ours, theirs)
        tensors[name] = array
    for name in [name for name in tensors if family == "gpt2" and "attn_q." in name]:
        parts = [tensors.pop(name.replace("attn_q", f"attn_{letter}")) for letter in "qkv"]
        tensors[name.replace("attn_q", "attn_qkv")] = np.concatenate(parts)
    for name, array in tensors.items():
        stored = gguf.GGMLQuantizationType[kind if array.ndim == 2 else "F32"]
        data = gguf.quants.quantize(np.ascontiguousarray(array, np.float32), stored)
        writer.add_tensor(name, data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
