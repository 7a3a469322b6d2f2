"""Pinned to a simulated NPU, a model computes what it does on the CPU, in the way that the back end needs."""

import collections

import pytest
import torch
from devices.offloading import F16_ERROR, IN_FORTIES, INT8_ERROR, LAYERS, PROJECTIONS, in_layers, save_model
from models.random_models import IDS, worst_error
from support.programs import TRIGA, triga
from support.simulated_npu import board

EVERY_LINEAR = in_layers(*PROJECTIONS) | {"lm_head"}
SCALED = {"rope_theta": 5e4, "factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **SCALED}
MODELS = {
    "llama, tied, with llama3 rope": ("llama", {"tie_word_embeddings": True, "rope_parameters": LLAMA3}),
    "llama with every bias": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "llama of odd sizes": ("llama", {"hidden_size": 68, "intermediate_size": 101, "head_dim": 22}),
    "qwen2 with a window": (
        "qwen2",
        {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1},
    ),
    "qwen3 with yarn": ("qwen3", {"rope_parameters": {"rope_type": "yarn", **SCALED}}),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_family_runs_whole(name, score, tmp_path):
    family, changes = MODELS[name]
    model = save_model(tmp_path, family, **changes)
    expected = score("-d", "cpu", model=model).logits
    for chunk in (37, 1):
        scored = score("-d", "npu", "--max-batch-tokens", chunk, model=model)
        assert scored.result["ran_on"]["HTP0"] > 0.95
        assert scored.linears() == EVERY_LINEAR
        assert 0 < worst_error(scored.logits, expected) < F16_ERROR


def test_ork_takes_the_linears_alone(score):
    scored = score("-d", "npu", chip="ORK")
    assert scored.linears() == EVERY_LINEAR
    assert scored.result["placement"]["prefill"]["nodes"]["ORK"] == len(EVERY_LINEAR)
    assert F16_ERROR < worst_error(scored.logits, score("-d", "cpu").logits) < 2 * INT8_ERROR  # weights too


def test_ork_takes_linears_that_have_a_bias(score, tmp_path):
    model = save_model(tmp_path, "qwen2")
    scored = score("-d", "npu", model=model, chip="ORK")
    assert scored.linears() == EVERY_LINEAR
    assert worst_error(scored.logits, score("-d", "cpu", model=model).logits) < 2 * INT8_ERROR


def test_linears_that_share_an_input_share_a_submit(score):
    """The CPU's norms and RoPE lie between q, k and v."""
    submits = score("-d", "npu", ids=IDS[:8], chip="ORK").events("submit")
    assert [len(submit["ops"]) for submit in submits] == [3, 1, 2, 1] * LAYERS + [1]
    assert all(len({node["sources"][1]["name"] for node in submit["ops"]}) == 1 for submit in submits)


@pytest.mark.parametrize("weights", ["q4_0", "q8_0"])
@pytest.mark.parametrize("repack", [True, False])
def test_quantised_weights_go_to_the_repack_buffer(weights, repack, score):
    scored = score("-d", "npu", "--weight-dtype", weights, repack=repack)
    assert scored.linears() == EVERY_LINEAR
    assert {(node["sources"][0]["type"], node["sources"][0]["repack"]) for node in scored.ops("MUL_MAT")} == {
        (weights, repack)
    }
    expected = score("-d", "reference", "--weight-dtype", weights).logits
    assert worst_error(scored.logits, expected) < INT8_ERROR


def test_bf16_weights_go_as_f16(score, tmp_path):
    model = save_model(tmp_path, dtype=torch.bfloat16)
    scored = score("-d", "npu", model=model)
    assert scored.linears() == EVERY_LINEAR
    assert {node["sources"][0]["type"] for node in scored.ops("MUL_MAT")} == {"f16"}
    assert worst_error(scored.logits, score("-d", "reference", model=model).logits) < F16_ERROR


@pytest.mark.parametrize(
    ("chip", "device", "suited", "unsuited"), [("HTP", "HTP0", "q4_0", "f32"), ("ORK", "ORK", "q8_0", "q4_0")]
)
def test_a_format_that_suits_the_device_badly_is_named(chip, device, suited, unsuited, score):
    def warnings(weights):
        said = score("-d", "npu", "--weight-dtype", weights, ids=IDS[:2], chip=chip).said
        return [line for line in said.splitlines() if line.startswith("warning")]

    (warning,) = warnings(unsuited)
    assert all(word in warning for word in (device, unsuited, suited)), warning
    assert warnings(suited) == []


@pytest.mark.parametrize("kv", ["f16", "f32", "q8_0"])
def test_the_kv_dtype_is_never_changed(kv, score):
    scored = score("-d", "npu", "--kv-dtype", kv)
    assert scored.result["kv_dtype"] == kv
    assert {node["type"] for node in scored.ops("SET_ROWS")} <= {kv}
    assert bool(scored.ops("FLASH_ATTN_EXT")) == (kv == "f16")
    if kv == "q8_0":
        assert scored.fallback("refused") == in_layers("attn.attend")
    bound = INT8_ERROR if kv == "q8_0" else F16_ERROR
    assert worst_error(scored.logits, score("-d", "cpu", "--kv-dtype", kv).logits) < bound


def test_without_flash_attention_it_attends_by_softmax(score):
    expected = score("-d", "cpu").logits
    for chunk in (37, 1):
        scored = score("-d", "npu", "--max-batch-tokens", chunk, refuse=["FLASH_ATTN_EXT"])
        assert scored.ops("SOFT_MAX")
        assert not scored.fallback("refused")
        assert worst_error(scored.logits, expected) < F16_ERROR


def test_a_weight_is_uploaded_once_and_only_if_the_device_uses_it(score):
    """Prefill and decode have routes of their own here, as RoPE is refused in decode."""
    args = ("-d", "npu", "--weight-dtype", "q8_0", "--op-filter", ".*up_proj", *IN_FORTIES)
    scored = score(*args, ids=IDS[:41], refuse=["ROPE:1-1"])
    assert scored.fallback("refused", "decode") != scored.fallback("refused", "prefill")
    uploads = collections.Counter(e["digest"] for e in scored.events("upload") if e["type"] == "q8_0")
    assert scored.linears() == EVERY_LINEAR - in_layers("mlp.up_proj")
    assert list(uploads.values()) == [1] * len(scored.linears())


def test_all_device_memory_is_given_back(score):
    scored = score("-d", "npu")
    assert len(scored.events("free")) == len(scored.events("allocate")) > 0


def test_the_skels_are_looked_for_beside_the_program(score):
    (plain,) = score("-d", "npu", ids=IDS[:2]).events("register")
    assert str(TRIGA.parent) in plain["adsp_library_path"].split(";")
    (own,) = score("-d", "npu", ids=IDS[:2], env={"ADSP_LIBRARY_PATH": "/vendor/dsp"}).events("register")
    assert own["adsp_library_path"].split(";")[0] == "/vendor/dsp"


@pytest.mark.full
@pytest.mark.parametrize("chip", ["HTP", "ORK"])
def test_smollm_answers(chip, smollm):
    asked = ("infer", smollm, "-p", "What is the capital of France?", "--temperature", 0, "--max-tokens", 12)
    result = triga(*asked, "-d", "npu", "--weight-dtype", "q8_0", env=board(chip=chip))
    assert "Paris" in result["text"]
    refused = {node for group in result["placement"]["decode"]["fallback"] for node in group["nodes"]}
    assert "lm_head" in refused  # of 49,152 rows
    assert 1 - result["ran_on"]["CPU"] > (0.95 if chip == "HTP" else 0.4)
