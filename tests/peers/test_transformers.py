"""Against Hugging Face transformers in float32: tiny random models, and then the real ones."""

import numpy as np
import pytest
import torch
import transformers as hf
from helpers import TEXT, assert_same

import glassnet as gn
from glassnet.data.text import SAMPLE_TEXT, read_text
from glassnet.language.chat import chat_text
from glassnet.storage.families import family_of
from glassnet.storage.hub import SHORT_NAMES

SIZES = {
    "vocab_size": 90,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 40,
    "max_position_embeddings": 64,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 48,
}
TINY = {
    "gpt2": lambda: hf.GPT2Config(vocab_size=90, n_embd=32, n_layer=2, n_head=4, n_positions=64),
    "bert": lambda: hf.BertConfig(**SIZES),
    "roberta": lambda: hf.RobertaConfig(**SIZES),
    "llama": lambda: hf.LlamaConfig(
        **SIZES, num_key_value_heads=2, attention_bias=True, mlp_bias=True
    ),
    "llama3": lambda: hf.LlamaConfig(
        **SIZES, rope_parameters=dict(LLAMA3), tie_word_embeddings=True
    ),
    "linear": lambda: hf.LlamaConfig(
        **SIZES, rope_parameters={"rope_type": "linear", "rope_theta": 100.0, "factor": 2.0}
    ),
    "qwen2": lambda: hf.Qwen2Config(**SIZES, num_key_value_heads=1),
    "qwen3": lambda: hf.Qwen3Config(**SIZES, num_key_value_heads=2, head_dim=6),
}
IDS = np.random.default_rng(0).integers(2, 90, 40).tolist()
BOOK = read_text(SAMPLE_TEXT)[:9000]


def auto(name):
    return hf.AutoModelForMaskedLM if "bert" in name else hf.AutoModelForCausalLM


def reference(name, source):
    return (
        auto(name).from_pretrained(source, dtype=torch.float32, attn_implementation="eager").eval()
    )


def tiny(name, folder, dtype=torch.float32):
    torch.manual_seed(0)
    model = auto(name).from_config(TINY[name]())
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    model.to(dtype).save_pretrained(folder, max_shard_size="20KB")
    return gn.load(folder), reference(name, folder)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", TINY)
def test_tiny_models_agree_block_by_block(name, dtype, tmp_path):
    ours, theirs = tiny(name, tmp_path, dtype)
    with torch.no_grad():
        output = theirs(torch.tensor([IDS]), output_attentions=True, output_hidden_states=True)
    stream = ["start", "blocks.0.residual", "blocks.1.residual" if "bert" in name else "final"]
    expected = dict(zip(stream, output.hidden_states, strict=True)) | {"logits": output.logits}
    expected |= {f"blocks.{i}.attention.pattern": x for i, x in enumerate(output.attentions)}
    assert ours.embedding.weight.itemsize == dtype.itemsize
    for engine in ("numpy", "numba"):
        found = gn.trace(ours, IDS, record=expected, engine=engine)
        assert_same(dict(found), {key: value[0].numpy() for key, value in expected.items()})


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen3"])
def test_gradients_match(name, tmp_path):
    ours, theirs = tiny(name, tmp_path)
    theirs(torch.tensor([IDS]), labels=torch.tensor([IDS])).loss.backward()
    family, weights = family_of(ours.about["config"]), dict(theirs.named_parameters())
    for parameter, gradient in (
        gn.trace(ours, IDS[:-1], target=IDS[1:]).gradients(*ours.parameters()).items()
    ):
        place, part, parts = family.place(parameter)
        expected = weights[place].grad.numpy()
        expected = expected.T if name == "gpt2" and "blocks" in parameter else expected
        np.testing.assert_allclose(
            gradient, np.split(expected, parts)[part], atol=1e-5, err_msg=parameter
        )


@pytest.mark.parametrize("options", [{}, {"tokens": "bpe"}, {"preset": "nanogpt"}])
def test_transformers_opens_what_we_train(options, tmp_path):
    gn.lm.train(text=TEXT, out=tmp_path, steps=20, blocks=2, width=32, context=32, **options)
    ours, theirs, tokenizer = (
        gn.load(tmp_path),
        reference("gpt", tmp_path),
        hf.AutoTokenizer.from_pretrained(tmp_path),
    )
    text = "Grüße  aus Łódź , the bank ?\n"
    ids = tokenizer(text).input_ids
    assert (ids, tokenizer.decode(ids)) == (ours.tokenizer.encode(text), text)
    assert_same(
        {"logits": ours(text).array},
        {"logits": theirs(torch.tensor([ids])).logits[0].detach().numpy()},
    )


@pytest.mark.parametrize("name", ["gpt2", "bert", "roberta", "smollm2"])
def test_real_models_agree_on_short_and_full_length_texts(name):
    ours, theirs = gn.load(name), reference(name, SHORT_NAMES[name])
    tokenizer = hf.AutoTokenizer.from_pretrained(SHORT_NAMES[name])
    assert ours.tokenizer.encode(BOOK) == tokenizer(BOOK).input_ids
    if name == "smollm2":  # AutoTokenizer drops this model's rule for spaces before digits
        tokenizer = hf.PreTrainedTokenizerFast.from_pretrained(SHORT_NAMES[name])
    for text in (
        "Was the bank flooded?",
        "cats  sit , yes ? Grüße 🌊 in 2027\n\n  12.5\tend ",
        BOOK,
    ):
        assert ours.tokenizer.encode(text) == tokenizer(text).input_ids
        ids = tokenizer(
            text, truncation=True, max_length=min(1024, ours.architecture.context)
        ).input_ids
        with torch.no_grad():
            output = theirs(torch.tensor([ids]), output_attentions=True)
        seen = gn.trace(ours, ids, record=["blocks.*.attention.pattern", "logits"])
        assert (
            abs(
                gn.softmax(seen["logits"].copy()).array - output.logits[0].softmax(-1).numpy()
            ).max()
            < 1e-4
        )
        for block, pattern in enumerate(output.attentions):
            assert abs(seen[f"blocks.{block}.attention.pattern"] - pattern[0].numpy()).max() < 1e-4
    if "bert" not in name:
        ids = tokenizer("The trophy was too", return_tensors="pt").input_ids
        expected = theirs.generate(ids, do_sample=False, max_new_tokens=50)[0, ids.shape[1] :]
        assert gn.generate(ours, "The trophy was too", temperature=0).ids == expected.tolist()
    if name == "smollm2":
        messages = [{"role": "user", "content": "Hello"}]
        expected = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert ours.tokenizer.encode(chat_text(ours, messages), special=False) == expected
