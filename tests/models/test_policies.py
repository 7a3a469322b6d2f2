"""Robot policies against LeRobot in float32. The quick tests use a recording of its actions."""

import json

import numpy as np
import pytest
from models.policy_cases import CASES, Case, lerobot_actions, recorded_actions, write_case, write_run
from support.programs import refusal, run
from support.tiny_policy import WRITERS, Observation, random_view, write_smolvla, write_tokenizer

EXACT = ("--weight-dtype", "f32", "--kv-dtype", "f32")
# Four last bits of the largest actions here, which are relative to states near 100.
F32_ERROR = 3e-5
BAR = 2.9e-3  # as in `triga verify`
SAVED = ["saved_smolvla", "saved_pi0"]


def largest_difference(ours, expected):
    assert ours.shape == expected.shape
    return np.abs(ours - expected).max()


def run_for_lerobot_to_save(folder, family, cameras, **settings):
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    views = {name: random_view(random, *size) for name, size in cameras.items()}
    observation = Observation(views, random.normal(0, 30, 6).astype(np.float32), "put the cube in the box")
    create = {"family": family, "cameras": cameras, "state_size": 6, "action_size": 6, "settings": settings}
    noise = random.standard_normal((50, 32), np.float32)
    return write_run(folder, folder / "policy", observation, noise, create=create)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    cameras = {"wrist": (96, 72), "front": (60, 100)}
    write_tokenizer(folder / "tokenizer", adds_bos=True)
    return {name: write_case(folder / name, case) for name, case in CASES.items()} | {
        "saved_smolvla": run_for_lerobot_to_save(
            folder / "saved_smolvla",
            "smolvla",
            cameras,
            vlm_model_name=str(write_smolvla(folder / "for-its-backbone").backbone),
            resize_imgs_with_padding=[128, 128],
            empty_cameras=1,
            add_image_special_tokens=True,
        ),
        "saved_pi0": run_for_lerobot_to_save(
            folder / "saved_pi0",
            "pi0",
            cameras,
            text_tokenizer_name=str(folder / "tokenizer"),
            image_resolution=[56, 56],
        ),
    }


@pytest.fixture(scope="module")
def recorded():
    return recorded_actions()


@pytest.fixture(scope="module")
def live(runs, tmp_path_factory):
    return lerobot_actions(runs, tmp_path_factory.mktemp("lerobot"))


@pytest.mark.parametrize("name", CASES)
def test_the_actions_are_those_recorded_from_lerobot(name, runs, recorded):
    assert largest_difference(runs[name].act(*EXACT), recorded[name]) < F32_ERROR


@pytest.mark.parametrize("family", WRITERS)
def test_on_the_reference_device_too(family, runs, recorded):
    assert largest_difference(runs[family].act(*EXACT, "-d", "reference"), recorded[family]) < F32_ERROR


@pytest.mark.parametrize("family", WRITERS)
def test_the_default_precision_is_within_the_bar(family, runs, recorded):
    assert largest_difference(runs[family].act(), recorded[family]) < BAR


def test_rows_that_fill_no_block_stay_as_stored_when_the_others_are_quantised(runs, recorded):
    name = "smolvla_width_of_80"
    done = run(*runs[name].arguments(), "--weight-dtype", "q8_0", "--json")
    assert done.returncode == 0, done.stderr
    assert b"stay as stored" in done.stderr
    assert F32_ERROR < largest_difference(np.array(json.loads(done.stdout)["actions"]), recorded[name]) < 0.05


@pytest.mark.parametrize("family", WRITERS)
def test_the_projections_of_time_and_actions_are_never_quantised(family, tmp_path):
    """With layers that add nothing to the expert's rows, these projections alone decide the actions."""

    def silence_layers(weights):
        for name in weights:
            if name.endswith(("o_proj.weight", "down_proj.weight")):
                weights[name] *= 0

    quiet = write_case(tmp_path, Case(family, {"edit": silence_layers}))
    assert largest_difference(quiet.act("--weight-dtype", "q4_0"), quiet.act()) < F32_ERROR


def test_a_view_of_which_resizing_leaves_nothing_is_refused(tmp_path):
    thin = write_case(tmp_path, Case("smolvla", views={"wrist": (300, 2), "front": (8, 8)}))
    message = refusal(*thin.arguments())
    assert "300x2" in message
    assert "oblong" in message


@pytest.mark.full
def test_the_recording_is_what_lerobot_gives(recorded, live):
    assert recorded.keys() == CASES.keys()
    for name in CASES:
        assert largest_difference(recorded[name], live[name]) < F32_ERROR, name


@pytest.mark.full
@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("name", [*CASES, *SAVED])
def test_the_actions_are_those_of_lerobot(name, device, runs, live):
    assert largest_difference(runs[name].act(*EXACT, "-d", device), live[name]) < F32_ERROR


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A run on the real weights of a backbone, and LeRobot's actions for it."""
    from huggingface_hub import snapshot_download

    name, files = "HuggingFaceTB/SmolVLM-256M-Instruct", ["*.json", "model.safetensors"]
    backbone = snapshot_download(name, allow_patterns=files, ignore_patterns=["*/*"])
    folder, cameras = tmp_path_factory.mktemp("real"), {"wrist": (640, 480), "front": (360, 640)}
    made = run_for_lerobot_to_save(folder, "smolvla", cameras, vlm_model_name=backbone, load_vlm_weights=True)
    return made, lerobot_actions({"real": made}, folder)["real"]


@pytest.mark.full
@pytest.mark.parametrize(("options", "limit"), [(EXACT, F32_ERROR), ((), BAR)], ids=["f32", "default"])
def test_on_a_real_backbone(options, limit, real):
    made, expected = real
    assert largest_difference(made.act(*options), expected) < limit
