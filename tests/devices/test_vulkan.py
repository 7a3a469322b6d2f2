"""The bridge on ggml's real Vulkan back end, with Mesa's lavapipe for a GPU.

Lavapipe takes some ten seconds to compile each variant of a shader, so these keep to few shapes and formats.
"""

import os
import subprocess
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest
import torch
from devices.acting import BAR, Actor
from devices.offloading import F16_ERROR
from models.random_models import our_logits, worst_error
from models.speech_models import write_sound, write_whisper
from models.vision_models import write_picture, write_vision_model
from server.clients import call
from server.serving import serving
from support.programs import BUILD, helper, run, triga
from transformers import PreTrainedTokenizerFast

from models import vision_oracle

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

ON_LAVAPIPE = ("-d", "gpu", "--no-device-check")


@pytest.fixture(scope="module")
def lavapipe():
    """The environment in which it is the only accelerator. ggml leaves it out unless it is asked for."""
    if not (BUILD / "lib/triga/libtriga-ggml.so").exists():
        pytest.skip("built without ggml")
    manifests = ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")))
    assert manifests, "mesa-vulkan-drivers is not installed"
    return {"TRIGA_GGML_BACKENDS": "vulkan", "VK_ICD_FILENAMES": manifests, "GGML_VK_VISIBLE_DEVICES": "0"}


@pytest.fixture(scope="module")
def unoptimised(lavapipe):
    """For tiny models. Optimising flash attention for a head size such as 72 takes lavapipe minutes."""
    return lavapipe | {"GALLIVM_PERF": "nopt"}


def run_conformance(cases, env):
    suite = [helper("devices_test"), "--gtest_filter=" + ":".join(f"Conformance/{case}" for case in cases)]
    environment = {**os.environ, **env, "TRIGA_TEST_DEVICE": "Vulkan0"}
    done = subprocess.run(suite, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_it_is_listed_as_software_and_auto_never_picks_it(lavapipe, smollm):
    listed = triga("devices", env=lavapipe)
    (device,) = [device for device in listed["devices"] if device["kind"] == "gpu"]
    assert (device["id"], device["software"]) == ("Vulkan0", True)
    assert (listed["aliases"]["gpu"], listed["aliases"]["auto"]) == (["Vulkan0"], ["CPU"])
    assert triga("infer", smollm, "-p", "Hi", "--max-tokens", 1, env=lavapipe)["ran_on"] == {"CPU": 1}
    assert run("devices", "--log", "warning", env=lavapipe).stderr == b""


def test_conformance(lavapipe):
    cases = [
        "RowOps.Rope*",
        "RowOps.SwiGlu*",
        "RowOps.Add*",
        "RowOps.GeGlu*",
        "RowOps.SigmoidGate*",
        "RowOps.Multiply*",
        "RowOps.Slice*",
        "ShortConv.*",
        "DeltaRule.*",
        "State.*",
        "Experts.AnyNumber*",
        "Experts.Scores*",
        "ExpertFormats.*_q8_0",
        "Paging.*_f16",
        "Matrix.Embed*",
        "Matrix.Results*_q8_0",
    ]
    said = run_conformance(cases, lavapipe)
    assert said.count("OK ] Conformance/Paging.") == said.count("RUN      ] Conformance/Paging.") > 0


def test_conformance_of_the_ops_of_media(unoptimised):
    cases = [
        "RowOps.LayerNorm*",
        "RowOps.Gelu*",
        "RowOps.EmbedByPosition*",
        "RowOps.Concat*",
        "RowOps.MergeRows*",
        "Matrix.*EncodersColumns*f16",
        "DenseAttention.HundredsOfRows/plugged",
        "DenseAttention.EachSequence*/plugged",
        "MediaAttention.ShortTwoWay*_f16",
        "MediaAttention.Decode*_f16",
        "MediaAttention.GivenSlotsInAStep*_f16",
    ]
    said = run_conformance(cases, unoptimised)
    assert said.count(" OK ]") == said.count("[ RUN ") >= len(cases)


def test_smollm_answers(lavapipe, smollm):
    question = (
        "infer",
        smollm,
        "-p",
        "What is the capital of France?",
        "--temperature",
        0,
        "--max-tokens",
        7,
    )
    result = triga(*question, *ON_LAVAPIPE, env=lavapipe, timeout=900)
    assert "Paris" in result["text"]
    assert result["token_ids"] == triga(*question, "-d", "cpu")["token_ids"]
    assert result["ran_on"]["Vulkan0"] > 0.8
    assert [result["placement"][phase]["round_trips"] for phase in ("prefill", "decode")] == [1, 1]


# Mean KL divergence, in nats. Lavapipe rounds a linear's input to 16 bits, for which the limit is that of
# tests/models/test_real_model.py. The CPU's own kernels round it to 8, and so are further from the reference.
@pytest.mark.parametrize("weights", ["bf16", "q8_0", "q4_0"])
def test_logits_are_near_the_references(weights, lavapipe, smollm, tmp_path):
    ids = PreTrainedTokenizerFast.from_pretrained(smollm)(topics["calls"]).input_ids[:16]

    def logprobs(*args, env=None):
        logits = our_logits(smollm, tmp_path, "--weight-dtype", weights, *args, ids=ids, env=env)
        return torch.from_numpy(logits).double().log_softmax(-1)

    expected = logprobs("-d", "reference")
    assert (expected.exp() * (expected - logprobs(*ON_LAVAPIPE, env=lavapipe))).sum(-1).mean() < 2e-4


def test_several_sequences_at_once(lavapipe, smollm):
    prompts = ["One, two, three,", "The capital of France is", "a b c d e f"]
    body = {"prompt": prompts, "max_tokens": 3, "temperature": 0, "logprobs": 0}

    def complete(*args, env=None):
        with serving(smollm, *args, "--max-model-len", 64, env=env) as server:
            return call(server, "/v1/completions", body).json()

    reply = complete(*ON_LAVAPIPE, env=lavapipe)
    assert reply["ran_on"]["Vulkan0"] > 0.8
    for ours, expected in zip(reply["choices"], complete("-d", "cpu")["choices"], strict=True):
        assert ours["text"] == expected["text"]
        errors = np.subtract(ours["logprobs"]["token_logprobs"], expected["logprobs"]["token_logprobs"])
        assert np.abs(errors).max() < 0.1  # five deviations, at a divergence of 2e-4


# Between them: RoPE on several axes, both GELUs, both ways to merge rows, and a two-way span.
@pytest.mark.parametrize("family", ["qwen3_vl", "gemma3"])
def test_an_image_is_encoded_and_read_on_the_device(family, unoptimised, tmp_path):
    model = write_vision_model(tmp_path / "model", family)
    messages, out = vision_oracle.chat([write_picture(tmp_path / "a.png"), "Hi"]), tmp_path / "ours.npy"
    command = ("score", model, "--messages", "-", "--logits", out, *ON_LAVAPIPE)
    result = triga(*command, stdin=vision_oracle.request(messages), env=unoptimised, timeout=900)
    assert worst_error(np.load(out), vision_oracle.expected_logits(model, messages)) < F16_ERROR
    assert result["ran_on"]["Vulkan0"] > 0.95
    for stage in ("encoder_placement", "placement"):
        assert {group["op"] for group in result[stage]["prefill"]["fallback"]} <= {"rope_angles"}


def test_a_recording_is_transcribed_on_the_device(unoptimised, tmp_path):
    model, sound = write_whisper(tmp_path / "model"), write_sound(tmp_path / "a.wav", 1.5)
    command = ("infer", model, "--audio", sound, "--timestamps", "--temperature", 0, "--max-tokens", 12)
    result = triga(*command, *ON_LAVAPIPE, env=unoptimised, timeout=900)
    assert result["ran_on"] == {"Vulkan0": 1}
    assert result["token_ids"] == triga(*command, "-d", "reference")["token_ids"]


def test_a_policy_acts_on_the_device(unoptimised, tmp_path):
    ran_on, error = Actor("smolvla", tmp_path)("-d", "gpu", env=unoptimised, timeout=900)
    assert ran_on["Vulkan0"] > 0.9
    assert error < BAR
