"""Images and audio in chats, with tiny models."""

import base64
import contextlib
import json
import select
import socket

import pytest
from models.speech_models import write_qwen2_audio, write_sound
from models.vision_models import write_picture, write_vision_model
from server.clients import (
    HELLO,
    call,
    connect,
    held_request,
    metric,
    openai_client,
    read_reply,
    request_bytes,
    wait_until_idle,
)
from server.serving import PATIENCE, serving
from support.programs import refusal, triga

CHAT = "/v1/chat/completions"
GREEDY = {"temperature": 0, "max_tokens": 8}


@pytest.fixture(scope="module")
def seer(tmp_path_factory):
    return write_vision_model(tmp_path_factory.mktemp("seer"))


@pytest.fixture(scope="module")
def server(seer, tmp_path_factory):
    with serving(seer, "-t", 1, env={"TRIGA_HOME": tmp_path_factory.mktemp("store")}) as running:
        yield running


def url_part(url):
    return {"type": "image_url", "image_url": {"url": url}}


def image_part(file):
    return url_part(f"data:image/{file.suffix[1:]};base64,{base64.b64encode(file.read_bytes()).decode()}")


def audio_part(file):
    return {
        "type": "input_audio",
        "input_audio": {"data": base64.b64encode(file.read_bytes()).decode(), "format": "wav"},
    }


def asking(*parts):
    return [{"role": "user", "content": [*parts, {"type": "text", "text": "What is it?"}]}]


def answered_by(command, model, *options):
    return triga(command, model, *options, "-p", "What is it?", "--temperature", 0, "--max-tokens", 8)


def test_images_are_answered_as_infer_does_and_counted(server, client, seer, tmp_path):
    files = [
        write_picture(tmp_path / f"a.{suffix}", seed=i) for i, suffix in enumerate(["png", "jpeg", "webp"])
    ]
    options = [word for file in files for word in ("--image", file)]
    expected = answered_by("infer", seer, *options)
    messages = asking(*map(image_part, files))
    names = ("prompt_tokens_total", "media_seconds_total")
    before = [metric(server, name) for name in names]

    reply = client.chat.completions.create(model=str(seer), messages=messages, **GREEDY)
    assert reply.choices[0].message.content == expected["text"]
    assert reply.usage.prompt_tokens == len(expected["prompt_token_ids"])
    assert reply.timings["media_time"] > 0
    counted = [metric(server, name) - old for name, old in zip(names, before, strict=True)]
    assert counted == pytest.approx([reply.usage.prompt_tokens, reply.timings["media_time"]])

    chunks = list(client.chat.completions.create(model=str(seer), messages=messages, stream=True, **GREEDY))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected["text"]
    assert chunks[-1].timings["media_time"] == 0
    assert call(server, "/tokenize", {"messages": messages}).json()["tokens"] == expected["prompt_token_ids"]
    assert answered_by("run", seer, *options, "--url", server.url)["text"] == expected["text"]


def test_audio_is_answered_as_infer_does(start, tmp_path):
    model, file = write_qwen2_audio(tmp_path), write_sound(tmp_path / "a.wav", 1)
    server, expected = start(model), answered_by("infer", model, "--audio", file)
    with openai_client(server) as client:
        reply = client.chat.completions.create(
            model=str(model), messages=asking(audio_part(file)), n=2, **GREEDY
        )
    assert [choice.message.content for choice in reply.choices] == [expected["text"]] * 2
    assert reply.usage.prompt_tokens == len(expected["prompt_token_ids"])
    assert answered_by("run", model, "--audio", file, "--url", server.url)["text"] == expected["text"]


def test_no_url_is_fetched_and_no_path_is_read(start, server, tmp_path):
    listener = start(write_qwen2_audio(tmp_path))
    picture, sound = write_picture(tmp_path / "a.png"), write_sound(tmp_path / "a.wav", 1)
    with socket.create_server(("127.0.0.1", 0)) as mock:
        host = f"127.0.0.1:{mock.getsockname()[1]}"
        for target, file in ((server, picture), (listener, sound)):
            for place in (
                f"http://{host}/a",
                f"https://{host}/a;base64,AAAA",
                f"//{host}/a",
                file.as_uri(),
                str(file),
            ):
                if file == picture:
                    parts = [url_part(place), {"type": "image", "image": place}]
                else:
                    parts = [
                        {"type": "input_audio", "input_audio": {"data": place}},
                        {"type": "audio", "audio": place},
                    ]
                parts.append({"type": parts[1]["type"], "name": place, "bytes": place})
                for part in parts:
                    for route in (CHAT, "/tokenize"):
                        assert (
                            "messages[0].content[0]"
                            in call(target, route, {"messages": asking(part)}).error(400)["message"]
                        )
        assert select.select([mock], [], [], 0)[0] == []
    assert metric(listener, "steps_total") == 0


def test_a_bad_part_is_refused_before_a_stream_begins(server, seer, tmp_path):
    good, cut = write_picture(tmp_path / "good.png"), tmp_path / "cut.png"
    cut.write_bytes(good.read_bytes()[:200])
    for part in (
        image_part(cut),
        url_part("data:image/png;base64,"),
        url_part("data:image/png;base64,!!"),
        audio_part(write_sound(tmp_path / "a.wav", 1)),
    ):
        body = {"messages": asking(image_part(good), part), "stream": True}
        assert "messages[0].content[1]" in call(server, CHAT, body).error(400)["message"]
    assert "cut.png" in refusal("run", seer, "--image", cut, "-p", "Hi", "--url", server.url)
    wait_until_idle(server)


def test_a_file_of_many_megabytes_is_taken(server, tmp_path):
    file = write_picture(tmp_path / "a.jpeg")
    expected = call(server, CHAT, {"messages": asking(image_part(file))} | GREEDY).json()["choices"]
    file.write_bytes(file.read_bytes().ljust(20 << 20, b"\0"))  # as a phone puts a film after a photo
    assert call(server, CHAT, {"messages": asking(image_part(file))} | GREEDY).json()["choices"] == expected


@pytest.mark.full
def test_waiting_media_are_limited_together(start, seer, tmp_path):
    server = start(seer, "--max-num-seqs", 1, "--max-model-len", 32768, "-d", "reference")
    body = {"messages": asking(*[image_part(write_picture(tmp_path / "a.png", 8, 8))] * 64), "max_tokens": 1}
    fitting = 2**20 // (64 * 5 * 64)  # images, tiles, patches
    with held_request(server, max_num_seqs=1), contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(fitting + 1)]
        for connection in connections:
            connection.sendall(request_bytes(CHAT, body))
        (refused,), _, _ = select.select(connections, [], [], PATIENCE)
        assert read_reply(refused).error(429)["code"] == "server_busy"
    wait_until_idle(server)
    assert call(server, CHAT, {"messages": asking(image_part(tmp_path / "a.png"))} | GREEDY).status == 200


def test_a_store_of_several_kinds(start, seer, tiny, tmp_path):
    for name, folder in (("sees", seer), ("reads", tiny), ("hears", write_qwen2_audio(tmp_path))):
        triga("pull", name, "--local-path", folder)
    image = {"messages": asking(image_part(write_picture(tmp_path / "a.png")))} | GREEDY

    def inputs(server):
        return {model["id"]: model["inputs"] for model in call(server, "/v1/models").json()["data"]}

    placed = start("--stage-device", "vision=reference")
    assert inputs(placed) == {"sees": ["text", "image"], "reads": ["text"], "hears": ["text", "audio"]}
    assert len(call(placed, CHAT, image | {"model": "sees"}).json()["ran_on"]) == 2
    for name in ("reads", "hears"):
        assert "takes only text" in call(placed, CHAT, image | {"model": name}).error(400)["message"]

    blind = start("--mmproj", "none")
    assert inputs(blind) == dict.fromkeys(["sees", "reads", "hears"], ["text"])
    assert "no encoder" in call(blind, CHAT, image | {"model": "sees"}).error(400)["message"]
    assert call(blind, CHAT, {"messages": HELLO, "model": "sees"} | GREEDY).status == 200

    header = (stored := (seer / "model.safetensors").read_bytes())[
        8 : 8 + int.from_bytes(stored[:8], "little")
    ]
    spans = [entry["data_offsets"] for name, entry in json.loads(header).items() if "vision_model" in name]
    reserved = [metric(server, "memory_reserved_bytes", model="sees") for server in (placed, blind)]
    assert reserved[0] - reserved[1] > sum(end - begin for begin, end in spans)
