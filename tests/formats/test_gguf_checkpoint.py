"""GGUF models as the gguf package writes them."""

import math

import gguf
import numpy as np
import pytest
from formats.model_files import EMBEDDING, HEAD, checkpoint, random_tensors, refusal, values, write_gguf
from gguf import GGMLQuantizationType as Type

RUNNABLE = [Type.F32, Type.F16, Type.BF16, Type.Q8_0, Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1]
RUNNABLE += [Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.IQ4_NL, Type.IQ4_XS]
YARN = {"rope.scaling.type": "yarn", "rope.scaling.factor": 4.0, "rope.scaling.original_context_length": 256}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.gguf"


def random_rows(kind):
    """Two rows of 256 values. No byte has its upper bits set, so that every scale is finite."""
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    return np.random.default_rng(0).integers(0, 64, (2, 256 // block_values * block_bytes), np.uint8)


@pytest.mark.parametrize("alignment", [None, 8, 4096])
def test_tensors_of_every_dtype(path, alignment):
    stored = {kind.name: (random_rows(kind), kind) for kind in RUNNABLE}
    got = checkpoint(write_gguf(path, random_tensors("token_embd.weight") | stored, alignment=alignment))
    for name, (data, kind) in stored.items():
        assert got["tensors"][name]["dtype"] == name.lower()
        assert np.array_equal(values(got["tensors"][name]), gguf.dequantize(data, kind))


@pytest.mark.parametrize("kind", [kind for kind in Type if kind not in RUNNABLE], ids=lambda kind: kind.name)
def test_any_other_type_is_refused_by_name(path, kind):
    write_gguf(path, {"token_embd.weight": (random_rows(kind), kind)})
    assert f'"token_embd.weight" is stored as {kind.name},' in refusal(path)


def test_names_are_those_that_the_converter_started_from(path):
    modules = ["input_layernorm", "post_attention_layernorm", "self_attn.q_norm", "self_attn.k_norm"]
    modules += [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    keys = [f"model.layers.11.{module}.{kind}" for module in modules for kind in ("weight", "bias")]
    converter = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, 12)
    names = {
        key: converter.get_name(key, try_suffixes=(".weight", ".bias"))
        for key in [EMBEDDING, HEAD, "model.norm.weight", *keys]
    }
    names["blk.0.ffn_gate_inp.weight"] = "blk.0.ffn_gate_inp.weight"
    got = checkpoint(write_gguf(path, random_tensors(*names.values()), "qwen3"))["tensors"]
    assert {key: tensor["name"] for key, tensor in got.items()} == names


def test_a_missing_head_is_tied(path):
    got = checkpoint(write_gguf(path))["tensors"]
    assert got[HEAD] == got[EMBEDDING]


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3"])
def test_config(path, family):
    keys = {"attention.key_length": 16, "attention.value_length": 16, "rope.freq_base": 1e6}
    keys |= {
        "general.sampling.temp": 0.5,
        "general.sampling.top_k": 20,
        "general.sampling.penalty_repeat": 1.25,
    }
    keys |= {"expert_count": 0, "use_parallel_residual": True, "attention.causal": True}
    got = checkpoint(write_gguf(path, architecture=family, keys=keys))
    assert (got["architecture"], got["vocab_size"], got["hidden_size"]) == (family, 8, 32)
    assert (got["context_length"], got["norm_epsilon"], got["activation"]) == (512, np.float32(1e-5), "silu")
    assert got["sampling"] == {"temperature": 0.5, "top_k": 20, "repetition_penalty": 1.25}
    first, second = got["layers"]
    assert first == second
    rope = first.pop("rope")
    assert first == {"heads": 4, "kv_heads": 2, "head_dim": 16, "intermediate_size": 48, "window": 0}
    assert (rope["theta"], rope["rotary_dim"], rope["interleaved"]) == (1e6, 16, family == "llama")


def test_sizes_for_each_layer(path):
    keys = {"attention.head_count": [4, 2], "attention.head_count_kv": None, "feed_forward_length": [48, 16]}
    layers = checkpoint(write_gguf(path, keys=keys))["layers"]
    got = [
        (layer["heads"], layer["kv_heads"], layer["head_dim"], layer["intermediate_size"]) for layer in layers
    ]
    assert got == [(4, 4, 8, 48), (2, 2, 8, 16)]


@pytest.mark.parametrize(
    ("keys", "expected", "context"),
    [
        ({}, {"scaling": "default", "theta": 1e4, "factor": 1, "attention_factor": 1}, 512),
        ({"rope.scaling.type": "none", "rope.scaling.factor": 2.0}, {"scaling": "default", "factor": 1}, 512),
        ({"rope.scaling.type": "linear", "rope.scaling.factor": 0.0}, {"scaling": "default"}, 512),
        ({"rope.scaling.factor": 2.0}, {"scaling": "linear", "factor": 2}, 1024),
        ({"rope.scale_linear": 2.0}, {"scaling": "linear", "factor": 2}, 1024),
        (YARN, {"scaling": "yarn", "original_context": 256, "attention_factor": 1 + math.log(4) / 10}, 1024),
        (YARN | {"rope.scaling.attn_factor": 2.0}, {"attention_factor": 2 + math.log(4) / 5}, 1024),
        (YARN | {"rope.scaling.yarn_attn_factor": 1.5}, {"attention_factor": 1.5}, 1024),
        (YARN | {"rope.scaling.yarn_attn_factor": 0.88}, {"attention_factor": 1 + math.log(4) / 10}, 1024),
        (YARN | {"rope.scaling.yarn_beta_fast": 8.0}, {"beta_fast": 8, "beta_slow": 1}, 1024),
        (YARN | {"rope.scaling.yarn_truncate": False}, {"truncate": False}, 1024),
    ],
)
def test_rope_scaling(path, keys, expected, context):
    got = checkpoint(write_gguf(path, keys=keys))
    assert {key: got["layers"][0]["rope"][key] for key in expected} == pytest.approx(expected)
    assert got["context_length"] == context


def with_divisors(*divisors):
    return random_tensors("token_embd.weight") | {"rope_freqs.weight": np.array(divisors, np.float32)}


def test_rope_freqs_become_config(path):
    got = checkpoint(write_gguf(path, with_divisors(1, 1, 2.5, 8)))
    assert [layer["rope"]["frequency_divisors"] for layer in got["layers"]] == [[1, 1, 2.5, 8]] * 2
    assert got["tensors"].keys() == {EMBEDDING, HEAD}


REFUSALS = [
    ({"architecture": "marmot"}, 'architecture "marmot" is not one'),
    ({"endianess": gguf.GGUFEndian.BIG}, "big-endian"),
    ({"tensors": {}}, "holds no weights"),
    ({"tensors": random_tensors("output_norm.weight")}, "no token embedding"),
    ({"tensors": random_tensors("token_embd.weight", shape=8)}, "must be a matrix"),
    ({"tensors": with_divisors(1, 1, 1)}, "shape [3], not [4]"),
    ({"tensors": with_divisors(1, 1, 1, math.nan)}, "rope_freqs.weight is nan"),
    ({"keys": {"general.type": "adapter"}}, 'general.type is "adapter"'),
    ({"keys": {"block_count": None}}, "llama.block_count is missing"),
    ({"keys": {"block_count": 2**31 - 1}}, "more than the limit of 1024"),
    ({"keys": {"block_count": "2"}}, "has the type string, not integer"),
    ({"keys": {"attention.head_count": 0}}, "llama.attention.head_count is 0"),
    ({"keys": {"attention.head_count": [4, 4, 4]}}, "3 values for 2 layers"),
    ({"keys": {"attention.head_count_kv": 3}}, "among 3 key-value heads"),
    ({"keys": {"attention.value_length": 4}}, "value_length is 4"),
    ({"keys": {"attention.causal": False}}, "attention.causal is false"),
    ({"keys": {"attention.sliding_window": 16}}, "sliding_window is 16"),
    ({"keys": {"attention.scale": 0.5}}, '"llama.attention.scale"'),
    ({"keys": {"prism.hadamard.version": 1}}, "prism.hadamard.version"),
    ({"keys": {"expert_count": 8}}, "expert_count is 8"),
    ({"keys": {"rope.dimension_count": 4}}, "dimension_count is 4"),
    ({"keys": {"rope.freq_base": math.inf}}, "freq_base is inf"),
    ({"keys": {"rope.scaling.type": "longrope"}}, 'RoPE type "longrope"'),
]


@pytest.mark.parametrize(("options", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_refusal(path, options, cause):
    message = refusal(write_gguf(path, **options))
    assert message.startswith(str(path))
    assert cause in message


def test_a_weight_file_is_for_folders(path):
    assert "is not a folder" in refusal(write_gguf(path), "other.safetensors")


TENSORS = random_tensors("token_embd.weight", "output.weight", "output_norm.weight")


def write_parts(folder, tensors=TENSORS, **options):
    folder.mkdir()
    write_gguf(folder / "m.gguf", tensors, **{"split_max_tensors": 1} | options)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_any_part_opens_the_whole(path, tmp_path, small_first_shard):
    whole = checkpoint(write_gguf(path, TENSORS))
    parts = write_parts(tmp_path / "split", small_first_shard=small_first_shard)
    assert len(parts) == 3 + small_first_shard
    assert all(checkpoint(part) == whole for part in parts)


@pytest.mark.parametrize("missing", [0, 2])
def test_a_missing_part_is_named(tmp_path, missing):
    parts = write_parts(tmp_path / "split")
    parts[missing].unlink()
    assert f"{parts[missing]} is missing" in refusal(parts[1])


def test_a_part_in_the_wrong_place_is_named(tmp_path):
    parts = write_parts(tmp_path / "split")
    parts[2].write_bytes(parts[1].read_bytes())
    assert f"{parts[2]} does not belong with {parts[0]}: it is part 2 of 3" in refusal(parts[0])


def test_a_part_of_another_model_is_named(tmp_path):
    parts = write_parts(tmp_path / "split")
    write_parts(tmp_path / "other", random_tensors(*"abcdef"), split_max_tensors=2)[1].replace(parts[1])
    assert f"{parts[1]} does not belong" in refusal(parts[0])


def test_a_renamed_part(path, tmp_path):
    write_parts(tmp_path / "split")[0].rename(path)
    assert "does not end in -00001-of-00003.gguf" in refusal(path)
