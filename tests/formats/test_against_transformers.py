"""A folder means to Triga what it means to transformers."""

import numpy as np
import pytest
import torch
from formats.bundle_files import HEAD_DIM, Draft, Layout, read_bundle
from formats.model_files import (
    CONFIG,
    EMBEDDING,
    HEAD,
    checkpoint,
    random_tensors,
    values,
    write_folder,
    write_json,
)
from transformers import AutoConfig, AutoModelForCausalLM

FAMILIES = ["llama", "qwen2", "qwen3"]
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 2.0, "high_freq_factor": 8.0}


def model_without_weights(folder):
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))


def expect_same_config(folder):
    got, model = checkpoint(folder), model_without_weights(folder)
    config = model.config
    assert (got["vocab_size"], got["hidden_size"]) == tuple(model.lm_head.weight.shape)
    assert (got["norm_epsilon"], got["activation"]) == (np.float32(config.rms_norm_eps), config.hidden_act)
    assert got["context_length"] == config.max_position_embeddings
    for ours, theirs in zip(got["layers"], model.model.layers, strict=True):
        attention = theirs.self_attn
        assert ours.pop("rope")["theta"] == config.rope_parameters["rope_theta"]
        assert ours == {
            "heads": attention.q_proj.out_features // attention.head_dim,
            "kv_heads": attention.k_proj.out_features // attention.head_dim,
            "head_dim": attention.head_dim,
            "intermediate_size": theirs.mlp.up_proj.out_features,
            "window": getattr(attention, "sliding_window", None) or 0,
        }


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "stated",
    [
        {},
        {"num_attention_heads": 64, "num_hidden_layers": 1},
        {"num_attention_heads": 64, "num_hidden_layers": 1, "num_key_value_heads": None},
        CONFIG | {"head_dim": 6, "rms_norm_eps": 1e-5, "rope_theta": 1e6, "hidden_act": "gelu"},
    ],
)
def test_absent_keys(tmp_path, family, stated):
    write_json(write_folder(tmp_path) / "config.json", stated | {"model_type": family})
    expect_same_config(tmp_path)


@pytest.mark.parametrize("family", ["qwen2", "qwen3"])
@pytest.mark.parametrize(
    "changes",
    [
        {"sliding_window": 16, "max_window_layers": 0},
        {"use_sliding_window": True, "num_hidden_layers": 30},
        {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 0},
        {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 1},
        {"use_sliding_window": True, "sliding_window": None, "max_window_layers": 0},
        {"use_sliding_window": True, "layer_types": ["sliding_attention", "full_attention"]},
    ],
)
def test_windows(tmp_path, family, changes):
    expect_same_config(write_folder(tmp_path, model_type=family, **changes))


def frequencies(rope):
    """What a RopeConfig means: each pair's frequency is a blend of its own and that divided by the factor."""
    pair = np.arange(rope["rotary_dim"] // 2)
    own = rope["theta"] ** (-pair / len(pair))
    scaled_share = float(rope["scaling"] == "linear")
    if rope["scaling"] == "llama3":
        turns = rope["original_context"] * own / (2 * np.pi)
        scaled_share = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [1, 0])
    if rope["scaling"] == "yarn":
        turns = np.array([rope["beta_fast"], rope["beta_slow"]])
        low, high = len(pair) * np.log(rope["original_context"] / (2 * np.pi * turns)) / np.log(rope["theta"])
        low, high = (np.floor(low), np.ceil(high)) if rope["truncate"] else (low, high)
        scaled_share = np.interp(pair, [max(low, 0), high], [0, 1])
    return own * (1 - scaled_share) + own / rope["factor"] * scaled_share


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "changes",
    [
        {"partial_rotary_factor": 0.5},
        {"rope_scaling": {"type": "linear", "factor": 3.0}, "rope_theta": 5e4},
        {"rope_parameters": LLAMA3 | {"rope_theta": 5e5}},
        {"rope_scaling": LLAMA3, "original_max_position_embeddings": 256},
        {"rope_scaling": {"type": "yarn", "factor": 2.0}},
        {"rope_scaling": YARN | {"factor": None}},
        {"rope_scaling": YARN | {"beta_fast": 8.0, "beta_slow": 2.0, "truncate": False}},
        {"rope_scaling": YARN | {"attention_factor": 0.9, "mscale": 2.0, "mscale_all_dim": 1.0}},
        {"rope_scaling": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}},
        {"rope_scaling": YARN | {"mscale": 2.0, "mscale_all_dim": 0, "attn_factor": 0.5}},
        {"rope_scaling": YARN, "rope_parameters": {"rope_type": "linear", "factor": 2.0}},
    ],
)
def test_rope(tmp_path, family, changes):
    rope = checkpoint(write_folder(tmp_path, model_type=family, head_dim=64, **changes))["layers"][0]["rope"]
    theirs = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(tmp_path)).model.rotary_emb
    assert frequencies(rope) == pytest.approx(theirs.inv_freq.numpy(), rel=1e-5)
    assert rope["attention_factor"] == pytest.approx(theirs.attention_scaling)


@pytest.mark.parametrize("original", [256, 512])
def test_long_rope_of_a_bundle(tmp_path, original):
    """The exporter leaves Phi's scaling, and that only a part of a head turns, out of genie_config.json."""
    scaling = {"type": "longrope", "short_factor": [1, 1, 1, 2, 2, 2], "long_factor": [1, 2, 3, 5, 8, 13]}
    draft = Draft(Layout(pairs=6, contexts=(512,)))
    draft.files["config.json"] = CONFIG | {
        "model_type": "phi3",
        "hidden_size": 4 * HEAD_DIM,
        "pad_token_id": 0,
        "partial_rotary_factor": 0.75,
        "max_position_embeddings": 8192,
        "original_max_position_embeddings": original,
        "rope_theta": draft.backend["rope-theta"],
        "rope_scaling": scaling,
    }
    rope = read_bundle(draft.write(tmp_path))["rope"]
    theirs = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(tmp_path)).model.rotary_emb
    cos, _ = theirs(torch.zeros(1), torch.arange(512)[None])
    angles = np.outer(np.arange(512), rope["theta"] ** (-np.arange(6) / 6) / rope["frequency_divisors"])
    assert rope["attention_factor"] * np.cos(angles) == pytest.approx(cos[0, :, :6].numpy(), abs=1e-4)


def expect_same_tensors(folder):
    got = checkpoint(folder)["tensors"]
    expected = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).state_dict()
    assert got.keys() == expected.keys()
    for key, tensor in expected.items():
        assert np.array_equal(values(got[key]), tensor.numpy()), key


@pytest.mark.parametrize(
    ("family", "dtype", "changes"),
    [
        ("llama", torch.float32, {"attention_bias": True, "mlp_bias": True}),
        ("qwen2", torch.float16, {"tie_word_embeddings": True}),
        ("qwen3", torch.bfloat16, {"head_dim": 16}),
    ],
)
@pytest.mark.parametrize("max_shard_size", ["1GB", "10KB"])
def test_saved_model(tmp_path, family, dtype, changes, max_shard_size):
    config = AutoConfig.for_model(**CONFIG | changes | {"model_type": family})
    AutoModelForCausalLM.from_config(config).to(dtype).save_pretrained(
        tmp_path, max_shard_size=max_shard_size
    )
    expect_same_config(tmp_path)
    expect_same_tensors(tmp_path)


def test_model_saved_without_its_head(tmp_path):
    config = AutoConfig.for_model(**CONFIG, tie_word_embeddings=True)
    AutoModelForCausalLM.from_config(config).model.save_pretrained(tmp_path)
    expect_same_tensors(tmp_path)


@pytest.mark.parametrize("stored", [[EMBEDDING], [HEAD], [EMBEDDING, HEAD]])
def test_tied_embeddings(tmp_path, stored):
    got = checkpoint(write_folder(tmp_path, random_tensors(*stored), tie_word_embeddings=True))["tensors"]
    expected = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32).state_dict()
    for key in (EMBEDDING, HEAD):
        assert np.array_equal(values(got[key]), expected[key].numpy())
