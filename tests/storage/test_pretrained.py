import json

import numpy as np
import pytest
from helpers import assert_refused, command, tiny_model
from safetensors.numpy import load_file, save_file

import glassnet as gn
from glassnet.storage.families.llama import frequencies
from glassnet.storage.tensors import open_tensors

IDS = [3, 1, 4, 1, 5]


def saved(folder, family="llama", tensors=lambda x: x, **config):
    gn.save(model := tiny_model(family), folder)
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    save_file(tensors(load_file(folder / "model.safetensors")), folder / "model.safetensors")
    return model


@pytest.mark.parametrize("family", ["gpt2", "llama", "qwen2", "qwen3", "bert"])
def test_a_saved_model_comes_back(tmp_path, family):
    model = saved(tmp_path, family)
    np.testing.assert_allclose(gn.load(tmp_path)("the bank"), model("the bank"), atol=1e-5)


def test_a_tied_head_may_be_stored_or_not(tmp_path):
    model = saved(
        tmp_path, "gpt2", lambda x: x | {"lm_head.weight": x["transformer.wte.weight"].copy()}
    )
    assert gn.load(tmp_path).count_parameters() == model.count_parameters()


def test_old_bert_names_and_no_prefix(tmp_path):
    def rename(name):
        return (
            name.removeprefix("bert.")
            .replace("Norm.weight", "Norm.gamma")
            .replace("Norm.bias", "Norm.beta")
        )

    model = saved(tmp_path, "bert", lambda x: {rename(name): array for name, array in x.items()})
    assert gn.load(tmp_path)(IDS).tolist() == model(IDS).tolist()


def test_bfloat16_words_at_an_odd_offset(tmp_path):
    header = (
        json.dumps({"x": {"dtype": "BF16", "shape": [3], "data_offsets": [0, 6]}})
        .ljust(71)
        .encode()
    )
    (tmp_path / "x").write_bytes(
        len(header).to_bytes(8, "little") + header + bytes.fromhex("803F20C0203E")
    )
    assert open_tensors(tmp_path / "x")[0]["x"].array().astype(float).tolist() == [1, -2.5, 0.15625]


def test_both_spellings_of_the_rotary_base():
    assert (
        frequencies({"rope_theta": 100}, 4)
        == frequencies({"rope_parameters": {"rope_theta": 100}}, 4)
        == pytest.approx((1, 0.1))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"tensors": lambda x: {k: v for k, v in x.items() if "lm_head" not in k}},
            "lacks the tensor lm_head.weight",
        ),
        ({"model_type": "mamba"}, "'mamba' are not supported"),
        ({"rope_scaling": {"type": "yarn", "factor": 2}}, "yarn.*not handled"),
        ({"quantization_config": {"bits": 4}}, "changes the mathematics"),
        ({"auto_map": {"AutoModel": "their.Code"}}, "auto_map"),
        ({"family": "gpt2", "scale_attn_by_inverse_layer_idx": True}, "changes the mathematics"),
        ({"hidden_act": "mish"}, "no supported activation called 'mish'"),
        ({"intermediate_size": 7}, "does not fit the config"),
        ({"hidden_size": "wide"}, "impossible value"),
        ({"hidden_size": 2**20, "num_attention_heads": 2**13}, "needs about .* of memory"),
    ],
)
def test_what_cannot_be_loaded_rightly_is_refused(tmp_path, options, message):
    saved(tmp_path, **options)
    with pytest.raises(gn.GlassnetError, match=message):
        gn.load(tmp_path)


def test_pickled_weights_are_never_opened(tmp_path):
    saved(tmp_path)
    (tmp_path / "model.safetensors").replace(tmp_path / "pytorch_model.bin")
    with pytest.raises(gn.GlassnetError, match="pickle"):
        gn.load(tmp_path)


def test_a_misspelt_short_name_and_no_network(tmp_path):
    assert_refused(command("lm", "explain", "--model", "gtp2"), "Did you mean 'gpt2'")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    assert_refused(command("lm", "explain", env=offline), "not on this computer")
