"""Many mixed requests, good, bad and abandoned, leave nothing behind."""

import json
import random
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from models.random_models import random_model
from server.clients import (
    begin_reply,
    call,
    connect,
    events,
    metric,
    read_reply,
    request_bytes,
    wait_until_idle,
)
from server.serving import eventually

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
CONTEXT = 512
# More clients than places and too few blocks, so that requests queue and are paused, and prefixes evicted.
CLIENTS = 8
CRAMPED = ("--max-num-seqs", 4, "--block-size", 8, "--kv-blocks", CONTEXT // 8, "--max-batch-tokens", 32)
WORDS = ["the", "sea", "ship", "light", "north", "17", "naïve", "灯台", "🌊", "<|im_end|>", '"', "\n"]


@pytest.fixture(scope="module")
def model(smollm, tmp_path_factory):
    """Random weights under a real tokenizer and template."""
    folder = tmp_path_factory.mktemp("soak")
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    random_model(
        "llama", vocab_size=49152, max_position_embeddings=CONTEXT, eos_token_id=2, **shape
    ).save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(smollm / name, folder)
    return folder


def text(chance):
    """Starts in one of a few ways, for the prefix cache to find."""
    opening = random.Random(chance.randrange(6)).choices(WORDS, k=chance.choice([0, 12, 60]))
    return " ".join(opening + chance.choices(WORDS, k=chance.randint(1, 10)))


def sampling(chance):
    options = {
        "temperature": chance.choice([0, 1.5]),
        "top_k": 40,
        "top_p": 0.9,
        "frequency_penalty": 0.5,
        "logit_bias": {"2": 10},  # the end token
        "stop": ["e", " s"],
        "n": chance.randint(2, 4),
    }
    chosen = {name: value for name, value in options.items() if chance.random() < 0.15}
    return chosen | {"seed": chance.getrandbits(31), "max_tokens": chance.randint(1, 10)}


def fresh_schema(chance):
    """Never the same twice, so that a cache without a bound would show."""
    value = chance.choice(
        [
            {"type": "string", "maxLength": chance.randint(1, 40)},
            {"type": "integer", "minimum": -chance.randrange(999), "maximum": chance.randrange(99999)},
            {"enum": chance.sample(WORDS, 3)},
            {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "maxItems": 2},
        ]
    )
    name = f"k{chance.getrandbits(24):x}"
    return {"type": "object", "properties": {name: value}, "required": [name], "additionalProperties": False}


def chat(chance):
    roles = ["system", "user", "assistant", "user"][chance.randrange(2) : chance.choice([2, 2, 4])]
    messages = [
        {"role": role, "content": text(chance)[: 40 if index else None]} for index, role in enumerate(roles)
    ]
    logprobs = {"logprobs": True, "top_logprobs": 3} if chance.random() < 0.1 else {}
    return CHAT, {"messages": messages, **logprobs, **sampling(chance)}


def completion(chance):
    prompt = chance.choice([text(chance), [text(chance), text(chance)], chance.sample(range(49152), 9)])
    return COMPLETIONS, {"prompt": prompt, "echo": chance.random() < 0.2, **sampling(chance)}


def structured(chance):
    path, body = chance.choice([chat, completion])(chance)
    form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": fresh_schema(chance)}}
    body.pop("stop", None)
    return path, body | {"response_format": form if chance.random() < 0.8 else {"type": "json_object"}}


def with_tools(chance):
    function = {"name": "look", "parameters": fresh_schema(chance)}
    named = {"type": "function", "function": {"name": "look"}}
    return CHAT, {
        "messages": [{"role": "user", "content": text(chance)[:40]}],
        "tools": [{"type": "function", "function": function}],
        "tool_choice": chance.choice(["auto", "none", "required", named]),
        "seed": chance.getrandbits(31),
        "max_tokens": chance.choice([4, 4, 60]),
    }


def generation(chance):
    path, body = chance.choices([chat, completion, structured, with_tools], [4, 3, 2, 1])[0](chance)
    return path, body | {"stream": chance.random() < 0.5}


def complete(server, chance):
    path, body = generation(chance)
    with connect(server) as connection:
        connection.sendall(request_bytes(path, body))
        reply = read_reply(connection)
    assert reply.status == 200, (body, reply.body)
    *chunks, last = events(reply.body) if body["stream"] else (reply.body, "[DONE]")
    assert last == "[DONE]", body
    endings = [choice["finish_reason"] for chunk in chunks for choice in json.loads(chunk)["choices"]]
    prompts = 2 if isinstance(body.get("prompt"), list) and isinstance(body["prompt"][0], str) else 1
    assert sum(map(bool, endings)) == prompts * body.get("n", 1), body


def look_up(server, chance):
    """Several on one connection."""
    requests = [
        ("/health", None),
        ("/v1/models", None),
        ("/", None),
        ("/tokenize", {"prompt": text(chance)}),
        ("/detokenize", {"tokens": chance.sample(range(49152), 5)}),
        (f"{CHAT}/render", chat(chance)[1]),
    ]
    with connect(server) as connection:
        for path, body in chance.sample(requests, 3):
            connection.sendall(request_bytes(path, body))
            assert read_reply(connection).status == 200, (path, body)


def abandon(server, chance):
    """Under load, one that has been sent may be in the planner, the queue, its prompt or its answer."""
    path, body = generation(chance)
    stage = chance.choice(["connected", "sending", "sent", "planned", "answering", "others served"])
    body |= {"max_tokens": CONTEXT, "ignore_eos": True, "stream": body["stream"] or stage != "others served"}
    data = request_bytes(path, body)
    with connect(server) as connection:
        if chance.random() < 0.5:  # a reset, as from a client that was killed
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.sendall(data[: {"connected": 0, "sending": chance.randrange(len(data))}.get(stage)])
        if stage == "others served":
            complete(server, chance)
        elif stage in ("planned", "answering"):
            with begin_reply(connection) as response:
                assert response.status == 200, (body, response.read())
                for _ in range(12 if stage == "answering" else 0):
                    response.readline()


def offend(server, chance):
    path, body = chat(chance)
    whole = json.dumps(body).encode()
    unknown_keyword = {"name": "answer", "schema": fresh_schema(chance) | {"$dynamicRef": "#node"}}
    status, request = chance.choice(
        [
            (400, (path, whole[: chance.randrange(len(whole))])),
            (400, (path, b"\xff" + chance.randbytes(chance.randrange(2000)))),
            (400, (path, b"[" * 5000)),
            (400, (path, body | {"temperature": "hot"})),
            (400, (path, body | {"top_p": 7})),
            (400, (path, body | {"messages": []})),
            (400, (path, body | {"messages": [{"role": "user", "content": "word " * CONTEXT}]})),
            (
                400,
                (path, body | {"response_format": {"type": "json_schema", "json_schema": unknown_keyword}}),
            ),
            (400, (path, body | {"tool_choice": "required"})),
            (400, (COMPLETIONS, {"prompt": [[1, 2], [10**6]]})),
            (400, ("/v1/embeddings", {"input": []})),
            (403, (path, body, {"Origin": f"http://{chance.getrandbits(32)}.example"})),
            (404, (path, body | {"model": f"model-{chance.getrandbits(32)}"})),
            (404, (f"/{chance.getrandbits(32)}", body)),
            (405, (path,)),
            (413, (path, b"", {"Content-Length": 2**40})),
        ]
    )
    call(server, *request).error(status)


def soak(server, seeds):
    """Each seed decides one client's visit."""

    def visit(seed):
        chance = random.Random(seed)
        chance.choices([complete, abandon, offend, look_up], [10, 5, 4, 1])[0](server, chance)

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(visit, seeds))
    wait_until_idle(server)


def descriptors(server):
    return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))


def status_field(server, name):
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def check_that_every_path_was_taken(server):
    for reason in ("stop", "length", "abort"):
        assert metric(server, "requests_total", finish_reason=reason) > 0, reason
    assert metric(server, "cached_tokens_total") > 0
    assert metric(server, "preemptions_total") > 0
    assert metric(server, "requests_total", finish_reason="error") == 0
    assert metric(server, "kv_blocks") == CONTEXT // 8


def test_a_few_hundred_requests_free_every_block_and_descriptor(start, model):
    server = start(model, *CRAMPED)
    at_rest = descriptors(server)
    soak(server, range(300))
    check_that_every_path_was_taken(server)
    eventually(lambda: descriptors(server) <= at_rest)


@pytest.mark.full
@pytest.mark.unsanitized
def test_ten_thousand_requests_leave_memory_flat(start, model):
    server = start(model, *CRAMPED)
    at_rest = descriptors(server)
    soak(server, range(2000))  # fills the caches and the allocator's arenas
    kibibytes, threads = status_field(server, "VmRSS"), status_field(server, "Threads")

    soak(server, range(2000, 12_000))
    check_that_every_path_was_taken(server)
    eventually(lambda: descriptors(server) <= at_rest)
    assert status_field(server, "Threads") == threads
    # A leak of 200 bytes a request would exceed this.
    assert status_field(server, "VmRSS") - kibibytes < 2048
