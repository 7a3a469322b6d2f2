"""Whole quantised models against transformers on the same values, unpacked."""

import json
import shutil
from pydoc_data.topics import topics

import numpy as np
import pytest
import torch
from formats.packed_files import quantise_folder
from models.random_models import EXACT, expected_logits, family_model, our_logits, random_model, worst_error
from safetensors.numpy import load_file, save_file
from support.programs import refusal
from transformers import AutoModelForCausalLM, AutoTokenizer

# The logits pass through some twenty roundings of a linear's input, each of at most half a step.
INT8_ERROR = 20 / 254


def assert_faithful(folder, model, scratch, exact_error):
    expected = expected_logits(model)
    assert worst_error(our_logits(folder, scratch, *EXACT), expected) < exact_error
    tuned = our_logits(folder, scratch)
    assert worst_error(tuned, expected) < INT8_ERROR
    assert np.array_equal(tuned, our_logits(folder, scratch, "--max-batch-tokens", 1, "-t", 3))


@pytest.mark.parametrize(
    ("layout", "scheme"),
    [
        ("gptq", {"group": 64, "reordered": True, "modules": ("_proj", "lm_head")}),
        ("gptq_v2", {"bits": 8, "group": -1, "symmetric": False, "modules": ("q_proj", "up_proj")}),
        ("awq", {"symmetric": False}),
        ("compressed-tensors", {"group": 16, "reordered": True, "modules": ("_proj", "embed_tokens")}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_forms_that_auto_round_does_not_write(layout, scheme, tmp_path):
    model = random_model("qwen2")
    model.save_pretrained(tmp_path)
    weights = quantise_folder(tmp_path, layout, **scheme)
    model.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()}, strict=False)
    assert_faithful(tmp_path, model, tmp_path, 1e-4)


@pytest.mark.parametrize(
    ("layout", "scheme"),
    [("gptq", {"reordered": True}), ("awq", {"symmetric": False}), ("compressed-tensors", {})],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize(
    ("family", "changes"),
    # With every expert chosen, no rounding can send a token to another.
    [("phi3", {}), ("qwen3_moe", {"num_experts_per_tok": 6})],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fused_projections_and_experts(family, changes, layout, scheme, tmp_path):
    packed, plain = tmp_path / "packed", tmp_path / "plain"
    family_model(family, **changes).save_pretrained(plain)
    shutil.copytree(plain, packed)
    weights = load_file(packed / "model.safetensors") | quantise_folder(packed, layout, **scheme)
    save_file({name: np.ascontiguousarray(w) for name, w in weights.items()}, plain / "model.safetensors")
    assert_faithful(packed, AutoModelForCausalLM.from_pretrained(plain), tmp_path, 1e-4)


def test_a_conversion_is_that_of_the_unpacked_model(tmp_path):
    model, packed, plain = random_model("llama"), tmp_path / "packed", tmp_path / "plain"
    model.save_pretrained(packed)
    weights = quantise_folder(packed, "awq", symmetric=False)
    model.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()}, strict=False)
    model.save_pretrained(plain)
    for dtype in ("q4_0", "q8_0", "f16"):
        assert np.array_equal(*(our_logits(m, tmp_path, "--weight-dtype", dtype) for m in (packed, plain)))
    assert "must be auto, f32" in refusal("bench", plain, "--weight-dtype", "int4", status=2)


def test_a_matrix_that_disagrees_with_the_model_s_sizes(tmp_path):
    random_model("llama").save_pretrained(tmp_path)
    quantise_folder(tmp_path, "gptq")
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"intermediate_size": 128}))
    message = refusal("bench", tmp_path)
    assert "gate_proj.weight\" has the shape [160, 96], and the model's config gives [128, 96]" in message


def auto_round(model, tokenizer, folder, layout, **scheme):
    """Writes the packed model, and returns one with the same rounded weights, unpacked."""
    from auto_round import AutoRound

    options = {"iters": 0, "disable_opt_rtn": True, "amp": False, "device_map": "cpu"}
    quantiser = AutoRound(model, tokenizer, **options, **scheme)
    quantiser.quantize()
    model.save_pretrained(folder / "plain")
    quantiser.save_quantized(str(folder / "packed"), format=layout)
    return AutoModelForCausalLM.from_pretrained(folder / "plain", dtype=torch.float32)


@pytest.mark.full
@pytest.mark.parametrize(
    ("layout", "scheme"),
    [
        ("auto_gptq", {"bits": 4, "group_size": 128, "sym": True}),
        ("auto_gptq", {"bits": 4, "group_size": 32, "sym": False}),
        ("auto_gptq", {"bits": 8, "group_size": -1, "sym": True}),
        ("auto_gptq", {"bits": 4, "layer_config": {"q_proj": {"bits": 8}, "up_proj": {"bits": 16}}}),
        ("auto_awq", {"bits": 4, "group_size": 64, "sym": False}),
        ("llm_compressor", {"bits": 4, "group_size": 128, "sym": True}),
        ("llm_compressor", {"bits": 8, "group_size": 64, "sym": True}),
        ("auto_round", {"bits": 4, "group_size": 64, "sym": True, "quant_lm_head": True}),
        ("auto_round:gptqmodel", {"bits": 4, "group_size": 64, "sym": False}),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(map(str, value.values()))[:14],
)
def test_files_that_auto_round_wrote(layout, scheme, smollm, tmp_path):
    shape = {"vocab_size": 320, "hidden_size": 256, "intermediate_size": 384, "num_hidden_layers": 2}
    random_model("qwen3", **shape, num_attention_heads=4, head_dim=64).save_pretrained(tmp_path)
    source = AutoModelForCausalLM.from_pretrained(tmp_path)
    plain = auto_round(source, AutoTokenizer.from_pretrained(smollm), tmp_path, layout, **scheme)
    for tokenizer_file in (tmp_path / "packed").glob("tokenizer*"):  # its vocabulary is another model's
        tokenizer_file.unlink()
    assert_faithful(tmp_path / "packed", plain, tmp_path, 3e-3)  # it rounds the scales to f16 as it packs


# The mean KL divergence is held to the same limit as that of q4_0. The rows of 576 end in half a group.
@pytest.mark.full
def test_a_real_model_that_auto_round_wrote(smollm, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(smollm)
    source = AutoModelForCausalLM.from_pretrained(smollm, dtype=torch.float32)
    plain = auto_round(source, tokenizer, tmp_path, "auto_gptq", bits=4, group_size=128, sym=True)
    ids = tokenizer(topics["calls"]).input_ids[:200]
    expected = torch.from_numpy(expected_logits(plain, ids)).double().log_softmax(-1)
    ours = torch.from_numpy(our_logits(tmp_path / "packed", tmp_path, ids=ids)).double().log_softmax(-1)
    assert (expected.exp() * (expected - ours)).sum(-1).mean() < 5e-3
    shutil.rmtree(tmp_path)
