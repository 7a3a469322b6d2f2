"""Images and recordings through the Python package and the C API, against the command line."""

import base64
import dataclasses

import pytest
from models.speech_models import write_qwen2_audio, write_sound, write_whisper
from models.vision_models import write_picture, write_vision_model
from support import programs

pytestmark = pytest.mark.unsanitized

GREEDY = ("--temperature", 0, "-t", 1)


@pytest.fixture(scope="module")
def seer(tmp_path_factory):
    return write_vision_model(tmp_path_factory.mktemp("seer"))


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def greedy(triga):
    return triga.SamplingParams(temperature=0, max_tokens=8)


def asking(*parts):
    return [{"role": "user", "content": [*parts, {"type": "text", "text": "What is it?"}]}]


def command_lines_answer(model, *media):
    return programs.triga("infer", model, *media, "-p", "What is it?", "--max-tokens", 8, *GREEDY)


def test_an_image_by_path_by_bytes_and_by_url(triga, seer, greedy, tmp_path):
    file = write_picture(tmp_path / "pïcture.png")
    wanted = command_lines_answer(seer, "--image", file)
    data = file.read_bytes()
    url = {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(data).decode()}"},
    }
    parts = [*map(triga.Media.image, [file, str(file), data, bytearray(data), memoryview(data)]), url]
    with triga.LLM(seer, threads=1) as llm:
        results = llm.chat([asking(part) for part in parts], greedy)
        assert llm.tokenize_chat(asking(parts[0])) == wanted["prompt_token_ids"]
    assert [result.outputs[0].token_ids for result in results] == [wanted["token_ids"]] * len(parts)
    assert results[0].prompt_token_ids == wanted["prompt_token_ids"]
    assert results[0].profile.media_time > 0
    assert (results[0].outputs[0].segments, results[0].outputs[0].language) == ([], None)


def test_images_keep_their_order(triga, seer, greedy, tmp_path):
    wide, tall = write_picture(tmp_path / "a.png", 120, 30), write_picture(tmp_path / "b.jpeg", 30, 120)
    wanted = command_lines_answer(seer, "--image", wide, "--image", tall)
    first, second = triga.Media.image(wide.read_bytes()), triga.Media.image(tall)
    with triga.LLM(seer, threads=1) as llm:
        same, swapped = llm.chat([asking(first, second), asking(second, first)], greedy)
    assert same.prompt_token_ids == wanted["prompt_token_ids"] != swapped.prompt_token_ids
    assert same.outputs[0].token_ids == wanted["token_ids"]


def test_audio_in_a_chat(triga, greedy, tmp_path):
    model, file = write_qwen2_audio(tmp_path / "model"), write_sound(tmp_path / "a.flac", 1)
    with triga.LLM(model, threads=1) as llm:
        (result,) = llm.chat(asking(triga.Media.audio(file)), greedy)
    assert result.outputs[0].token_ids == command_lines_answer(model, "--audio", file)["token_ids"]


def test_the_encoder_has_options_of_its_own(triga, seer, greedy, tmp_path):
    question = asking(triga.Media.image(write_picture(tmp_path / "a.png")))
    with triga.LLM(seer, "cpu", threads=1, stage_devices={"vision": "reference"}) as llm:
        assert len(llm.chat(question, greedy)[0].ran_on) == 2
        assert {device.kind for device in llm.info().devices} == {"cpu", "reference"}
    with triga.LLM(seer, threads=1, mmproj="none") as llm, pytest.raises(triga.Error, match=r"a\.png"):
        llm.chat(question, greedy)
    with pytest.raises(triga.Error, match="audio"):
        triga.LLM(seer, stage_devices={"audio": "cpu"})


def test_bad_images_are_named(triga, seer, greedy, tmp_path):
    file = write_picture(tmp_path / "half.png")
    file.write_bytes(file.read_bytes()[:100])
    refusals = [
        (triga.Media.image(file), "invalid_file", r"half\.png is cut off"),
        (triga.Media.image(b""), "invalid_file", r"messages\[0\]\.content\[0\] is empty"),
        (triga.Media.image(tmp_path / "absent.png"), "not_found", r"absent\.png"),
        # A program may pass on a stranger's JSON, so only a Media names a file.
        ({"type": "image", "image": str(file)}, "invalid_argument", "data URL"),
    ]
    with triga.LLM(seer, threads=1) as llm:
        for part, kind, words in refusals:
            with pytest.raises(triga.Error, match=words) as caught:
                llm.chat(asking(part), greedy)
            assert caught.value.kind == kind
        with pytest.raises(TypeError, match="path or bytes, not int"):
            llm.chat(asking(triga.Media.image(7)), greedy)
        with pytest.raises(TypeError, match="cannot hold a bytes"):
            llm.chat(asking(b"\x89PNG"), greedy)


@pytest.mark.parametrize(
    ("seconds", "options", "flags"),
    [
        (1, {}, []),
        (1, {"timestamps": True, "prompt": "Troms"}, ["--timestamps", "-p", "Troms"]),
        (5, {"language": "de", "translate": True}, ["--language", "de", "--translate"]),
    ],
)
def test_it_transcribes_as_the_command_does(triga, whisper, seconds, options, flags, tmp_path):
    file = write_sound(tmp_path / "a.wav", seconds)
    wanted = programs.triga("infer", whisper, "--audio", file, *flags, *GREEDY)
    params = triga.SamplingParams(temperature=0)
    with triga.LLM(whisper, threads=1) as llm:
        results = llm.transcribe([file, triga.Media.audio(file)], params, **options)
        results += llm.transcribe(file.read_bytes(), params, **options)
        steps = list(llm.stream_transcribe(str(file), params, **options))
    assert len(results) == 3
    for result in results:
        (answer,) = result.outputs
        assert (answer.text, answer.token_ids) == (wanted["text"], wanted["token_ids"])
        segments = [{"id": i} | dataclasses.asdict(each) for i, each in enumerate(answer.segments)]
        assert segments == wanted["segments"]
        assert (answer.language, result.profile.audio_duration) == (wanted["language"], seconds)
        assert result.prompt_token_ids == wanted["prompt_token_ids"]
    assert bool(answer.segments) == bool(options)
    assert [segment for step in steps for segment in step.segments] == answer.segments


def test_bad_transcriptions_are_refused(triga, whisper, tmp_path):
    file = write_sound(tmp_path / "a.wav", 1)
    with triga.LLM(whisper, threads=1) as llm:
        with pytest.raises(triga.Error, match="the audio is cut off"):
            llm.transcribe(file.read_bytes()[:1000])
        with pytest.raises(triga.Error, match="xx"):
            llm.transcribe(file, language="xx")
        with pytest.raises(TypeError, match="no option 'task'"):
            llm.transcribe(file, task="translate")
