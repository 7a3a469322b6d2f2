"""A tiny Whisper with random weights and a window of 2 seconds, against transformers."""

import numpy as np
import pytest
from models.speech_models import END, write_sound, write_whisper
from models.speech_oracle import WhisperOracle, comparable
from models.speech_requests import transcribe


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    folder = write_whisper(tmp_path_factory.mktemp("whisper"))
    return folder, WhisperOracle(folder)


@pytest.mark.parametrize("seconds", [0.05, 1.337, 2])
def test_log_probabilities_are_those_of_transformers(seconds, whisper, tmp_path):
    folder, oracle = whisper
    sound = write_sound(tmp_path / "in.wav", seconds)
    answer = transcribe(folder, sound, logprobs=20)
    expected = oracle.logprobs(sound, [END + 1, *answer.tokens[:-1]])
    assert len(answer.tokens) > 8
    for delta, row in zip(answer.deltas, expected, strict=True):
        tokens, logprobs = zip(*delta["logprobs"], strict=True)
        # Logits of up to 20 or so, each within F32_ERROR.
        np.testing.assert_allclose(logprobs, row[list(tokens)], atol=2e-3)


REQUESTS = {
    "plain": (1.5, {}),
    "a whole window": (2, {}),
    "a language": (1.5, {"language": "fr"}),
    "translated": (1.5, {"translate": True}),
    "a prompt": (1.5, {"prompt": " some words "}),
    "timestamps": (1.7, {"timestamps": True}),
    "long": (7.3, {}),
    "long, with all options": (5, {"language": "de", "translate": True, "prompt": "words"}),
}


def expect_the_same(folder, oracle, sound, seconds, options):
    answer = transcribe(folder, sound, **options)
    language, segments = oracle.transcribe(sound, **options)
    assert (answer.language, answer.finish_reason) == (language, "stop")
    assert answer.text == "".join(text for _, _, text in segments).lstrip() != ""
    is_timed = seconds > 2 or "timestamps" in options
    assert comparable(answer.segments) == comparable(segments if is_timed else [])


@pytest.mark.parametrize("name", REQUESTS)
def test_a_transcription_is_that_of_transformers(name, whisper, tmp_path):
    seconds, options = REQUESTS[name]
    expect_the_same(*whisper, write_sound(tmp_path / "in.wav", seconds, seed=len(name)), seconds, options)


def test_a_model_for_english_alone(tmp_path):
    folder = write_whisper(tmp_path / "model", multilingual=False, seed=1)
    oracle = WhisperOracle(folder)
    for seconds, options in [(1, {}), (1, {"prompt": "words"}), (4.5, {})]:
        expect_the_same(folder, oracle, write_sound(tmp_path / "in.wav", seconds), seconds, options)
    assert transcribe(folder, tmp_path / "in.wav", language="EN").finish_reason == "stop"
    assert transcribe(folder, tmp_path / "in.wav", language="de").error.endswith("this model's: en")
    assert "cannot translate" in transcribe(folder, tmp_path / "in.wav", translate=True).error


def test_a_folder_as_transformers_saves_it(whisper, tmp_path):
    folder, oracle = whisper
    oracle.model.save_pretrained(tmp_path / "saved")
    oracle.processor.save_pretrained(tmp_path / "saved")
    sound = write_sound(tmp_path / "in.wav", 3)
    assert transcribe(tmp_path / "saved", sound) == transcribe(folder, sound)
