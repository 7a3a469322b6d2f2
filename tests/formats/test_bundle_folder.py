"""A QAIRT bundle's files, settings, embedding table, encoder and chat prefixes."""

import io

import numpy as np
import pytest
from formats.bundle_files import (
    HIDDEN,
    PATCHES,
    VISION_LAYOUTS,
    VOCABULARY,
    Draft,
    Layout,
    bundle_refusal,
    read_bundle,
    tensor,
)
from text.chat.probe import chat_probe

ENCODER = "graphs vision_encoder.bin"
IMAGE = "genie vision_preprocessing"
SCALING = "model positional-encoding rope-scaling"
TABLE = "embedding_weights.raw"
LLAMA3 = {
    "rope-type": "llama3",
    "factor": 32,
    "low-freq-factor": 1,
    "high-freq-factor": 4,
    "original-max-position-embeddings": 8192,
}
LONG_ROPE = {"rope-type": "longrope", "long-factor": [2] * 8, "original-max-position-embeddings": 4096}


def vision_draft(family="qwen2vl"):
    return Draft(VISION_LAYOUTS[family])


def table_of(dtype, rows=VOCABULARY):
    return np.ones((rows, HIDDEN), dtype)


def as_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_settings(tmp_path):
    got = read_bundle(Draft().write(tmp_path))
    assert (got["architecture"], got["precision"], got["eos"], got["pad"]) == ("qwen3_4b", "w4a16", [7], 7)
    assert got["sampling"] == [0.5, 40, 0.75, None]
    assert got["htp"] == [73, 60, "qualcomm-snapdragon-x-elite", 1, "burst", 100]
    assert [got["rope"][key] for key in ("theta", "rotary_dim", "scaling")] == [1e6, 16, "default"]
    assert not got["why_no_vision"]
    assert "table" not in got


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {"dialog context": {"eos-token": [9, 3, 9], "eot-token": 4, "pad-token": -1}},
            {"eos": [9, 3, 4], "pad": 9},
        ),
        ({"dialog context": {"pad-token": 2}}, {"eos": [], "pad": 2}),
        ({"dialog context n-vocab": 45}, {"vocabulary": VOCABULARY}),
        ({"dialog sampler": {"temp": 2, "greedy": True}}, {"sampling": [0, None, None, None]}),
        (
            {"dialog sampler": {"top-p": 7, "token-penalty": {"repetition-penalty": 2}}},
            {"sampling": [None] * 3 + [2]},
        ),
        (
            {"files htp_backend_ext_config.json": None, "metadata chipset_attributes name": ""},
            {"htp": [73, 60, "", 0, "", None]},
        ),
        (
            {
                "metadata chipset_attributes": None,
                "device cores": [{"core_id": 0}, {"perf_profile": "balanced"}],
            },
            {"htp": [73, 60, "", 2, "balanced", None]},
        ),
        ({"genie chat_template": {}}, {"template": None}),
    ],
)
def test_other_settings(tmp_path, changes, expected):
    got = read_bundle(Draft().change(changes).write(tmp_path))
    assert {key: got[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"files genie_config.json": {"text-encoder": {}}}, "has no dialog"),
        ({"dialog type": "ssd-q1"}, 'dialog.type is "ssd-q1"'),
        ({"metadata model_id": "llama_v3_2_3b_instruct_ssd"}, "self-speculative"),
        ({"dialog engine backend type": "QnnGenAiTransformer"}, '"QnnGenAiTransformer"'),
        ({"dialog tokenizer path": "other.json"}, '"other.json"'),
        ({"model binary ctx-bins": []}, "ctx-bins is 0"),
        ({"model binary ctx-bins": ["a.bin", "a.bin"]}, 'lists "a.bin" twice'),
        ({"model binary ctx-bins": ["m_part_2_of_2.bin", "m_part_1_of_2.bin"]}, "as shard 1 of 2"),
        ({"files part2_of_4.bin": b""}, "part2_of_4.bin is empty"),
        ({"files part2_of_4.bin": b"version https://git-lfs.github.com/spec/v1"}, "Git LFS pointer"),
        ({"dialog context n-vocab": 51}, "n-vocab is 51"),
        ({"dialog context eos-token": [1, 50]}, "eos-token has 50"),
        ({"device dsp_arch": "v79"}, "dsp_arch is 79, but the bundle also says that it was built for 73"),
        ({"device dsp_arch": "hexagon"}, "not an architecture"),
        ({"device soc_id": 69}, "soc_id is 69"),
        ({"device cores": [{"rpc_control_latency": -1}]}, "rpc_control_latency is -1"),
        ({"backend rope-theta": None}, "rope-theta is missing"),
        ({"backend pos-id-dim": 5}, "pos-id-dim is 5"),
        ({"model positional-encoding": {"type": "alibi"}}, '"alibi"'),
        ({"files config.json": {"partial_rotary_factor": 0.5}}, "config.json has RoPE turn 8 values"),
    ],
)
def test_refusals(tmp_path, changes, words):
    assert words in bundle_refusal(Draft().change(changes).write(tmp_path))


@pytest.mark.parametrize(
    "name", ["metadata.json", "genie_config.json", "tokenizer.json", "part2_of_2.bin", TABLE]
)
def test_a_missing_file_is_named(tmp_path, name):
    draft = vision_draft().change({f"files {name}": None, "files htp_backend_ext_config.json": None})
    assert f'"{name}" is missing from {tmp_path}' in bundle_refusal(draft.write(tmp_path))


@pytest.mark.parametrize(
    ("names", "is_bundle"),
    [
        ("metadata.json model.bin", True),
        ("config.json model_part_1_of_2.bin", True),
        ("htp_backend_ext_config.json", True),
        ("genie_config.json a.bin vision.safetensors", True),
        ("config.json metadata.json", False),
        ("config.json metadata.json pytorch_model.bin training_args.bin", False),
        ("config.json metadata.json optimizer.bin model.safetensors", False),
        ("config.json genie_config.json metadata.json a.bin model.safetensors", False),
        ("geniex.json model.gguf", False),
    ],
)
def test_what_counts_as_a_bundle(tmp_path, names, is_bundle):
    for name in names.split():
        (tmp_path / name).touch()
    assert ("this is no bundle" not in bundle_refusal(tmp_path)) == is_bundle
    assert "this is no bundle" in bundle_refusal(tmp_path / name)


@pytest.mark.parametrize(
    "key", ["model binary ctx-bins", "dialog embedding lut-path", "dialog engine backend extensions"]
)
@pytest.mark.parametrize("way", ["up", "absolute", "link", "linked_folder"])
def test_a_path_that_leaves_the_bundle(tmp_path, key, way):
    outside = tmp_path / "bundle-2" / "file"
    outside.parent.mkdir()
    outside.write_text("{}")
    name = {"up": "../bundle-2/file", "absolute": str(outside), "link": "link", "linked_folder": "sub/file"}[
        way
    ]
    folder = vision_draft().change({key: [name] if key.endswith("bins") else name}).write(tmp_path / "bundle")
    (folder / "link").symlink_to(outside)
    (folder / "sub").symlink_to(outside.parent)
    assert ("leaves the bundle" if "link" in way else "not a file inside") in bundle_refusal(folder)


def test_links_in_the_hugging_face_cache(tmp_path):
    repository = tmp_path / "hub" / "models--qualcomm--tiny"
    snapshot = repository / "snapshots" / "0123"
    snapshot.mkdir(parents=True)
    for blob in vision_draft().write(repository / "blobs").iterdir():
        (snapshot / blob.name).symlink_to(f"../../blobs/{blob.name}")
    (tmp_path / "shortcut").symlink_to(snapshot)
    assert "vision" in read_bundle(tmp_path / "shortcut")
    (repository / "blobs" / "part1_of_2.bin").unlink()
    assert "part1_of_2.bin is a broken link" in bundle_refusal(snapshot)


@pytest.mark.parametrize(
    ("scaling", "pairs", "expected"),
    [
        (LLAMA3, 8, {"scaling": "llama3", "factor": 32, "high_freq_factor": 4, "original_context": 8192}),
        (LONG_ROPE, 8, {"frequency_divisors": [2] * 8, "attention_factor": pytest.approx((17 / 12) ** 0.5)}),
        (
            LONG_ROPE | {"short-factor": [1] * 8, "factor": 1},
            8,
            {"frequency_divisors": [1] * 8, "attention_factor": 1},
        ),
        (
            {"rope-type": "partial", "rope-fraction": 0.75, "scale": 2},
            6,
            {"rotary_dim": 12, "attention_factor": 2},
        ),
    ],
)
def test_rope_scalings(tmp_path, scaling, pairs, expected):
    draft = Draft(Layout(pairs=pairs))
    draft.scale_rope(scaling)
    rope = read_bundle(draft.write(tmp_path))["rope"]
    assert {key: rope[key] for key in ["theta", *expected]} == {"theta": 500000} | expected


@pytest.mark.parametrize(
    ("scaling", "pairs", "words"),
    [
        ({"rope-type": "dynamic"}, 8, 'the RoPE type "dynamic"'),
        ({"rope-type": "llama3"}, 8, "factor is missing"),
        (LLAMA3 | {"high-freq-factor": 1}, 8, "high-freq-factor is 1"),
        (LONG_ROPE, 6, "long-factor has 8 values"),
        ({"rope-type": "partial", "rope-fraction": 0.5}, 8, "turn 8 values of a head"),
        ({"rope-type": "default"}, 16, "more than half of a head"),
    ],
)
def test_refusals_of_rope(tmp_path, scaling, pairs, words):
    draft = Draft(Layout(pairs=pairs))
    draft.scale_rope(scaling)
    assert words in bundle_refusal(draft.write(tmp_path))


@pytest.mark.parametrize(
    ("embedding", "name", "content", "expected"),
    [
        ({}, TABLE, table_of("<f4").tobytes(), {"dtype": "float32", "offset": 0}),
        ({}, "embed_tokens.npy", as_npy(table_of("<f2")), {"dtype": "float16", "offset": 128}),
        (
            {"lut-path": "lut.bin", "datatype": "ufixed16", "quant-param": {"scale": 0.5, "offset": -300}},
            "lut.bin",
            table_of("<u2").tobytes(),
            {"dtype": "uint16", "offset": 0, "quantization_parameters": {"scale": 0.5, "zero_point": 300}},
        ),
        (
            {"datatype": "sfixed8", "quant-param": {"scale": 0.5, "offset": 3}},
            TABLE,
            table_of("i1").tobytes(),
            {"dtype": "int8", "offset": 0, "quantization_parameters": {"scale": 0.5, "zero_point": -3}},
        ),
    ],
    ids=["raw", "npy", "unsigned", "signed"],
)
def test_embedding_tables(tmp_path, embedding, name, content, expected):
    draft = vision_draft().change({"dialog embedding": embedding, f"files {TABLE}": None})
    draft.files[name] = content
    assert read_bundle(draft.write(tmp_path))["table"] == expected | {"file": name}


@pytest.mark.parametrize(
    ("embedding", "name", "content", "words"),
    [
        ({}, TABLE, table_of("<f4").tobytes()[:-1], f"{TABLE} is cut off"),
        ({"datatype": "float16"}, TABLE, table_of("<f4").tobytes(), "is too long"),
        ({"datatype": "ufixed8"}, TABLE, table_of("u1").tobytes(), "quant-param.scale is missing"),
        ({"datatype": "ufixed4"}, TABLE, b"table", '"ufixed4"'),
        ({"size": 32}, TABLE, b"table", "size is 32"),
        ({}, "t.npy", as_npy(table_of("<f4"))[:-4], "t.npy is cut off"),
        ({}, "t.npy", as_npy(table_of("<f4"))[:40], "ends within its header"),
        ({}, "t.npy", as_npy(table_of("<f4", rows=49)), "has the shape [49, 24]"),
        ({}, "t.npy", as_npy(table_of(">f4")), '">f4"'),
        ({}, "t.npy", as_npy(np.asfortranarray(table_of("<f4"))), "Fortran"),
        ({"datatype": "float32"}, "t.npy", as_npy(table_of("<f2")), "holds float16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_of_embedding_tables(tmp_path, embedding, name, content, words):
    changes = {"dialog embedding": embedding | {"lut-path": name}, f"files {name}": content}
    assert words in bundle_refusal(vision_draft().change(changes).write(tmp_path))


def roles(tensors):
    return [each["role"] for each in tensors.values()]


@pytest.mark.parametrize(
    ("family", "window", "masks", "deep", "axes"),
    [
        ("qwen2vl", 112, ["window", "mask"], 0, [0, 0, 0, 0, 1, 1, 2, 2]),
        ("qwen3vl", 0, ["mask", "mask"], 2, [0, 1, 2, 0, 1, 2, 0, 0]),
    ],
)
def test_encoders(tmp_path, family, window, masks, deep, axes):
    got = read_bundle(vision_draft(family).write(tmp_path))
    vision = got["vision"]
    assert (vision["sizes"], vision["window"], vision["resample"]) == ([84, 56, 14, 2, 2], window, 3)
    assert (vision["mean"], vision["deviation"]) == ([0.25, 0.5, 0.75], [1, 2, 4])
    assert (got["deep_layers"], got["axes"]) == (deep, axes)
    [graph] = vision["binary"]["graphs"]
    assert roles(graph["inputs"]) == ["pixels", "cos", "sin", *masks]
    assert roles(graph["outputs"]) == ["features"] + ["deep"] * deep

    text = read_bundle(tmp_path, "text")
    assert "vision" not in text
    assert "was not loaded" in text["why_no_vision"]


def test_config_json_fills_in_for_an_encoder(tmp_path):
    text = {"rope_theta": 5000, "rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}}
    draft = vision_draft().change({"model positional-encoding": None})
    draft.files["config.json"] = {"text_config": text, "vision_config": {"window_size": 56}}
    draft.metadata["vision_preprocessing"] = draft.genie.pop("vision_preprocessing")
    got = read_bundle(draft.write(tmp_path))
    assert (got["rope"]["theta"], got["axes"], got["vision"]["window"]) == (
        5000,
        [0, 0, 1, 1, 1, 2, 2, 2],
        56,
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"files vision_encoder.bin": None}, '"vision_encoder.bin" is missing'),
        ({ENCODER: None, "genie supports_vision": True}, "model_files has none"),
        ({ENCODER: 3}, "not an object"),
        ({IMAGE: None}, "image_width is missing"),
        ({f"{IMAGE} image_width": 70}, "do not fill"),
        ({f"{IMAGE} image_width": 112}, "calls for [32, 32]"),
        ({f"{IMAGE} temporal_patch_size": 1}, "calls for [24, 588]"),
        ({f"{IMAGE} normalize_std": [1, 0, 1]}, "normalize_std is 0"),
        ({f"{SCALING} rope-type": "default"}, "Qwen2.5-VL and Qwen3-VL alone"),
        ({f"{SCALING} mrope-section": [4, 4, 4]}, "share out 8 frequencies"),
        ({f"{ENCODER} inputs grid": tensor(3)}, 'the input "grid"'),
        ({f"{ENCODER} inputs position_ids_sin": None}, "does not take position_ids_sin"),
        ({f"{ENCODER} inputs position_ids_cos": tensor(PATCHES, 3)}, "two axes must share it"),
        ({f"{ENCODER} outputs image_features": None}, "does not give image_features"),
        ({f"{ENCODER} outputs image_features shape": [6, 32]}, "calls for [6, 24]"),
        ({f"{ENCODER} outputs image_features quantization_parameters": None}, "no quantization_parameters"),
        ({f"{ENCODER} outputs deepstack_visual_embeds_1": None}, "gives 1 deepstack_visual_embeds"),
    ],
)
def test_a_broken_encoder_leaves_the_text_model(tmp_path, changes, words):
    got = read_bundle(vision_draft("qwen3vl").change(changes).write(tmp_path))
    assert words in got["why_no_vision"]
    assert not got.keys() & {"vision", "deep_layers"}
    assert got["axes"] == []


def test_the_template_made_of_prefixes(tmp_path):
    draft = vision_draft()
    draft.genie["chat_template"] |= {
        "global_prefix": '{{ "é\\n" %}\t',
        "default_system_prompt": "Help.",
        "vision_start": "<v>",
        "vision_end": "</v>",
        "think_start": "<think>\n",
        "think_end": "\n</think>",
    }
    source = read_bundle(draft.write(tmp_path))["template"]
    with chat_probe(tmp_path) as render:

        def prompt(*turns, **variables):
            messages = [{"role": role, "content": content} for role, content in turns]
            got = render({"messages": messages, "chat_template_kwargs": variables}, template=source)
            return got.get("text", got.get("error"))

        start = '{{ "é\\n" %}\t'
        turns = ("system", "S"), ("user", "U"), ("assistant", "A"), ("user", "V")
        assert prompt(*turns) == f"{start}<s>S</s>\n<u>U</u>\n<a>A</a>\n<u>V</u>\n<a>"
        assert prompt(("user", "U")) == f"{start}<s>Help.</s>\n<u>U</u>\n<a>"
        assert prompt(("user", "U"), enable_thinking=False).endswith("<a><think>\n\n</think>\n\n")
        parts = [{"type": "image"}, {"type": "text", "text": "U"}]
        assert "<u><v><|image_pad|></v>U</u>" in prompt(("user", parts))
        assert "no prefix for the role tool" in prompt(("user", "U"), ("tool", "T"))
