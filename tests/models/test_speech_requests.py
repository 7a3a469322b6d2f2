"""How transcriptions stream, batch, end and fail, on a tiny Whisper with a window of 2 seconds."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
import soundfile
from models.speech_models import BYTES, END, LANGUAGES, RATE, write_sound, write_whisper
from models.speech_requests import transcribe, transcribe_all
from models.test_memory import MIB, peak
from safetensors.numpy import load_file, save_file
from support.programs import refusal, triga

ROWS = 100
NO_SPEECH = END + len(LANGUAGES) + 6
FIRST_TIME = NO_SPEECH + 2
EMBEDDINGS = "model.decoder.embed_tokens.weight"


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def short(tmp_path):
    return write_sound(tmp_path / "short.wav", 1.5)


@pytest.fixture
def long(tmp_path):
    return write_sound(tmp_path / "long.flac", 9, seed=1)


def passes(answer):
    return len({delta["prompt_tokens"] for delta in answer.deltas})


def change_tensors(folder, change):
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")
    return folder


def test_segments_stream_in_order(whisper, long):
    answer = transcribe(whisper, long)
    assert sum(bool(delta["segments"]) for delta in answer.deltas) == len(answer.segments) > 4
    for count, delta in enumerate(answer.deltas, 1):
        assert delta["text"] == "".join(text for _, _, text in delta["segments"])
        assert (delta["generated_tokens"], delta["duration"]) == (count, 9)
    times = [time for start, end, _ in answer.segments for time in (start, end)]
    assert times == sorted(times)
    assert times[0] >= 0
    assert 7 < times[-1] <= 9


@pytest.mark.parametrize("options", [{}, {"kv_blocks": 8}, {"prefix_cache_blocks": 0}])
def test_a_batch_changes_nothing(options, whisper, short, long):
    requests = [
        {"audio": long},
        {"audio": short, "prompt": "enough to fill a block", "logprobs": 1},
        {"audio": short, "timestamps": True, "temperature": 0.9, "seed": 3},
        {"audio": long, "language": "fr", "repetition_penalty": 1.3},
    ]
    answers, engine = transcribe_all(whisper, requests, **options)
    assert answers == [transcribe(whisper, **request) for request in requests]
    assert engine["largest_batch"] > 1
    assert (engine["preemptions"] > 0) == ("kv_blocks" in options)


@pytest.mark.parametrize("request_options", [{}, {"prompt": "some words"}])
@pytest.mark.parametrize("options", [{}, {"prefix_cache_blocks": 0}])
def test_detecting_the_language_encodes_nothing_twice(request_options, options, whisper, short):
    [answer], engine = transcribe_all(whisper, [{"audio": short, **request_options}], **options)
    assert answer.language in LANGUAGES
    assert engine["encoding_steps"] == 1


def test_an_abort_anywhere_ends_only_its_request(whisper, long):
    whole = transcribe(whisper, long)
    end_of_a_pass = whole.tokens.index(END) + 1
    counts = [1, end_of_a_pass - 1, end_of_a_pass, end_of_a_pass + 1, 3 * end_of_a_pass, len(whole.tokens)]
    answers, _ = transcribe_all(whisper, [{"audio": long, "abort_after": count} for count in counts])
    assert [answer.deltas for answer in answers] == [whole.deltas[:count] for count in counts]


def test_max_tokens_counts_every_window(whisper, short, long):
    for audio in [short, long]:
        whole = transcribe(whisper, audio)
        limits = range(1, min(len(whole.tokens), 45))
        answers, _ = transcribe_all(whisper, [{"audio": audio, "max_tokens": limit} for limit in limits])
        for limit, answer in zip(limits, answers, strict=True):
            assert (answer.tokens, answer.finish_reason) == (whole.tokens[:limit], "length")
        assert answers[-1].text[:3] == whole.text[:3] != ""
        assert transcribe(whisper, audio, max_tokens=len(whole.tokens)) == whole


def test_sampling(whisper, short):
    def text(**options):
        return transcribe(whisper, short, **options).text

    greedy = text()
    assert greedy == text(temperature=0, seed=5) == text(top_k=1)
    assert greedy != text(temperature=2, seed=1) == text(temperature=2, seed=1) != text(temperature=2, seed=2)
    assert len({text(top_k=20, seed=seed) for seed in range(4)}) > 1
    assert "q" not in greedy
    assert "q" in text(logit_bias=[[BYTES.index("q"), 15]])
    assert "Q" not in text(logit_bias=[[BYTES.index("Q"), 100]])  # it is suppressed


@pytest.mark.parametrize("seed", range(4))
def test_any_tokens_make_progress_and_ordered_segments(seed, whisper, tmp_path):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 5 * RATE, 6) / RATE
    requests = [
        {"audio": write_sound(tmp_path / f"{i}.wav", length), "temperature": 8, "seed": i, "timestamps": True}
        for i, length in enumerate(lengths)
    ]
    for length, answer in zip(lengths, transcribe_all(whisper, requests)[0], strict=True):
        times = [0, *(time for start, end, _ in answer.segments for time in (start, end)), length]
        assert answer.finish_reason == "stop"
        assert times == sorted(times)
        assert answer.text == "".join(text for _, _, text in answer.segments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stop": ["a"]}, "stop does not apply"),
        ({"stop_token_ids": [5]}, "stop_token_ids does not apply"),
        ({"ignore_eos": True}, "ignore_eos does not apply"),
        ({"json_schema": "{}"}, "json_schema does not apply"),
        ({"skip_special_tokens": False}, "skip_special_tokens does not apply"),
        ({"temperature": -1}, "temperature is -1"),
        ({"language": "english"}, "is not one of this model's: en, de, fr, ja"),
        ({"prompt": "x" * 31}, "the prompt has 32 tokens, and this speech model takes at most 31"),
        ({"prompt": "<|0.20|>"}, "one of the model's control tokens"),
    ],
)
def test_refusals(options, message, whisper, short):
    assert message in transcribe(whisper, short, **options).error


def test_silence_has_no_words_and_no_language(whisper, long, tmp_path):
    silence = np.random.default_rng(0).integers(-1, 2, 4 * RATE, np.int16)
    soundfile.write(tmp_path / "silence.wav", silence, RATE)
    answer = transcribe(whisper, tmp_path / "silence.wav")
    assert (answer.text, answer.segments, answer.language, answer.finish_reason) == ("", [], "", "stop")

    soundfile.write(tmp_path / "late.wav", np.append(silence, soundfile.read(long, dtype="int16")[0]), RATE)
    late, prompt = transcribe(whisper, tmp_path / "late.wav"), transcribe(whisper, long)
    assert (late.text, late.language) == (prompt.text, prompt.language)
    assert late.segments[0][0] == pytest.approx(prompt.segments[0][0] + 4)


@pytest.mark.parametrize(("doubts", "is_sure", "is_steady"), list(product([False, True], repeat=3)))
def test_dropping_words_takes_doubt_of_speech_and_a_second_sign(doubts, is_sure, is_steady, short, tmp_path):
    def set_confidence(tensors):
        tensors[EMBEDDINGS][:END] *= 1 if is_sure else 0.05
        tensors[EMBEDDINGS][NO_SPEECH, 1] = 50 if doubts else -20

    if is_steady:
        soundfile.write(short, np.random.default_rng(0).normal(0, 0.1, 2 * RATE), RATE)
    answer = transcribe(change_tensors(write_whisper(tmp_path / "model"), set_confidence), short)
    assert min(answer.tokens) < END
    assert (bool(answer.text), answer.finish_reason) == (not doubts or (is_sure and not is_steady), "stop")


def test_a_clip_that_runs_out_of_room_is_heard_again_in_segments(short, tmp_path):
    answer = transcribe(
        write_whisper(tmp_path / "model", ends=False), short, logit_bias=[[FIRST_TIME + 1, 1]]
    )
    assert max(answer.tokens[:63]) < FIRST_TIME <= answer.tokens[65]
    assert answer.text
    assert (answer.segments, answer.finish_reason) == ([], "stop")


def test_a_loop_that_no_retry_ends_is_reported(tmp_path):
    def only_say_a(tensors):
        tensors[EMBEDDINGS][BYTES.index("a"), 1] = 100

    model = change_tensors(write_whisper(tmp_path / "model"), only_say_a)
    [answer], engine = transcribe_all(model, [{"audio": write_sound(tmp_path / "in.wav", 3)}])
    assert (answer.segments, answer.finish_reason, passes(answer)) == (
        [(0, 2, "a"), (2, 3, "a")],
        "length",
        10,
    )
    assert "words may be missing from 2.00 to 3.00 seconds" in engine["log"]


def test_damage_late_in_a_file_ends_the_request_with_an_error(whisper, long):
    content = bytearray(long.read_bytes())
    content[-9000:-8000] = bytes(1000)
    long.write_bytes(content)
    answer = transcribe(whisper, long)
    assert answer.finish_reason == "error"
    assert "long.flac" in answer.error
    assert answer.segments


@pytest.mark.full
@pytest.mark.unsanitized
def test_an_hour_needs_about_the_memory_of_a_minute(tmp_path):
    model = write_whisper(tmp_path / "model", seconds=30)

    def peak_for(minutes):
        dither = np.random.default_rng(0).integers(-1, 2, minutes * 60 * RATE, np.int16)
        soundfile.write(tmp_path / "in.wav", dither, RATE)
        return peak("infer", model, "--audio", tmp_path / "in.wav", "-t", "1")

    assert peak_for(60) < peak_for(1) + 16 * MIB  # the hour's file alone has 110 MiB


def test_the_profile_is_summed_over_the_windows(whisper, short, long):
    result = triga("infer", whisper, "--audio", short)
    profile = result["profile"]
    assert 0 < profile["media_time"] < profile["media_time"] + profile["prompt_time"] <= profile["ttft"]
    assert profile["prompt_tokens"] == ROWS + len(result["prompt_token_ids"])

    result = triga("infer", whisper, "--audio", long)
    profile, windows = result["profile"], result["token_ids"].count(END)
    assert (profile["prompt_tokens"], result["ran_on"]) == (windows * (ROWS + 1), {"CPU": 1})
    assert profile["generated_tokens"] == len(result["token_ids"])
    decoded = profile["decoding_speed"] * profile["decode_time"]
    assert decoded == pytest.approx(profile["generated_tokens"] - windows)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config", {"encoder_attention_heads": 5}, "among 5 encoder_attention_heads"),
        ("config", {"decoder_attention_heads": 5}, "among 5 decoder_attention_heads"),
        ("config", {"decoder_layers": 1}, "no part of a whisper model"),
        ("config", {"encoder_layers": 3}, "has no tensor for encoder.layers.2"),
        ("config", {"activation_function": "relu"}, "relu"),
        ("config", {"max_source_positions": 50}, "chunk_length is 2 seconds"),
        ("generation_config", {"max_initial_timestamp_index": -1}, "max_initial_timestamp_index is -1"),
        ("generation_config", {"suppress_tokens": list(range(-1, 999))}, "leave it no token"),
        ("preprocessor_config", {"feature_size": 128}, "feature_size is 128"),
        ("preprocessor_config", {"n_fft": 1}, "n_fft is 1"),
        ("preprocessor_config", {"feature_extractor_type": "Other"}, "only WhisperFeatureExtractor"),
        ("preprocessor_config", None, "preprocessor_config.json"),
        ("tokenizer", {"added_tokens": []}, "<|endoftext|> is missing"),
    ],
)
def test_a_folder_that_does_not_fit_together(file, changes, message, whisper, short, tmp_path):
    path = shutil.copytree(whisper, tmp_path / "model") / f"{file}.json"
    if changes is None:
        path.unlink()
    else:
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    assert message in refusal("infer", path.parent, "--audio", short)
