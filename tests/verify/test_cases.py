"""A case for the vendor is small, opens without Triga, and is enough to recompute its expected values."""

import json
import math
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
from formats.packed_files import quantise_folder
from models.speech_models import write_whisper
from safetensors.numpy import load_file
from support.simulated_npu import board
from verify.verifying import the_fault, verify


def linear(node, tensors, batch, x):
    return x @ tensors[f"{node['name']}.weight"].T + tensors.get(f"{node['name']}.bias", 0)


def rms_norm(node, tensors, batch, x):
    scale = tensors[f"{node['name']}.scale"]
    runs = x.reshape(-1, len(scale))
    mean_square = np.mean(runs**2, axis=1, keepdims=True)
    return (runs / np.sqrt(mean_square + node["parameters"]["epsilon"]) * scale).reshape(x.shape)


def rope(node, tensors, batch, x, angles):
    cos, sin = np.split(angles[:, None], 2, axis=2)
    a, b = np.split(x.reshape(len(x), -1, node["parameters"]["head_dim"]), 2, axis=2)
    return np.concatenate([a * cos - b * sin, b * cos + a * sin], axis=2).reshape(x.shape)


def paged_attention(node, tensors, batch, q, k, v):
    sizes = node["parameters"]

    def by_head(rows):
        heads = rows.astype(np.float16).reshape(len(rows), sizes["kv_heads"], -1)
        return heads.repeat(sizes["heads"] // sizes["kv_heads"], axis=1)

    results, row, past = [], 0, 0
    for sequence in batch["sequences"]:
        before = slice(past, past + sequence["past"])
        for last in range(row, row + sequence["rows"]):
            keys = by_head(np.concatenate([tensors[f"{node['name']}.past_keys"][before], k[row : last + 1]]))
            values = by_head(
                np.concatenate([tensors[f"{node['name']}.past_values"][before], v[row : last + 1]])
            )
            shares = np.exp(
                np.einsum("hd,thd->ht", q[last].reshape(sizes["heads"], -1), keys) * sizes["scale"]
            )
            results.append(np.einsum("ht,thd->hd", shares / shares.sum(1, keepdims=True), values).ravel())
        row, past = row + sequence["rows"], before.stop
    return np.array(results)


def silu(x):
    return x / (1 + np.exp(-x))


def mix_experts(node, tensors, batch, x, scores):
    def product(expert, part, row):
        return tensors[f"{node['name']}.{expert}.{part}.weight"] @ row

    def mix(row, shares):
        chosen = np.argsort(-shares)[: node["parameters"]["chosen"]]
        results = [product(e, "down", silu(product(e, "gate", row)) * product(e, "up", row)) for e in chosen]
        return (
            shares[chosen] @ results / (shares[chosen] if node["parameters"]["renormalise"] else shares).sum()
        )

    return np.array([mix(row, shares) for row, shares in zip(x, np.exp(scores), strict=True)])


def delta_rule(node, tensors, batch, qkv, a, b):
    """For one sequence. It adds the state that it leaves to `tensors`."""
    name, sizes = node["name"], node["parameters"]
    heads, size = sizes["value_heads"], sizes["key_dim"]
    assert not sizes["heads_take_turns"]
    state = tensors[f"{name}.past_state"].reshape(heads, size, -1)
    decays = np.exp(tensors[f"{name}.decay_rate"] * np.logaddexp(0, a + tensors[f"{name}.decay_bias"]))
    results = []
    for row, decay, beta in zip(qkv, decays, 1 / (1 + np.exp(-b)), strict=True):
        both, v = np.split(row, [2 * sizes["key_heads"] * size])
        both = both.reshape(2, -1, size).repeat(heads // sizes["key_heads"], axis=1)
        q, k = both / np.sqrt((both**2).sum(2, keepdims=True) + 1e-6)
        state = state * decay[:, None, None]
        delta = (v.reshape(heads, -1) - np.einsum("hk,hkv->hv", k, state)) * beta[:, None]
        state = state + np.einsum("hk,hv->hkv", k, delta)
        results.append(np.einsum("hk,hkv->hv", q, state).ravel() / np.sqrt(size))
    tensors[f"{name}.state"] = state.reshape(1, -1)
    return np.array(results)


def layer_norm(node, tensors, batch, x):
    centred = (x - x.mean(1, keepdims=True)) / np.sqrt(
        x.var(1, keepdims=True) + node["parameters"]["epsilon"]
    )
    return centred * tensors[f"{node['name']}.scale"] + tensors[f"{node['name']}.bias"]


def dense_attention(node, tensors, batch, q, k, v):
    sizes = node["parameters"]
    q, k, v = (rows.reshape(len(rows), sizes["heads"], -1) for rows in (q, k, v))
    shares = np.exp(np.einsum("qhd,khd->hqk", q, k) * sizes["scale"])
    return np.einsum("hqk,khd->qhd", shares / shares.sum(2, keepdims=True), v).reshape(len(q), -1)


OPS = {
    "layer_norm": layer_norm,
    "dense_attention": dense_attention,
    "gelu": lambda node, tensors, batch, x: x * (1 + np.vectorize(math.erf)(x / np.sqrt(2))) / 2,
    "mix_experts": mix_experts,
    "linear": linear,
    "rms_norm": rms_norm,
    "rope": rope,
    "paged_attention": paged_attention,
    "add": lambda node, tensors, batch, a, b: a + b,
    "swiglu": lambda node, tensors, batch, gate, up: silu(gate) * up,
}


def open_case(model, folder, *args, **settings):
    fault = the_fault(
        verify(model, "-d", "npu", "--short", "--case-dir", folder, *args, env=board(**settings))
    )
    path = Path(fault["case_file"])
    assert path.parent == folder
    case = json.loads(path.read_text())
    assert (case["op"], case["kind"]) == (fault["op"], fault["kind"])
    assert fault["detail"].startswith(case["detail"])
    return case, load_file(folder / case["tensors"])


def recomputed(case, tensors):
    values = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}
    for node in case["nodes"]:
        inputs = (values[name] for name in node["inputs"])
        values[node["name"]] = OPS[node["op"]](node, values, case["batch"], *inputs)
    return values[case["nodes"][-1]["name"]]


@pytest.mark.parametrize(
    ("fault", "rows"),
    [
        ("activation", 1),
        ("broadcast_add", 2),
        ("fused_norm_mul", 1),
        ("fused_matmul_add", 1),
        ("rope_geometry", 1),
        ("attention_geometry", 2),
        ("batched_matmul", 2),
    ],
)
def test_numpy_gets_the_expected_values_and_the_device_did_not(
    fault, rows, small_model, biased_model, tmp_path
):
    model = biased_model if fault == "broadcast_add" else small_model
    case, tensors = open_case(model, tmp_path, fault=fault, driver="7.3")
    last = case["nodes"][-1]["name"]
    expected, actual, deviation = (tensors[f"{last}.{part}"] for part in ("expected", "actual", "deviation"))
    np.testing.assert_allclose(recomputed(case, tensors), expected, rtol=1e-5, atol=1e-6)
    assert np.max(np.abs(actual - expected) / deviation) > 4
    assert len(expected) == rows
    assert case["device"] == "HTP0"
    assert "7.3" in case["description"] + case["driver"]
    assert case["library"]


def test_a_case_of_experts_has_their_weights(model_of, tmp_path):
    case, tensors = open_case(model_of("qwen3_moe"), tmp_path, fault="far_experts")
    (node,) = case["nodes"]
    assert len(node["parameters"]["experts"]) == 8
    np.testing.assert_allclose(
        recomputed(case, tensors), tensors[f"{node['name']}.expected"], rtol=1e-4, atol=1e-6
    )


def test_a_case_with_state_has_it_before_and_after(model_of, tmp_path):
    case, tensors = open_case(model_of("qwen3_5_text"), tmp_path, fault="stale_state")
    (node,) = case["nodes"]
    name = node["name"]
    result = delta_rule(node, tensors, case["batch"], *(tensors[each] for each in node["inputs"]))
    np.testing.assert_allclose(result, tensors[f"{name}.expected"], rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(
        tensors[f"{name}.state"], tensors[f"{name}.state.expected"], rtol=1e-4, atol=1e-6
    )
    assert np.array_equal(tensors[f"{name}.state.actual"], tensors[f"{name}.past_state"])


def test_a_quantised_matrix_shrinks_and_keeps_its_blocks(small_model, tmp_path):
    case, tensors = open_case(small_model, tmp_path, "--weight-dtype", "q4_0", fault="batched_matmul")
    (node,) = case["nodes"]
    weight = tensors[f"{node['name']}.weight"]
    assert node["parameters"]["format"] == "q4_0"
    assert len(weight) <= 32
    assert np.array_equal(
        gguf.dequantize(tensors[f"{node['name']}.stored"], gguf.GGMLQuantizationType.Q4_0), weight
    )


def test_a_grouped_matrix_keeps_its_codes_scales_and_zeros(small_model, tmp_path):
    model = shutil.copytree(small_model, tmp_path / "model")
    quantise_folder(model, "gptq", group=64, symmetric=False, modules=("_proj", "lm_head"))
    case, tensors = open_case(model, tmp_path, fault="batched_matmul")
    (node,) = case["nodes"]
    assert (node["parameters"]["format"], node["parameters"]["group_size"]) == ("int4", 64)
    weight, codes, scales, zeros, order = (
        tensors[f"{node['name']}.{part}"] for part in ("weight", "codes", "scales", "zeros", "order")
    )
    group = np.arange(len(order)) // 64
    assert np.array_equal(weight[:, order], scales[:, group] * (codes.astype(np.float32) - zeros[:, group]))
    np.testing.assert_allclose(
        recomputed(case, tensors), tensors[f"{node['name']}.expected"], rtol=1e-5, atol=1e-6
    )


def test_a_crash_has_a_case_with_no_actual_values(small_model, tmp_path):
    case, tensors = open_case(small_model, tmp_path, fault="crash", fault_op="GLU")
    assert case["kind"] == "crash"
    assert "layers.0.mlp.act.actual" not in tensors
    np.testing.assert_allclose(
        recomputed(case, tensors), tensors["layers.0.mlp.act.expected"], rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize(
    ("fault", "op"),
    [("activation", "gelu"), ("broadcast_mul", "layer_norm"), ("long_attention", "dense_attention")],
)
def test_numpy_gets_the_expected_values_of_an_encoders_ops(fault, op, tmp_path):
    model, folder = write_whisper(tmp_path / "model"), tmp_path / "cases"
    case, tensors = open_case(model, folder, "--stage-device", "text=cpu", fault=fault)
    last = case["nodes"][-1]["name"]
    assert (case["op"], last.split(".")[0]) == (op, "audio")
    judged = np.isfinite(tensors[f"{last}.deviation"])
    expected, actual, deviation = (
        tensors[f"{last}.{part}"][judged] for part in ("expected", "actual", "deviation")
    )
    np.testing.assert_allclose(recomputed(case, tensors)[judged], expected, rtol=1e-5, atol=1e-6)
    assert np.max(np.abs(actual - expected) / deviation) > 4
