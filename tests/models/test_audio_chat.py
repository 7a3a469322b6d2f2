"""Qwen2-Audio, against transformers on the same random weights."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from models.random_models import EXACT, F32_ERROR, worst_error
from models.speech_models import RATE, write_qwen2_audio, write_sound
from support.programs import refusal, triga
from transformers import AutoProcessor, Qwen2AudioForConditionalGeneration


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_qwen2_audio(tmp_path_factory.mktemp("qwen2-audio"))


@pytest.fixture(scope="module")
def oracle(folder):
    model = Qwen2AudioForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    return model, AutoProcessor.from_pretrained(folder)


def messages_of(turns, audio_part):
    """A turn is a role and its content: a text, or a list of texts and of recordings' paths."""

    def parts(content):
        return [audio_part(it) if isinstance(it, Path) else {"type": "text", "text": it} for it in content]

    return [{"role": role, "content": it if isinstance(it, str) else parts(it)} for role, it in turns]


def request_of(turns):
    def input_audio(path):
        data = base64.b64encode(path.read_bytes()).decode()
        return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}

    return json.dumps({"messages": messages_of(turns, input_audio)}).encode()


def expect_the_same(folder, oracle, turns, scratch, *args):
    model, processor = oracle
    messages = messages_of(turns, lambda _: {"type": "audio"})
    sounds = [soundfile.read(it)[0] for _, content in turns for it in content if isinstance(it, Path)]
    prompt = processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    inputs = processor(text=prompt, audio=sounds or None, sampling_rate=RATE, return_tensors="pt")
    with torch.no_grad():
        expected = model(**inputs).logits[0].numpy()

    request, out = request_of(turns), scratch / "logits.npy"
    assert triga("tokenize", folder, "--messages", "-", stdin=request)["ids"] == inputs.input_ids[0].tolist()
    triga("score", folder, "--messages", "-", "--logits", out, "-t", 1, *EXACT, *args, stdin=request)
    assert worst_error(np.load(out), expected) < F32_ERROR


# Around the ends of a frame (160), a row (320), a token (640) and the window.
@pytest.mark.parametrize("samples", [961, 9599, 9600, 9601, 9760, 9921, 31680, 31999, 32000])
def test_a_recording_of_any_length(samples, folder, oracle, tmp_path):
    sound = write_sound(tmp_path / "in.wav", samples / RATE)
    expect_the_same(folder, oracle, [("user", [sound, "What is this?"])], tmp_path)


@pytest.mark.parametrize("args", [[], ["--max-batch-tokens", 7], ["-d", "reference"]])
def test_several_recordings_in_several_turns(args, folder, oracle, tmp_path):
    first, second = write_sound(tmp_path / "1.wav", 0.77), write_sound(tmp_path / "2.wav", 1.3, seed=1)
    shortest = write_sound(tmp_path / "3.wav", 321 / RATE)
    turns = [
        ("system", "Listen."),
        ("user", ["Is ", first, second, " one tune?"]),
        ("assistant", "No."),
        ("user", [shortest, first]),
    ]
    expect_the_same(folder, oracle, turns, tmp_path, *args)


def test_tokens_that_only_the_tokenizers_config_lists(tmp_path):
    moved = write_qwen2_audio(tmp_path / "moved")
    tokenizer, config = (
        json.loads((moved / f"{name}.json").read_text()) for name in ("tokenizer", "tokenizer_config")
    )
    config["added_tokens_decoder"] = {
        str(token.pop("id")): token for token in map(dict, tokenizer["added_tokens"][::-1])
    }
    del tokenizer["added_tokens"][3:]
    (moved / "tokenizer.json").write_text(json.dumps(tokenizer))
    (moved / "tokenizer_config.json").write_text(json.dumps(config))
    text = "<|audio_bos|><|AUDIO|><|audio_eos|><|im_end|>"
    expected = AutoProcessor.from_pretrained(moved).tokenizer.encode(text)
    assert triga("tokenize", moved, "-p", text)["ids"] == expected
    assert len(expected) == 4


def test_text_alone(folder, oracle, tmp_path):
    expect_the_same(folder, oracle, [("user", "Hello")], tmp_path)


@pytest.mark.parametrize("save_original_format", [False, True])
def test_a_folder_as_transformers_saves_it(save_original_format, oracle, tmp_path):
    model, processor = oracle
    model.save_pretrained(tmp_path / "saved", save_original_format=save_original_format)
    processor.save_pretrained(tmp_path / "saved")
    expect_the_same(tmp_path / "saved", oracle, [("user", [write_sound(tmp_path / "in.wav", 1)])], tmp_path)


@pytest.mark.parametrize(
    ("samples", "message"), [(32001, "hears at most 2 in"), (320, "needs more than 0.02")]
)
def test_a_recording_that_does_not_fit_is_refused(samples, message, folder, tmp_path):
    error = refusal("infer", folder, "--audio", write_sound(tmp_path / "in.wav", samples / RATE), "-p", "Hi")
    assert "in.wav" in error
    assert message in error
