"""`triga verify` on models with an encoder."""

import pytest
from models.speech_models import write_qwen2_audio, write_sound, write_whisper
from models.vision_models import write_vision_model
from support.emulated_gpu import card
from support.programs import refusal, run
from support.simulated_npu import board
from verify.verifying import assert_clean, verify


def write_model(folder, family):
    writers = {"whisper": write_whisper, "qwen2_audio": write_qwen2_audio}
    return writers[family](folder) if family in writers else write_vision_model(folder, family)


def checked(result):
    return [(device["stage"], device["id"]) for device in result["devices"]]


@pytest.mark.parametrize(
    ("family", "stage"),
    [
        ("gemma3", "vision"),
        ("qwen3_vl", "vision"),
        ("whisper", "audio"),
        pytest.param("idefics3", "vision", marks=pytest.mark.full),
        pytest.param("qwen3_5", "vision", marks=pytest.mark.full),
        pytest.param("qwen3_vl_moe", "vision", marks=pytest.mark.full),
        pytest.param("qwen2_audio", "audio", marks=pytest.mark.full),
    ],
)
def test_an_honest_device_passes_both_stages(family, stage, tmp_path):
    result = verify(write_model(tmp_path, family), "-d", "npu", "-t", 1, env=board())
    assert_clean(result)
    assert checked(result) == [(stage, "HTP0"), ("text", "HTP0")]
    assert result["nodes"] == sum(device["nodes"] for device in result["devices"])
    for device in result["devices"]:
        assert device["nodes"] - 2 <= device["nodes_tried"] <= device["nodes"]  # all but RoPE's angles


@pytest.mark.full
@pytest.mark.parametrize("family", ["gemma3", "qwen3_vl", "whisper"])
def test_our_gpu_kernels_pass_both_stages(family, tmp_path):
    result = verify(
        write_model(tmp_path, family), "-d", "gpu", "--short", "-t", 1, env=card(32), timeout=1200
    )
    assert_clean(result)
    assert len(result["devices"]) == 2


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolVLM-256M-Instruct", "openai/whisper-tiny"])
def test_real_weights_raise_no_false_alarm_and_hide_no_quick_gelu(name):
    from huggingface_hub import snapshot_download

    model = snapshot_download(name, allow_patterns=["*.json", "model.safetensors"], ignore_patterns=["*/*"])
    assert_clean(verify(model, "-d", "cpu", "--short"))
    result = verify(model, "-d", "npu", "--short", env=board(fault="activation"))
    assert [fault["op"][:4] for fault in result["faults"] if fault["stage"] != "text"] == ["gelu"]


def test_each_stage_is_checked_on_its_own_devices(tmp_path):
    args = (write_model(tmp_path, "idefics3"), "--short", "-t", 1, "-d", "cpu")
    assert checked(verify(*args, "--stage-device", "vision=npu", env=board())) == [
        ("vision", "HTP0"),
        ("text", "CPU"),
    ]
    assert checked(verify(*args, "--mmproj", "none")) == [("text", "CPU")]
    assert "has only vision and text" in refusal("verify", *args, "--stage-device", "audio=cpu")


def test_faults_name_their_stage_and_a_later_run_needs_no_check(tmp_path):
    model, env = write_whisper(tmp_path), board(fault="activation")
    result = verify(model, "-d", "npu", "-t", 1, env=env)
    assert [(fault["stage"], fault["op"], fault["node"].split(".")[0]) for fault in result["faults"]] == [
        ("audio", "gelu", "audio"),
        ("text", "gelu", "layers"),
    ]
    assert all(device["output"]["error"] <= device["output"]["tolerance"] for device in result["devices"])

    sound = write_sound(tmp_path / "sound.wav", 1)
    said = run("infer", model, "--audio", sound, "-d", "npu", "--log", "info", env=env).stderr.decode()
    assert said.count("In quarantine on the CPU") == 2
    assert "has not run this model" not in said


def test_a_crash_in_an_encoder_is_survived_and_has_its_case(tmp_path):
    model, env = write_model(tmp_path, "idefics3"), board(fault="crash", fault_op="NORM")
    (fault,) = verify(model, "-d", "npu", "--short", "-t", 1, env=env)["faults"]
    assert (fault["stage"], fault["kind"], fault["op"]) == ("vision", "crash", "layer_norm")
    assert fault["case_file"]
