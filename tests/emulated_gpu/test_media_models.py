"""On the emulated GPU, a model with an encoder runs whole, and computes what the reference does."""

import numpy as np
import pytest
from devices.offloading import F16_ERROR
from emulated_gpu.test_steps import ON_THE_GPU, assert_steps_are_replayed
from models.random_models import worst_error
from models.speech_models import write_qwen2_audio, write_sound, write_whisper
from models.vision_models import write_picture, write_vision_model
from models.vision_oracle import chat, request
from support.emulated_gpu import card
from support.programs import triga

pytestmark = pytest.mark.full

GREEDY = ("--temperature", 0)


@pytest.fixture
def score(tmp_path):
    """A chat with two images of different shapes."""
    wide, tall = write_picture(tmp_path / "wide.png"), write_picture(tmp_path / "tall.png", 40, 64, seed=1)
    messages = request(chat(["Is", wide, "like", tall, "?"]))

    def scored(model, *args, env=None):
        out = tmp_path / "logits.npy"
        command = ("score", model, "--messages", "-", "--logits", out, "--no-device-check", *args)
        return triga(*command, stdin=messages, env=env), np.load(out)

    return scored


@pytest.mark.parametrize("family", ["idefics3", "gemma3", "qwen3_vl", "qwen3_5"])
def test_a_vision_model_runs_whole(family, warp_size, score, tmp_path):
    """Steps of 24 tokens are shorter than the encoder's."""
    model = write_vision_model(tmp_path / "model", family)
    _, expected = score(model, "-d", "reference")
    result, logits = score(model, "-d", "gpu", "--max-batch-tokens", 24, env=card(warp_size))
    assert result["ran_on"] == {"EMU0": 1}
    assert 0 < worst_error(logits, expected) < F16_ERROR


def test_the_encoder_alone_may_be_on_the_card(warp_size, score, tmp_path):
    model = write_vision_model(tmp_path / "model", "qwen3_vl")
    result, logits = score(model, "-d", "cpu", "--stage-device", "vision=EMU0", env=card(warp_size))
    assert result["ran_on"].keys() == {"CPU", "EMU0"}
    assert 0 < worst_error(logits, score(model, "-d", "cpu")[1]) < F16_ERROR


def test_batch_invariant_logits_of_images_do_not_move_with_the_steps(warp_size, score, tmp_path):
    args = (write_vision_model(tmp_path / "model", "gemma3"), "-d", "gpu", "--batch-invariant")
    long, short = (score(*args, "--max-batch-tokens", size, env=card(warp_size))[1] for size in (200, 20))
    assert np.isfinite(long).all()
    assert np.array_equal(long, short)


def test_a_decode_step_after_an_image_is_replayed(tmp_path):
    model, picture = write_vision_model(tmp_path / "model", "qwen3_vl"), write_picture(tmp_path / "a.png")
    args = ("--image", picture, *GREEDY)
    assert_steps_are_replayed(model, *args, warp_size=32, log=tmp_path / "counts", uploads=True)


def assert_says_what_the_reference_does(*command, env):
    result = triga("infer", *command, *GREEDY, *ON_THE_GPU, env=env)
    assert result["ran_on"] == {"EMU0": 1}
    assert len(result["token_ids"]) > 4
    assert result["token_ids"] == triga("infer", *command, *GREEDY, "-d", "reference")["token_ids"]


def test_whisper_runs_whole(warp_size, tmp_path):
    """On two windows."""
    model, sound = write_whisper(tmp_path / "model"), write_sound(tmp_path / "a.wav", 3)
    assert_says_what_the_reference_does(model, "--audio", sound, "--timestamps", env=card(warp_size))


def test_a_text_model_that_hears_runs_whole(warp_size, tmp_path):
    model, sound = write_qwen2_audio(tmp_path / "model"), write_sound(tmp_path / "a.wav", 1.3)
    command = (model, "--audio", sound, "-p", "What is it?", "--max-tokens", 8)
    assert_says_what_the_reference_does(*command, env=card(warp_size))
