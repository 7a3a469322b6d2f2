"""What the host gives a QAIRT bundle's encoder and takes from it, against transformers. No binary runs."""

import json
import subprocess

import numpy as np
import pytest
from models.vision_models import HIDDEN, PIXELS, write_picture, write_vision_model
from models.vision_oracle import chat, compiled_tower_inputs, expected_inputs, oracle
from support.programs import helper

ROPE_TYPES = {"qwen2_5_vl": "qwen2vl-mrope", "qwen3_vl": "qwen3vl-mrope"}
DEEP_LAYERS = {"qwen2_5_vl": 0, "qwen3_vl": 3}
RANGES = {"pixel_values": (-4, 4), "position_ids_cos": (-1, 1), "position_ids_sin": (-1, 1)}
MASK_RANGE = (-100, 0)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: write_vision_model(tmp_path_factory.mktemp(family), family) for family in ROPE_TYPES}


def port(shape, dtype="float32", span=(-4, 4)):
    entry = {"shape": list(shape), "dtype": dtype}
    if dtype.startswith("uint"):
        scale = (span[1] - span[0]) / np.iinfo(dtype).max
        entry["quantization_parameters"] = {"scale": scale, "zero_point": round(-span[0] / scale)}
    return entry


def real_values(file, entry):
    stored = np.fromfile(file, entry["dtype"]).reshape(entry["shape"]).astype(np.float32)
    by = entry.get("quantization_parameters", {"scale": 1, "zero_point": 0})
    return (stored - by["zero_point"]) * np.float32(by["scale"])


def write_metadata(folder, family, size, patch, encoder):
    """A bundle whose binaries hold nothing, with a text model of one layer."""
    deep = {name: port((4, HIDDEN)) for name in encoder["outputs"] if name != "image_features"}
    inputs = {"inputs_embeds": port((1, 1, HIDDEN)), "attention_mask": port((1, 1, 1, 16))}
    inputs |= {f"position_ids_{name}": port((1, 1, 1, 4)) for name in ("cos", "sin")}
    inputs |= {"past_key_0_in": port((1, 1, 8, 15)), "past_value_0_in": port((1, 1, 15, 8))}
    inputs |= deep | ({"visual_pos_masks": port((1, 1), "bool")} if deep else {})
    outputs = {"past_key_0_out": port((1, 1, 8, 1)), "past_value_0_out": port((1, 1, 1, 8))}
    text = {"inputs": inputs, "outputs": outputs | {"logits": port((1, 1, 4))}}
    preprocessing = {"image_width": size[0], "image_height": size[1], "patch_size": patch}
    preprocessing |= {"temporal_patch_size": 2, "spatial_merge_size": 2}
    preprocessing |= {"normalize_mean": PIXELS["image_mean"], "normalize_std": PIXELS["image_std"]}
    metadata = {
        "model_files": {"token_ar1_cl16_1_of_1": text, "vision_encoder.bin": encoder},
        "genie": {"vision_preprocessing": preprocessing},
    }
    scaling = {"rope-type": ROPE_TYPES[family], "mrope-section": [2, 1, 1]}
    model = {
        "binary": {"ctx-bins": ["part1_of_1.bin"]},
        "positional-encoding": {"type": "rope", "rope-dim": 4, "rope-theta": 100, "rope-scaling": scaling},
    }
    dialog = {"engine": {"model": model}, "embedding": {"lut-path": "table.raw", "datatype": "float32"}}
    folder.mkdir()
    for name, content in {"metadata": metadata, "genie_config": {"dialog": dialog}, "tokenizer": {}}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    for name in ("part1_of_1.bin", "vision_encoder.bin", "table.raw"):
        np.zeros((4, HIDDEN), np.float32).tofile(folder / name)
    return folder


def probe(*args):
    return subprocess.run([helper("bundle_vision_probe"), *args], capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("family", "columns", "rows", "dtype"),
    [
        ("qwen2_5_vl", 10, 5, "float32"),  # windows of 4 x 4 tokens, cut off at two edges
        ("qwen2_5_vl", 5, 7, "uint16"),
        ("qwen2_5_vl", 8, 4, "float16"),  # whole ones
        ("qwen2_5_vl", 2, 3, "float32"),  # less than one
        ("qwen2_5_vl", 18, 12, "uint16"),  # Qualcomm's size
        ("qwen3_vl", 9, 5, "float32"),
        ("qwen3_vl", 5, 6, "uint16"),
    ],
)
def test_tensors(folders, family, columns, rows, dtype, tmp_path):
    tower = oracle(folders[family]).model.visual
    size = (2 * tower.patch_size * columns, 2 * tower.patch_size * rows)
    shapes = [size, (333, 91), (20, 47)]
    pictures = [write_picture(tmp_path / f"{i}.png", *shape, seed=i) for i, shape in enumerate(shapes)]
    expected = [
        compiled_tower_inputs(tower, expected_inputs(folders[family], chat([picture]), stretched_to=size))
        for picture in pictures
    ]
    spans = {name: RANGES.get(name, MASK_RANGE) for name in expected[0]}
    inputs = {name: port(values.shape, dtype, spans[name]) for name, values in expected[0].items()}
    # Each has its own scale, and the metadata lists them backwards.
    results = ["image_features", *(f"deepstack_visual_embeds_{i}" for i in range(DEEP_LAYERS[family]))]
    outputs = {name: port((rows * columns, HIDDEN), dtype, (-1, i)) for i, name in enumerate(results[::-1])}
    for i, name in enumerate(results):
        np.random.default_rng(i).integers(0, 60000, outputs[name]["shape"]).astype(dtype).tofile(
            tmp_path / name
        )
    encoder = {"inputs": inputs, "outputs": outputs}
    bundle = write_metadata(tmp_path / "bundle", family, size, tower.patch_size, encoder)

    done = probe(bundle, tmp_path, *pictures)
    assert done.returncode == 0, done.stderr
    told = {"text": "<|image_pad|>" * rows * columns, "grid_width": columns, "ran_on": {"recorder": 1}}
    assert json.loads(done.stdout) == [told] * len(pictures)

    for i, tensors in enumerate(expected):
        for name, values in tensors.items():
            low, high = spans[name]
            step = {"float32": 2e-6, "float16": 2e-3, "uint16": (high - low) / 65535}[dtype]
            ours = real_values(tmp_path / f"{i}.{name}", inputs[name])
            error = abs(ours - (values.clip(low, high) if dtype == "uint16" else values))
            if name == "pixel_values" and shapes[i] != size:
                # Triga resizes as torchvision does, which rounds a few pixels otherwise than Pillow.
                assert (error > step).mean() < 0.01
                step += 2 / 255 / min(PIXELS["image_std"])
            assert error.max() <= step, (i, name)
        parts = [real_values(tmp_path / name, outputs[name]) for name in results]
        ours = np.fromfile(tmp_path / f"{i}.rows", np.float32).reshape(rows * columns, -1)
        np.testing.assert_allclose(ours, np.concatenate(parts, axis=1), rtol=1e-6)


def test_bad_images_and_results(tmp_path):
    inputs = {"pixel_values": port((4, 3 * 2 * 14 * 14))}
    inputs |= {f"position_ids_{name}": port((4, 8)) for name in ("cos", "sin")}
    encoder = {"inputs": inputs, "outputs": {"image_features": port((1, HIDDEN), "float16")}}
    bundle = write_metadata(tmp_path / "bundle", "qwen2_5_vl", (28, 28), 14, encoder)
    np.array([0] * (HIDDEN - 1) + [np.inf], np.float16).tofile(tmp_path / "image_features")
    picture = write_picture(tmp_path / "thin.png", 1, 900)
    assert "result is not finite" in probe(bundle, tmp_path, picture).stderr

    picture.write_bytes(picture.read_bytes()[:100])
    assert "thin.png" in probe(bundle, tmp_path, picture).stderr
