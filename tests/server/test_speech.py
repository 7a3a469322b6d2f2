"""/v1/audio/transcriptions and /v1/audio/translations, with a tiny Whisper."""

import re
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from models.speech_models import write_qwen2_audio, write_sound, write_whisper
from server.clients import HELLO, call, connect, events, metric, openai_client, request_bytes, wait_until_idle
from server.serving import eventually, serving
from support.programs import ROOT, refusal, triga

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # as the client calls translations

ROUTE = "/v1/audio/transcriptions"
FORM = {"Content-Type": "multipart/form-data; boundary=edge"}


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return write_sound(tmp_path_factory.mktemp("sound") / "short.flac", 1.5)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    return write_sound(tmp_path_factory.mktemp("sound") / "long.wav", 7, seed=1)


@pytest.fixture(scope="module")
def server(whisper, tmp_path_factory):
    # The length is meant for chat models, and is less than a speech model needs.
    env = {"TRIGA_HOME": tmp_path_factory.mktemp("store")}
    with serving(whisper, "-t", 1, "--max-model-len", 32, env=env) as running:
        yield running


@pytest.fixture
def transcribe(client, whisper):
    return lambda file, **fields: client.audio.transcriptions.create(model=str(whisper), file=file, **fields)


def form(**fields):
    parts = (
        f'--edge\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'.encode()
        + (value if isinstance(value, bytes) else str(value).encode())
        + b"\r\n"
        for name, value in fields.items()
    )
    return b"".join(parts) + b"--edge--\r\n"


def inferred(whisper, file, *options):
    return triga("infer", whisper, "--audio", file, "-t", 1, *options)


def test_the_text_is_what_infer_gives(transcribe, whisper, short, long):
    for file, seconds in ((short, 1.5), (long, 7)):
        expected = inferred(whisper, file)
        reply = transcribe(file)
        assert reply.text == expected["text"] != ""
        assert (reply.usage.type, reply.usage.seconds) == ("duration", seconds)
        assert [language.code for language in reply.languages] == [expected["language"]]
        assert (reply.finish_reason, reply.ran_on) == ("stop", {"CPU": 1})
        assert transcribe(file, response_format="text") == reply.text + "\n"


def test_language_prompt_and_task_reach_the_model(client, transcribe, whisper, long):
    texts = {
        ("--language", "de"): transcribe(long, language="de").text,
        (): transcribe(long).text,
        ("-p", "some words"): transcribe(long, prompt="some words").text,
        ("--translate",): client.audio.translations.create(model=str(whisper), file=long).text,
        ("--temperature", 1, "--seed", 5): transcribe(long, temperature=1, extra_body={"seed": 5}).text,
    }
    for options, text in texts.items():
        assert text == inferred(whisper, long, *options)["text"], options
    assert len(set(texts.values())) == len(texts)


def test_three_formats_have_the_same_segments(client, transcribe, whisper, long):
    expected = inferred(whisper, long, "--timestamps", "--language", "de")["segments"]
    fields = {"language": "de", "timestamp_granularities": ["segment"]}
    reply = transcribe(long, response_format="verbose_json", **fields)
    assert [segment.to_dict() for segment in reply.segments] == expected
    assert (reply.task, reply.language, reply.duration) == ("transcribe", "german", 7)

    cues = [
        (round(s["start"], 3), round(s["end"], 3), s["text"].strip()) for s in expected if s["text"].strip()
    ]
    assert len(cues) >= 3
    for style, head, mark in (("srt", "1\n", ","), ("vtt", "WEBVTT\n\n", ".")):
        text = transcribe(long, response_format=style, **fields)
        time = rf"00:00:(\d\d[{mark}]\d\d\d)"
        found = re.findall(rf"^{time} --> {time}\n(.+)\n\n", text, re.MULTILINE)
        assert text.startswith(head)
        assert [
            (float(a.replace(",", ".")), float(b.replace(",", ".")), said) for a, b, said in found
        ] == cues

    english = client.audio.translations.create(model=str(whisper), file=long, response_format="verbose_json")
    assert (english.task, english.language) == ("translate", "english")


def test_the_names_of_languages_are_whispers():
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    source = (ROOT / "src/server/language_names.cpp").read_text()
    assert dict(re.findall(r",([a-z]+)=([a-z ]+)", source)) == LANGUAGES


def test_a_stream_adds_up_to_the_whole(server, transcribe, long):
    *deltas, done = transcribe(long, stream=True)
    assert len(deltas) > 1
    assert {delta.type for delta in deltas} == {"transcript.text.delta"}
    assert done.type == "transcript.text.done"
    assert "".join(delta.delta for delta in deltas) == done.text == transcribe(long).text
    assert done.usage.total_tokens == done.usage.input_tokens + done.usage.output_tokens
    assert events(call(server, ROUTE, form(file=long.read_bytes(), stream=True), FORM).body)[-1] == "[DONE]"


def test_requests_at_once_get_their_own_texts(server, transcribe, tmp_path):
    files = [write_sound(tmp_path / f"{seed}.wav", 1 + seed, seed=10 + seed) for seed in range(6)]
    names = (
        "transcribed_seconds_total",
        "media_seconds_total",
        "generated_tokens_total",
        "prompt_tokens_total",
    )
    before = [metric(server, name) for name in names]
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(transcribe, files))
    counted = [metric(server, name) - old for name, old in zip(names, before, strict=True)]
    sums = [
        sum(r.timings[key] for r in replies) for key in ("media_time", "generated_tokens", "prompt_tokens")
    ]
    assert counted == pytest.approx([21, *sums])
    assert [reply.text for reply in replies] == [transcribe(file).text for file in files]
    wait_until_idle(server)


@pytest.mark.parametrize(
    ("fields", "code", "said"),
    [
        ({"response_format": "diarized_json"}, "invalid_value", "srt or vtt"),
        (
            {"response_format": "verbose_json", "timestamp_granularities": ["segment", "word"]},
            "unsupported_parameter",
            "by word",
        ),
        ({"timestamp_granularities": ["segment"]}, "invalid_value", "verbose_json"),
        ({"response_format": "srt", "stream": True}, "unsupported_parameter", "stream"),
        ({"include": ["logprobs"]}, "unsupported_parameter", "include"),
        ({"chunking_strategy": {"type": "server_vad"}}, "unsupported_parameter", "chunking_strategy"),
        ({"temperature": "warm"}, "invalid_value", "temperature"),
        ({"temperature": -1}, "invalid_value", "temperature"),
        ({"language": "xx", "stream": True}, "invalid_value", "xx"),
    ],
)
def test_a_bad_field_is_refused_by_name(transcribe, short, fields, code, said):
    with pytest.raises(openai.BadRequestError) as refused:
        transcribe(short, **fields)
    assert refused.value.code == code
    assert said in refused.value.body["message"]


def test_a_bad_file_or_form_is_refused(server, transcribe, long):
    whole = long.read_bytes()
    for content in (b"", b"Dear reader, this is no sound.", whole[: len(whole) // 2]):
        with pytest.raises(openai.BadRequestError, match=r"mine\.wav"):
            transcribe(("mine.wav", content))
    assert call(server, ROUTE, form(language="en"), FORM).error(400)["param"] == "file"
    assert call(server, ROUTE, form(file=whole)[:-9], FORM).error(400)["code"] == "invalid_form"
    assert "multipart/form-data" in call(server, ROUTE, {"file": str(long)}).error(400)["message"]
    assert '"file"' in call(server, ROUTE, form(file=long), FORM).error(400)["message"]  # a path is no sound
    assert call(server, ROUTE, form(file=whole), FORM).json()["text"]


def test_each_route_takes_its_own_kind_of_model(start, server, whisper, short, tmp_path):
    body = {"messages": HELLO, "prompt": "Hi", "input": "Hi"}
    for route in ("/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/tokenize"):
        error = call(server, route, body).error(400)
        assert (error["param"], ROUTE in error["message"]) == ("model", True)
    assert "speech model" in refusal("run", whisper, "--audio", short, "--url", server.url)

    listener = start(write_qwen2_audio(tmp_path))
    error = call(listener, ROUTE, form(file=short.read_bytes()), FORM).error(400)
    assert (error["param"], "input_audio" in error["message"]) == ("model", True)
    assert call(server, "/v1/models").json()["data"][0]["inputs"] == ["audio"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_its_transcription(start, tmp_path, stream):
    server = start(write_whisper(tmp_path, ends=False), "-d", "reference")
    recording = write_sound(tmp_path / "slow.wav", 1800, rate=1000).read_bytes()
    with connect(server) as connection:
        connection.sendall(request_bytes(ROUTE, form(file=recording, stream=stream), FORM))
        eventually(lambda: metric(server, "generated_tokens_total") > 0)
    wait_until_idle(server)
    assert metric(server, "requests_total") == metric(server, "requests_total", finish_reason="abort") == 1
    assert metric(server, "transcribed_seconds_total") == 0


def test_a_form_needs_the_key_and_an_allowed_origin(start, whisper, short):
    server = start(whisper, "--api-key", "sesame", "--allow-origin", "http://app.example")
    body, keyed = form(file=short.read_bytes()), FORM | {"Authorization": "Bearer sesame"}
    for route in (ROUTE, "/v1/audio/translations"):
        assert call(server, route, body, FORM).error(401)["code"] == "invalid_api_key"
        for origin in ("http://other.example", "null"):
            assert (
                call(server, route, body, keyed | {"Origin": origin}).error(403)["code"]
                == "origin_not_allowed"
            )
    reply = call(server, ROUTE, body, keyed | {"Origin": "http://app.example"})
    assert reply.headers["Access-Control-Allow-Origin"] == "http://app.example"
    with openai_client(server, "sesame") as client:
        assert client.audio.transcriptions.create(model=str(whisper), file=short).text == reply.json()["text"]
