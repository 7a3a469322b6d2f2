"""Vision models from a GGUF and its mmproj file: their results, and which file is taken for which model."""

import shutil

import numpy as np
import pytest
from formats.model_files import write_gguf
from models.converted_vision import write_mmproj, write_text_gguf
from models.random_models import F32_ERROR, worst_error
from models.vision_models import FAMILIES, PATCH, TILE, write_picture, write_vision_model
from models.vision_oracle import chat, expected_logits, oracle, our_ids, our_logits, request
from support.programs import refusal, run, triga


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: write_vision_model(tmp_path_factory.mktemp(family), family) for family in FAMILIES}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    return chat(
        [write_picture(folder / "a.png"), "And"], ["Yes."], [write_picture(folder / "b.png", 9, 40), "?"]
    )


def text_gguf(folder, path, **options):
    path.parent.mkdir(exist_ok=True)
    return write_text_gguf(folder, oracle(folder), path, **options)


def error_against(folder, model, messages, *args):
    return worst_error(our_logits(model, messages, model.parent, *args), expected_logits(folder, messages))


def image_refusal(model, messages, *args):
    """The model must still run on text."""
    triga("score", model, "--messages", "-", "-t", 1, *args, stdin=request(chat(["Hello"])))
    return refusal("score", model, "--messages", "-", "-t", 1, *args, stdin=request(messages))


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"smolvlm"}))
def test_logits(folders, family, messages, tmp_path):
    model = text_gguf(folders[family], tmp_path / "tiny-F32.gguf")
    write_mmproj(folders[family], tmp_path / "mmproj-tiny-F32.gguf")
    assert error_against(folders[family], model, messages) < F32_ERROR


def test_early_files_of_gemma(folders, messages, tmp_path):
    """The vocabulary lacks the image's token, and the MLP's matrices have each other's names."""

    def swap(tensors):
        other = {"ffn_up": "ffn_down", "ffn_down": "ffn_up"}
        return {".".join(other.get(part, part) for part in name.split(".")): t for name, t in tensors.items()}

    model = text_gguf(folders["gemma3"], tmp_path / "tiny.gguf", without_token="<image_soft_token>")
    write_mmproj(folders["gemma3"], tmp_path / "mmproj-tiny.gguf", {"general.type": None}, swap)
    assert error_against(folders["gemma3"], model, messages) < F32_ERROR


@pytest.mark.parametrize(
    ("family", "left_out", "assumed"),
    [
        ("idefics3", ["preproc_image_size"], {"longest_edge": 4 * TILE}),
        (
            "qwen3_vl",
            ["image_min_pixels", "image_max_pixels"],
            {"shortest_edge": 64 * 4 * PATCH**2, "longest_edge": 4096 * 4 * PATCH**2},
        ),
    ],
)
@pytest.mark.full
def test_sizes_that_the_converter_leaves_out(folders, family, left_out, assumed, messages, tmp_path):
    model = text_gguf(folders[family], tmp_path / "tiny.gguf")
    write_mmproj(folders[family], tmp_path / "mmproj-tiny.gguf", {f"vision.{key}": None for key in left_out})
    messages = [*messages, *chat([write_picture(tmp_path / "large.png", 1100, 1000)])]
    stated = write_vision_model(tmp_path / "folder", family, size=assumed)
    assert our_ids(model, messages) == our_ids(stated, messages)


@pytest.fixture(scope="module")
def smolvlm(folders, messages, tmp_path_factory):
    """A model, its own encoder, and another that fits as well. With the logits of the first two."""
    folder = tmp_path_factory.mktemp("files")
    other = write_vision_model(folder / "other", seed=1)
    files = {
        "model": text_gguf(folders["idefics3"], folder / "model", keys={"general.name": "Tiny"}),
        "right": write_mmproj(folders["idefics3"], folder / "right"),
        "titled": write_mmproj(folders["idefics3"], folder / "titled", {"general.name": "tiny"}),
        "wrong": write_mmproj(other, folder / "wrong", {"general.name": "Other"}),
    }
    return files, expected_logits(folders["idefics3"], messages)


def lay_out(folder, files, layout):
    """Gives the first."""
    for name, kind in layout.items():
        (folder / f"{name}.gguf").parent.mkdir(exist_ok=True)
        shutil.copy(files[kind], folder / f"{name}.gguf")
    return folder / f"{next(iter(layout))}.gguf"


@pytest.mark.parametrize(
    ("layout", "warns"),
    [
        ({"a-Q4_0": "model", "b-Q4_0": "model", "mmproj-a-Q8_0": "right", "mmproj-b-F16": "wrong"}, False),
        ({"a.i1-Q4_K_M": "model", "A.mmproj-f16": "right", "mmproj-F16": "wrong"}, False),
        ({"a-UD-Q4_K_XL": "model", "mmproj-a-f16": "right", "mmproj-a-Q8_0": "wrong"}, False),
        ({"BF16/a-BF16": "model", "mmproj-a-F16": "right"}, False),
        ({"a-Q4_0": "model", "b-Q4_0": "model", "mmproj-BF16": "titled", "mmproj-F16": "wrong"}, False),
        ({"a-Q4_0": "model", "a-Q8_0": "model", "mmproj-model-f16": "right"}, True),
    ],
)
def test_the_encoder_beside_a_model(smolvlm, layout, warns, messages, tmp_path):
    files, expected = smolvlm
    model = lay_out(tmp_path, files, layout)
    assert worst_error(our_logits(model, messages, tmp_path), expected) < F32_ERROR
    done = run("tokenize", model, "--messages", "-", stdin=request(messages))
    assert (b"names do not match" in done.stderr) == warns


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"a-Q4_0": "model"}, "has no mmproj file beside it"),
        ({"a-Q4_0": "model", "b-Q4_0": "model", "mmproj-b-F16": "wrong"}, "has no mmproj file beside it"),
        ({"old/a-Q4_0": "model", "mmproj-F16": "wrong"}, "has no mmproj file beside it"),
        (
            {"a-Q4_0": "model", "b-Q4_0": "model", "mmproj-F16": "wrong"},
            "may be the encoder of another model",
        ),
        (
            {"a-Q4_0": "model", "mmproj-b": "wrong", "mmproj-c": "right"},
            "may be the encoder of another model",
        ),
        ({"a-Q4_0": "model", "mmproj-a-F16": "model"}, "is no mmproj file"),
    ],
)
def test_no_encoder_is_guessed(smolvlm, layout, cause, messages, tmp_path):
    message = image_refusal(lay_out(tmp_path, smolvlm[0], layout), messages)
    assert cause in message
    assert "mmproj-a-f16.gguf" in message
    assert "pull it again" in message


def test_the_option_names_the_file_or_none(smolvlm, messages, tmp_path):
    files, expected = smolvlm
    model = lay_out(tmp_path, files, {"a": "model", "mmproj-a": "wrong"})
    assert (
        worst_error(our_logits(model, messages, tmp_path, "--mmproj", files["right"]), expected) < F32_ERROR
    )
    assert 'mmproj is "none"' in image_refusal(model, messages, "--mmproj", "none")
    assert "absent.gguf" in refusal("infer", model, "-p", "Hello", "--mmproj", tmp_path / "absent.gguf")
    assert "is an mmproj file" in refusal("infer", tmp_path / "mmproj-a.gguf", "-p", "Hello")
    assert "is an mmproj file" in refusal("tokenize", tmp_path / "mmproj-a.gguf", "-p", "Hello")


def test_a_text_model_takes_no_encoder(smolvlm, tmp_path):
    model = write_gguf(tmp_path / "a.gguf")
    assert "no model whose encoder" in refusal(
        "score", model, "--ids", "-", "--mmproj", smolvlm[0]["right"], stdin=b"[1, 2]"
    )


@pytest.mark.parametrize(
    ("family", "keys", "cause"),
    [
        ("gemma3", {"projector_type": "idefics3"}, 'its projector is "idefics3"'),
        ("gemma3", {"vision.projection_dim": 128}, "tokens of 128 values"),
        ("gemma3", {"use_gelu": None}, "clip.use_gelu"),
        ("gemma3", {"vision.window_size": 4}, "clip.vision.window_size"),
        ("gemma3", {"vision.image_mean": None}, "clip.vision.image_mean is missing"),
        ("gemma3", {"vision.block_count": 4}, "encoder.layers.3"),
        (
            "qwen3_5",
            {"vision.is_deepstack_layers": [True, False, False]},
            "feeds 1 of a model's layers, not 0",
        ),
        ("qwen3_5", {"vision.patch_size": 1 << 20}, "clip.vision.patch_size"),
    ],
)
def test_an_encoder_that_does_not_fit_stops_only_images(folders, family, keys, cause, messages, tmp_path):
    model = text_gguf(folders[family], tmp_path / "a.gguf")
    mmproj = write_mmproj(folders[family], tmp_path / "mmproj-a.gguf", keys)
    assert cause in image_refusal(model, messages)
    assert cause in refusal("infer", model, "-p", "Hello", "--mmproj", mmproj)


@pytest.mark.parametrize("family", ["gemma3", "qwen3_vl"])
@pytest.mark.full
def test_a_damaged_file_cannot_crash_it(folders, family, messages, tmp_path):
    rng, model = np.random.default_rng(0), text_gguf(folders[family], tmp_path / "a.gguf")
    mmproj = write_mmproj(folders[family], tmp_path / "mmproj-a.gguf")
    whole = mmproj.read_bytes()
    mmproj.write_bytes(whole[:-100])
    assert "mmproj-a.gguf" in image_refusal(model, messages)
    for place in rng.integers(0, whole.index(b"v.blk.1."), 30):
        mmproj.write_bytes(whole[:place] + bytes([rng.integers(256)]) + whole[place + 1 :])
        done = run("tokenize", model, "--messages", "-", stdin=request(messages))
        assert done.returncode in (0, 1), (place, done.stderr)


def test_a_local_import_takes_the_encoder_along(smolvlm, messages, tmp_path):
    files, expected = smolvlm
    model = lay_out(tmp_path, files, {"a-Q4_0": "model", "b-Q4_0": "model", "mmproj-b-F16": "wrong"})
    pull = ["pull", "mine", "--model-hub", "localfs", "--local-path", model]
    triga(*pull)
    assert "pull it again" in image_refusal("mine", messages)
    lay_out(tmp_path, files, {"mmproj-a-F16": "right"})
    triga(*pull)
    assert worst_error(our_logits("mine", messages, tmp_path), expected) < F32_ERROR
