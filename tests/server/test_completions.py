"""Chats and completions on a model with random weights: the fields, the shapes, and what is refused."""

import itertools
import json
import math
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openai
import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from server.clients import HELLO, call, events, held_request, metric, openai_client, wait_until_idle
from support.programs import triga

CHAT, COMPLETE = "/v1/chat/completions", "/v1/completions"
BODIES = {CHAT: {"messages": HELLO}, COMPLETE: {"prompt": "Hello"}}
STEADY = {"temperature": 0, "max_tokens": 12, "ignore_eos": True}
TIMINGS = {"ttft", "media_time", "prompt_time", "prompt_tokens", "cached_tokens", "prefill_speed"}
TIMINGS |= {"decode_time", "generated_tokens", "decoding_speed"}


def ask(server, path, **fields):
    return call(server, path, BODIES[path] | STEADY | fields).json()


def chunks(server, path, **fields):
    reply = call(server, path, BODIES[path] | STEADY | fields | {"stream": True})
    assert reply.headers["Content-Type"] == "text/event-stream"
    *data, last = events(reply.body)
    assert last == "[DONE]"
    return [json.loads(chunk) for chunk in data]


def text_of(choice):
    return (
        choice["text"] if "text" in choice else choice.get("message", choice.get("delta")).get("content", "")
    )


def texts(server, path, **fields):
    return [text_of(choice) for choice in ask(server, path, **fields)["choices"]]


def tokens(server, **fields):
    return ask(server, COMPLETE, logprobs=0, **fields)["choices"][0]["logprobs"]["tokens"]


def token_id(server, text):
    (only,) = call(server, "/tokenize", {"prompt": text, "add_special_tokens": False}).json()["tokens"]
    return only


def test_replies_have_openais_shapes_and_our_extras(server, tiny):
    for path, shape in ((CHAT, ChatCompletion), (COMPLETE, Completion)):
        raw = ask(server, path, model=str(tiny), logprobs=True if path == CHAT else 2)
        reply = shape.model_validate(raw, strict=True)
        assert (reply.model, reply.choices[0].finish_reason) == (str(tiny), "length")
        assert reply.usage.total_tokens == reply.usage.prompt_tokens + 12
        assert (set(raw["timings"]), raw["ran_on"]) == (TIMINGS, {"CPU": 1})
        assert raw["timings"]["generated_tokens"] == reply.usage.completion_tokens == 12
        assert reply.id != ask(server, path)["id"]


def test_a_stream_opens_with_the_role_and_finishes_with_our_extras(server):
    first, *middle, last = stream = chunks(server, CHAT)
    assert len({ChatCompletionChunk.model_validate(chunk, strict=True).id for chunk in stream}) == 1
    assert first["choices"][0]["delta"]["role"] == "assistant"
    assert not any(chunk["choices"][0]["finish_reason"] or "timings" in chunk for chunk in middle)
    assert (last["choices"][0]["finish_reason"], set(last["timings"]), last["ran_on"]) == (
        "length",
        TIMINGS,
        {"CPU": 1},
    )


@pytest.mark.parametrize(
    "flags",
    [
        {"temperature": 0},
        {"temperature": 1.5, "top_k": 5},
        {"temperature": 1, "top_p": 0.5, "min_p": 0.2},
        {"temperature": 1, "top_k": 3, "repetition_penalty": 0.5},
        {"temperature": 0, "presence_penalty": -2, "frequency_penalty": 1},
    ],
)
def test_sampling_is_the_command_lines(server, tiny, flags):
    flags = flags | {"seed": 7, "max_tokens": 24}
    options = itertools.chain(*((f"--{name.replace('_', '-')}", value) for name, value in flags.items()))
    expected = triga("infer", tiny, "-p", "Hello", "-t", 1, *options)
    assert texts(server, CHAT, **flags, ignore_eos=False) == [expected["text"]]


@pytest.mark.parametrize("path", BODIES)
def test_each_joined_stream_equals_its_choice(server, path):
    fields = {"n": 3, "temperature": 1, "seed": 5, "max_tokens": 40}
    whole = texts(server, path, **fields)
    pieces = [chunk["choices"][0] for chunk in chunks(server, path, **fields)]
    assert ["".join(text_of(p) for p in pieces if p["index"] == i) for i in range(3)] == whole
    assert sorted(p["index"] for p in pieces if p["finish_reason"]) == [0, 1, 2]
    assert len(set(whole)) == 3
    assert texts(server, path, **fields | {"n": 1}) == whole[:1]


def test_without_a_seed_choices_differ(server):
    assert len(set(texts(server, COMPLETE, n=4, temperature=1, max_tokens=30))) == 4


@pytest.mark.parametrize("path", BODIES)
def test_the_usage_chunk_comes_only_when_asked(server, path):
    assert all(chunk["choices"] and "usage" not in chunk for chunk in chunks(server, path))
    *others, last = chunks(server, path, n=2, stream_options={"include_usage": True})
    assert all(chunk["usage"] is None for chunk in others)
    assert (last["choices"], last["usage"]["completion_tokens"]) == ([], 24)
    assert last["usage"]["prompt_tokens"] == ask(server, path)["usage"]["prompt_tokens"]


def test_both_token_limits_are_honoured(server):
    def generated(path, **fields):
        return ask(server, path, **fields)["usage"]["completion_tokens"]

    assert generated(CHAT, max_tokens=None, max_completion_tokens=3) == 3
    assert generated(CHAT, max_tokens=5, max_completion_tokens=3) == 3
    assert generated(COMPLETE, max_tokens=None) == 16


def test_every_form_of_prompt(server):
    words = ["Hello", "The ferry"]
    ids = [item["token_ids"] for item in call(server, f"{COMPLETE}/render", {"prompt": words}).json()]
    alone = [texts(server, COMPLETE, prompt=prompt)[0] for prompt in words]
    assert texts(server, COMPLETE, prompt=ids[1]) == alone[1:]
    assert texts(server, COMPLETE, prompt=ids) == alone
    reply = ask(server, COMPLETE, prompt=words, n=2, echo=True)
    assert [(c["index"], c["text"]) for c in reply["choices"]] == [
        (i, words[i // 2] + alone[i // 2]) for i in range(4)
    ]
    assert reply["usage"]["prompt_tokens"] == sum(map(len, ids))
    assert [choice["timings"]["prompt_tokens"] for choice in reply["choices"][::2]] == list(map(len, ids))
    assert (
        "".join(c["choices"][0]["text"] for c in chunks(server, COMPLETE, echo=True)) == words[0] + alone[0]
    )


def test_chat_logprobs_spell_the_answer(server):
    fields = {"logprobs": True, "top_logprobs": 3, "skip_special_tokens": False, "max_tokens": 30}
    (choice,) = ask(server, CHAT, **fields)["choices"]
    content = choice["logprobs"]["content"]
    assert b"".join(bytes(token["bytes"]) for token in content).decode(errors="replace") == text_of(choice)
    for token in content:
        likeliest = [other["logprob"] for other in token["top_logprobs"]]
        assert likeliest == sorted(likeliest, reverse=True)
        assert (len(likeliest), likeliest[0]) == (3, token["logprob"])
        assert sum(map(math.exp, likeliest)) < 1
    streamed = [chunk["choices"][0]["logprobs"] for chunk in chunks(server, CHAT, **fields)]
    assert [token for part in streamed if part for token in part["content"]] == content


def test_completion_logprobs_have_offsets_and_the_chosen_token(server):
    fields = {"logprobs": 2, "logit_bias": {token_id(server, "x"): 100}, "max_tokens": 4}
    whole = ask(server, COMPLETE, **fields)["choices"][0]["logprobs"]
    assert (whole["tokens"], whole["text_offset"]) == (["x"] * 4, [0, 1, 2, 3])
    assert [top["x"] for top in whole["top_logprobs"]] == whole["token_logprobs"]
    assert {len(top) for top in whole["top_logprobs"]} == {3}
    parts = [chunk["choices"][0]["logprobs"] for chunk in chunks(server, COMPLETE, **fields)]
    assert {key: [item for part in parts for item in part[key]] for key in whole} == whole


def test_stop_tokens_and_end_tokens(server):
    x, end = token_id(server, "x"), token_id(server, "<|im_end|>")
    (choice,) = ask(server, COMPLETE, logit_bias={x: 100}, stop_token_ids=[x])["choices"]
    assert (choice["text"], choice["finish_reason"]) == ("", "stop")
    assert tokens(server, logit_bias={end: 100}, ignore_eos=False) == ["<|im_end|>"]
    assert tokens(server, logit_bias={end: 100}) == ["<|im_end|>"] * 12


def test_one_prompt_in_eight_slots_cold_and_cached(server, client, tiny):
    def answer(_):
        messages = [{"role": "user", "content": "A prompt that no other test has. " * 8}]
        reply = client.chat.completions.create(
            model=str(tiny), messages=messages, temperature=0, max_tokens=20, logprobs=True
        )
        return reply.choices[
            0
        ].logprobs, reply.usage.prompt_tokens - reply.usage.prompt_tokens_details.cached_tokens

    cold, computed = answer(0)
    assert computed > 100
    with ThreadPoolExecutor(8) as pool:
        for logprobs, computed in pool.map(answer, range(8)):
            assert logprobs == cold
            assert computed <= 32
    wait_until_idle(server)


def test_parts_nulls_unknown_fields_and_our_own_reply_are_accepted(server, client, tiny):
    def conversation(content):
        return [{"role": role, "content": content(role)} for role in ("system", "user", "assistant", "user")]

    as_parts = conversation(lambda role: [{"type": "text", "text": role}])
    expected = texts(server, CHAT, messages=conversation(str))
    nulls = dict.fromkeys(["n", "stop", "seed", "tools", "tool_choice", "response_format", "stream", "model"])
    from_a_router = {
        "user": "me",
        "no_stop_trim": False,
        "min_tokens": 0,
        "echo": False,
        "add_generation_prompt": True,
    }
    assert texts(server, CHAT, messages=as_parts, **nulls, **from_a_router) == expected

    ours = (
        client.chat.completions.create(model=str(tiny), messages=HELLO, max_tokens=4, seed=1)
        .choices[0]
        .message
    )
    plain = {"role": "assistant", "content": ours.content}
    assert texts(server, CHAT, messages=[*HELLO, ours.model_dump(), *HELLO]) == texts(
        server, CHAT, messages=[*HELLO, plain, *HELLO]
    )


def test_prompts_around_the_limit(start, tiny):
    with openai_client(start(tiny, "--max-model-len", 64)) as client:

        def complete(size):
            return client.completions.create(
                model=str(tiny), prompt=[9] * size, max_tokens=500, extra_body={"ignore_eos": True}
            )

        for size in (60, 63):
            reply = complete(size)
            assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("length", 64)
        for size in (64, 65):
            with pytest.raises(openai.BadRequestError, match=rf"\b{size}\b.*\b64\b") as refused:
                complete(size)
            assert refused.value.code == "context_length_exceeded"


@pytest.mark.parametrize("path", BODIES)
def test_an_answer_is_held_to_its_schema(server, path):
    schema = {
        "type": "object",
        "properties": {"a": {"enum": [1, "b"]}},
        "required": ["a"],
        "additionalProperties": False,
    }
    form = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    fields = {"prompt": ["One", "Two"], "n": 3, "temperature": 1, "seed": 1, "max_tokens": 300}
    for text in texts(server, path, response_format=form, ignore_eos=False, **fields):
        jsonschema.validate(json.loads(text), schema)
    assert (
        texts(server, path, response_format={"type": "json_object"}, max_tokens=40)[0]
        .lstrip()
        .startswith("{")
    )


def test_a_chat_template_can_be_replaced(start, tiny, tmp_path):
    (tmp_path / "template").write_text("Q: {{ messages[0].content }}")
    server = start(tiny, "--chat-template", tmp_path / "template")
    ids = call(server, f"{CHAT}/render", {"messages": HELLO}).json()["token_ids"]
    assert call(server, "/detokenize", {"tokens": ids}).json() == {"prompt": "Q: Hello"}


@pytest.mark.parametrize(
    ("path", "fields", "code", "words"),
    [
        (CHAT, {"messages": None}, "missing_required_parameter", "messages"),
        (CHAT, {"messages": []}, "invalid_value", "messages is empty"),
        (CHAT, {"messages": [{"content": "x"}]}, "invalid_value", "messages[0]"),
        (CHAT, {"messages": [{"role": "assistant", "function_call": {}}]}, "unsupported_value", "tool_calls"),
        (CHAT, {"temperature": "hot"}, "invalid_value", 'temperature must be a finite number, not "hot"'),
        (CHAT, {"top_p": 7}, "invalid_value", "top_p is 7"),
        (CHAT, {"max_tokens": 0}, "invalid_value", "max_tokens"),
        (CHAT, {"n": 129}, "invalid_value", "from 1 to 128"),
        (CHAT, {"top_logprobs": 2}, "invalid_value", "needs logprobs"),
        (CHAT, {"logprobs": True, "top_logprobs": 21}, "invalid_value", "top_logprobs"),
        (CHAT, {"logit_bias": {"word": 1}}, "invalid_value", "logit_bias"),
        (CHAT, {"logit_bias": {"999999": 1}}, "invalid_value", "999999"),
        (CHAT, {"stream_options": {"include_usage": 1}}, "invalid_value", "stream_options.include_usage"),
        (CHAT, {"functions": [{"name": "f"}]}, "unsupported_parameter", "functions"),
        (CHAT, {"modalities": ["text", "audio"]}, "unsupported_parameter", "modalities"),
        (CHAT, {"add_generation_prompt": False}, "unsupported_parameter", "add_generation_prompt"),
        (CHAT, {"guided_regex": "a+"}, "unsupported_parameter", "guided_regex"),
        (COMPLETE, {"prompt": []}, "invalid_value", "an empty array"),
        (COMPLETE, {"prompt": [1, -2]}, "invalid_value", "prompt[1]"),
        (COMPLETE, {"prompt": ["good", [999999]]}, "invalid_value", "999999"),
        (COMPLETE, {"prompt": ["a"] * 2049}, "limit_exceeded", "2048"),
        (COMPLETE, {"prompt": ["a"] * 17, "n": 128}, "limit_exceeded", "2048"),
        (COMPLETE, {"stop_token_ids": [1] * 1025}, "limit_exceeded", "1024"),
        (COMPLETE, {"logit_bias": dict.fromkeys(range(1025), 1)}, "limit_exceeded", "1024"),
        (COMPLETE, {"suffix": "end"}, "unsupported_parameter", "suffix"),
        (COMPLETE, {"best_of": 2}, "unsupported_parameter", "best_of"),
        (COMPLETE, {"echo": True, "logprobs": 1}, "unsupported_parameter", "echo with logprobs"),
    ],
)
def test_a_refusal_names_its_cause_even_for_a_stream(server, path, fields, code, words):
    error = call(server, path, BODIES[path] | {"stream": True} | fields).error(400)
    assert (error["type"], error["code"]) == ("invalid_request_error", code)
    assert words in error["message"]
    wait_until_idle(server)


def test_a_top_p_of_zero_is_greedy_and_a_blank_stop_is_none(server):
    narrowed = ask(server, COMPLETE, temperature=1, top_p=0, stop="")
    assert text_of(narrowed["choices"][0]) == text_of(ask(server, COMPLETE)["choices"][0])


@pytest.mark.parametrize("path", [CHAT, COMPLETE])
def test_a_schema_beside_json_object_is_enforced(server, path):
    reply = ask(server, path, response_format={"type": "json_object", "schema": {"const": 7}}, max_tokens=200)
    assert json.loads(text_of(reply["choices"][0])) == 7


def test_many_choices_do_not_queue_ahead_of_other_requests(start, tiny):
    server = start(tiny, "--max-num-seqs", 2)
    with held_request(server, max_num_seqs=2, n=100):
        assert metric(server, "requests_running", "requests_waiting") <= 2
    assert [choice["index"] for choice in ask(server, COMPLETE, n=5)["choices"]] == list(range(5))
