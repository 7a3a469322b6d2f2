"""Vision models from folders, against transformers' own processors and models."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from models.random_models import F32_ERROR, worst_error
from models.vision_models import FAMILIES, PIXELS, TILE, write_picture, write_vision_model
from models.vision_oracle import chat, expected_inputs, expected_logits, oracle, our_ids, our_logits, request
from PIL import Image, ImageDraw
from safetensors.numpy import load_file, save_file
from support.programs import refusal, run, triga
from transformers import AutoProcessor

ONE_OF_EACH = ["idefics3", "gemma3", "qwen3_vl"]
PAN_AND_SCAN = {"do_pan_and_scan": True, "pan_and_scan_min_crop_size": 20, "pan_and_scan_max_num_crops": 3}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: write_vision_model(tmp_path_factory.mktemp(family), family) for family in FAMILIES}


def pictures(folder, sizes):
    return [write_picture(folder / f"{i}.png", *size, seed=i) for i, size in enumerate(sizes)]


def edit(path, changes):
    """A key may be a path, such as "vision_config/depth"."""
    content = json.loads(path.read_text())
    for key, value in changes.items():
        *outer, last = key.split("/")
        section = content
        for name in outer:
            section = section[name]
        section[last] = value
    path.write_text(json.dumps(content))


def assert_matches(folder, messages, scratch, *args, **options):
    expected = expected_logits(folder, messages, **options)
    assert worst_error(our_logits(folder, messages, scratch, *args), expected) < F32_ERROR


@pytest.mark.parametrize("family", FAMILIES)
def test_several_images_and_earlier_turns(folders, family, tmp_path):
    wide, tall, small = pictures(tmp_path, [(150, 60), (50, 171), (23, 20)])
    messages = chat([wide, "and\n", tall, "\nWhich?"], ["The first."], ["And ", small, wide, "?"])
    expected = expected_logits(folders[family], messages)
    for args in ([], ["--max-batch-tokens", 7], ["--device", "reference"]):
        assert worst_error(our_logits(folders[family], messages, tmp_path, *args), expected) < F32_ERROR, args


@pytest.mark.parametrize("family", ["idefics3", "gemma3", "qwen3_vl", "qwen3_vl_moe"])
def test_text_alone(folders, family, tmp_path):
    messages = chat(["No picture today."])
    assert_matches(folders[family], messages, tmp_path)
    assert_matches(folders[family], messages, tmp_path, "--mmproj", "none")


@pytest.mark.parametrize("family", ["gemma3", "qwen3_vl", "qwen3_5"])
def test_decoding_goes_on_from_an_image(folders, family, tmp_path):
    (picture,) = pictures(tmp_path, [(120, 70)])
    inputs = expected_inputs(folders[family], chat([picture, "What?"]))
    expected = oracle(folders[family]).generate(**inputs, max_new_tokens=6, do_sample=False)[0].tolist()
    args = [
        "--image",
        picture,
        "-p",
        "What?",
        "--temperature",
        0,
        "--max-tokens",
        6,
        "-t",
        1,
        "--kv-dtype",
        "f32",
    ]
    answer = triga("infer", folders[family], *args)
    assert answer["prompt_token_ids"] + answer["token_ids"] == expected


@pytest.mark.parametrize("family", ONE_OF_EACH)
def test_extreme_shapes(folders, family, tmp_path):
    sizes = [(1, 1), (257, 27), (2, 301), (1999, 10), (TILE, TILE), (40, 24)]
    assert_matches(folders[family], chat([*pictures(tmp_path, sizes), "So?"]), tmp_path)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("idefics3", {"size": {"longest_edge": 5 * TILE + 1}}),
        ("idefics3", {"size": {"longest_edge": 3 * TILE}}),
        ("gemma3", PAN_AND_SCAN),
        ("qwen3_vl", {}),
    ],
)
def test_prompt_ids_for_random_sizes(family, settings, tmp_path):
    folder = write_vision_model(tmp_path / "model", family, **settings)
    edit(folder / "config.json", {"text_config/max_position_embeddings": 65536})
    sizes = np.exp(np.random.default_rng(0).uniform(1, 6, (30, 2))).astype(int).tolist()
    messages = chat(pictures(tmp_path, sizes))
    options = settings if family == "gemma3" else {}
    assert our_ids(folder, messages) == expected_inputs(folder, messages, **options).input_ids[0].tolist()


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("idefics3", {"do_image_splitting": False, "resample": 3}),
        ("smolvlm", {"size": {"longest_edge": 50}, "do_normalize": False}),
        ("gemma3", {"resample": 0, "rescale_factor": 0.005, "do_convert_rgb": None}),
        ("gemma3", {"do_rescale": False, "image_mean": [128], "image_std": [60]}),
        ("qwen3_vl", {"min_pixels": 2000, "max_pixels": 3000}),
        ("idefics3", {"do_image_splitting": None, "do_normalize": None}),
    ],
)
@pytest.mark.full
def test_settings_of_the_processor(family, settings, tmp_path):
    folder = write_vision_model(tmp_path / "model", family, **settings)
    assert_matches(folder, chat([*pictures(tmp_path, [(120, 70), (9, 14)]), "So?"]), tmp_path)


@pytest.mark.parametrize("family", ONE_OF_EACH)
@pytest.mark.full
def test_the_processors_own_mean_and_deviation(family, tmp_path):
    folder = write_vision_model(tmp_path / "model", family)
    file = folder / "preprocessor_config.json"
    file.write_text(
        json.dumps({key: value for key, value in json.loads(file.read_text()).items() if key not in PIXELS})
    )
    assert_matches(folder, chat([*pictures(tmp_path, [(50, 40)]), "So?"]), tmp_path)


def test_pan_and_scan(tmp_path):
    """transformers takes the switch only with each call."""
    folder = write_vision_model(tmp_path / "model", "gemma3", **PAN_AND_SCAN)
    messages = chat([*pictures(tmp_path, [(125, 50), (30, 200), (60, 55), (90, 10)]), "So?"])
    assert_matches(folder, messages, tmp_path, **PAN_AND_SCAN)


@pytest.mark.parametrize("family", ONE_OF_EACH)
@pytest.mark.full
def test_a_folder_as_transformers_saves_it(folders, family, tmp_path):
    """Its processor_config.json then holds the image processor, and wins over the older file."""
    folder = tmp_path / "model"
    oracle(folders[family]).save_pretrained(folder, save_original_format=False)
    AutoProcessor.from_pretrained(folders[family]).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [9, 9, 9]}))
    assert_matches(folder, chat([*pictures(tmp_path, [(120, 70)]), "So?"]), tmp_path)


def test_deepstack_from_some_layers(tmp_path):
    folder = write_vision_model(tmp_path / "model", "qwen3_vl_moe")
    edit(
        folder / "config.json",
        {"vision_config/deepstack_visual_indexes": [0, 2], "vision_config/hidden_act": "gelu"},
    )
    assert_matches(folder, chat([*pictures(tmp_path, [(120, 70)]), "So?"]), tmp_path)


def image_refusal(folder, scratch, size=(8, 8)):
    """The model must still run on text."""
    triga("score", folder, "--messages", "-", "-t", 1, stdin=request(chat(["Hello"])))
    return refusal(
        "score", folder, "--messages", "-", "-t", 1, stdin=request(chat(pictures(scratch, [size])))
    )


def test_qwen_refuses_a_sliver_as_its_processor_does(folders, tmp_path):
    assert "201 x 1 pixels" in image_refusal(folders["qwen3_vl"], tmp_path, (201, 1))


@pytest.mark.parametrize(
    ("family", "file", "changes", "cause"),
    [
        ("idefics3", "preprocessor_config", {"do_resize": False}, "do_resize is off"),
        ("idefics3", "preprocessor_config", {"resample": 5}, "resample is 5"),
        ("idefics3", "preprocessor_config", {"size": {"height": 9, "width": 9}}, "size.height"),
        ("idefics3", "preprocessor_config", {"size/longest_edge": 4000}, "tiles along"),
        (
            "idefics3",
            "preprocessor_config",
            {"max_image_size/longest_edge": 32},
            "is 32, but the model's encoder needs 64",
        ),
        ("idefics3", "processor_config", {"image_seq_len": None}, "169 by default"),
        ("idefics3", "processor_config", {"images_kwargs": {"resample": 2}}, "images_kwargs"),
        ("idefics3", "config", {"scale_factor": 3}, "merged 3 at a time"),
        ("idefics3", "config", {"vision_config/patch_size": 128}, "number of patches"),
        ("gemma3", "preprocessor_config", {"image_std": [1, 0, 1]}, "image_std is 0"),
        ("gemma3", "preprocessor_config", {"image_mean": [1, 1]}, "image_mean has 2 values"),
        (
            "gemma3",
            "preprocessor_config",
            {"image_processor_type": "CLIPImageProcessor"},
            "CLIPImageProcessor",
        ),
        ("gemma3", "config", {"mm_tokens_per_image": 9}, "cannot be averaged"),
        ("gemma3", "config", {"vision_config/hidden_act": "quick_gelu"}, "quick_gelu"),
        ("gemma3", "config", {"vision_config/num_hidden_layers": 2}, "encoder.layers.2"),
        ("gemma3", "config", {"vision_config/num_attention_heads": 5}, "among 5 heads"),
        ("qwen3_5", "preprocessor_config", {"merge_size": 4}, "merge_size is 4"),
        ("qwen3_5", "preprocessor_config", {"max_pixels": 2**26}, "patches in the largest image"),
        ("qwen3_5", "config", {"vision_config/num_position_embeddings": 35}, "no square"),
        ("qwen3_5", "config", {"text_config/rope_parameters/mrope_section": [8]}, "mrope_section"),
        ("qwen3_vl", "config", {"text_config/rope_parameters/mrope_interleaved": False}, "mrope_interleaved"),
        ("qwen3_vl", "config", {"vision_config/deepstack_visual_indexes": [1, 0, 2]}, "in order"),
    ],
)
def test_a_tower_that_cannot_be_run_stops_only_images(folders, family, file, changes, cause, tmp_path):
    folder = shutil.copytree(folders[family], tmp_path / "model")
    edit(folder / f"{file}.json", changes)
    assert cause in image_refusal(folder, tmp_path)


def test_a_folder_without_its_processor_says_what_to_get(folders, tmp_path):
    folder = shutil.copytree(folders["gemma3"], tmp_path / "model")
    (folder / "preprocessor_config.json").unlink()
    message = image_refusal(folder, tmp_path)
    assert "preprocessor_config.json is missing" in message
    assert "pull it again" in message


def test_transposed_experts_are_refused(folders, tmp_path):
    folder = shutil.copytree(folders["qwen3_vl_moe"], tmp_path / "model")
    tensors = load_file(folder / "model.safetensors")
    tensors |= {name: tensor.swapaxes(1, 2).copy() for name, tensor in tensors.items() if ".experts." in name}
    save_file(tensors, folder / "model.safetensors")
    assert "transposed" in refusal("infer", folder, "-p", "Hello")


def size_keys(section, prefix=""):
    for key, value in section.items():
        if isinstance(value, dict):
            yield from size_keys(value, f"{prefix}{key}/")
        elif isinstance(value, int) and not isinstance(value, bool):
            yield prefix + key


@pytest.mark.parametrize("family", ONE_OF_EACH)
def test_no_size_in_a_config_can_crash_it(folders, family, tmp_path):
    rng, folder = np.random.default_rng(0), shutil.copytree(folders[family], tmp_path / "model")
    asked = request(chat(pictures(tmp_path, [(30, 7)])))
    for file in (folder / "config.json", folder / "preprocessor_config.json"):
        original = file.read_text()
        for key in (key for key in size_keys(json.loads(original)) if not key.startswith("text_config")):
            for value in rng.choice([-1, 0, 1, 3, 7, 127, 2**16, 2**40], 2, replace=False).tolist():
                edit(file, {key: value})
                done = run("tokenize", folder, "--messages", "-", stdin=asked)
                assert done.returncode in (0, 1), (key, value, done.stderr)
                file.write_text(original)


@pytest.mark.full
def test_smolvlm_on_its_real_weights(tmp_path):
    from huggingface_hub import snapshot_download

    files = ["*.json", "model.safetensors"]
    cached = snapshot_download(
        "HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=files, ignore_patterns=["*/*"]
    )
    folder = Path(
        shutil.copytree(cached, tmp_path / "model", copy_function=lambda old, new: Path(new).symlink_to(old))
    )
    settings = json.loads((folder / "preprocessor_config.json").read_text())
    (folder / "preprocessor_config.json").unlink()
    (folder / "preprocessor_config.json").write_text(json.dumps(settings | {"size": {"longest_edge": 1024}}))

    image = Image.new("RGB", (600, 240), "white")
    ImageDraw.Draw(image).circle((150, 120), 80, "red")
    image.save(picture := tmp_path / "circle.png")
    messages = chat([picture, "Describe it."], ["A red circle on white."], ["What color is the circle?"])
    expected = torch.from_numpy(expected_logits(folder, messages)).log_softmax(-1)
    actual = torch.from_numpy(our_logits(folder, messages, tmp_path)).log_softmax(-1)
    assert (expected.exp() * (expected - actual)).sum(-1).max() < 1e-4
    asked = ["--image", picture, "-p", "What color is the circle?", "--temperature", 0, "--max-tokens", 12]
    assert "red" in triga("infer", folder, *asked)["text"].lower()
