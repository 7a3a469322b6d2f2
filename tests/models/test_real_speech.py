"""whisper-tiny and whisper-base on espeak-ng's speech, against transformers."""

import re
import subprocess
from difflib import SequenceMatcher

import numpy as np
import pytest
import soundfile
from huggingface_hub import snapshot_download
from models.speech_models import RATE
from models.speech_oracle import WhisperOracle, comparable
from models.speech_requests import transcribe
from support.programs import triga

pytestmark = pytest.mark.full

STORY = [
    "The train left the station early in the morning.",
    "My sister was reading a book about the history of music.",
    "Outside the window, the fields were covered with snow.",
    "We had coffee and bread for breakfast.",
    "An old man asked us where we were going.",
    "I told him that we wanted to see the ocean.",
    "He said that he had lived there for many years.",
    "In the afternoon the weather became much warmer.",
    "The children started to sing a song together.",
    "When we arrived, it was already dark.",
    "Our hotel was only five minutes from the beach.",
    "The next day we walked along the water for hours.",
    "We found a small restaurant near the harbor.",
    "The fish was the best that I have ever eaten.",
    "After a week it was time to go home again.",
    "I hope that we can come back next summer.",
]
GERMAN = ["Guten Morgen, ich möchte heute mit dem Zug nach Berlin fahren."]


@pytest.fixture(scope="module", params=["tiny", "base"])
def whisper(request):
    folder = snapshot_download(f"openai/whisper-{request.param}", allow_patterns=["*.json", "*.safetensors"])
    return folder, WhisperOracle(folder)


def spoken(path, sentences, voice="en-us"):
    """With a second's pause after each sentence."""
    parts = []
    for sentence in sentences:
        subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", path, sentence], check=True)
        samples, rate = soundfile.read(path)
        parts += [np.fft.irfft(np.fft.rfft(samples), len(samples) * RATE // rate) / 2, np.zeros(RATE)]
    soundfile.write(path, np.concatenate(parts), RATE)
    return path


def words(text):
    return re.findall(r"\w+", text.lower())


@pytest.mark.parametrize(
    ("sentences", "voice", "options"),
    [
        (STORY[:2], "en-us", {}),
        (STORY[:4], "en-us", {"timestamps": True}),
        (STORY[:1], "en-us", {"prompt": "A JOURNEY BY RAIL"}),
        (GERMAN, "de", {}),
        (GERMAN, "de", {"language": "de", "translate": True}),
    ],
)
def test_a_clip(sentences, voice, options, whisper, tmp_path):
    folder, oracle = whisper
    sound = spoken(tmp_path / "in.wav", sentences, voice)
    answer = transcribe(folder, sound, **options)
    language, segments = oracle.transcribe(sound, **options)
    assert answer.language == language == voice[:2]
    assert answer.text == "".join(text for _, _, text in segments).lstrip()
    assert comparable(answer.segments) == comparable(segments if "timestamps" in options else [])


def test_a_long_recording(whisper, tmp_path):
    folder, oracle = whisper
    sound = spoken(tmp_path / "in.wav", STORY)
    assert soundfile.info(sound).duration > 60
    assert comparable(transcribe(folder, sound).segments) == comparable(oracle.transcribe(sound)[1])

    heard = triga("infer", folder, "--audio", sound, "-t", 1)["text"]  # as users run it, with an f16 cache
    assert SequenceMatcher(None, words(heard), words(" ".join(STORY)), autojunk=False).ratio() > 0.85


@pytest.mark.parametrize("loudness", [0, 0.001])
def test_silence_and_faint_hiss_have_no_words(loudness, whisper, tmp_path):
    soundfile.write(tmp_path / "in.wav", np.random.default_rng(0).normal(0, loudness, 10 * RATE), RATE)
    result = triga("infer", whisper[0], "--audio", tmp_path / "in.wav", "-t", 1)
    assert (result["text"], result["finish_reason"]) == ("", "stop")
