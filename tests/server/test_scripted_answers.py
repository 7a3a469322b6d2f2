"""Stops, reasoning, tool calls and failures, from models that are built to say just what a test needs."""

import json

import openai
import pytest
from server.clients import HELLO, call, events, held_request, metric, openai_client, wait_until_idle
from server.tiny_models import scripted_model

PARAMETERS = {"type": "object", "properties": {"town": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]
CALL = ('<tool_call>\n{"name": "weather", ', '"arguments": {"town": "Os', 'lo", "days": 2}}\n</tool_call>')
SECOND_CALL = '\n<tool_call>\n{"name": "weather", "arguments": {"town": "Rome"}}\n</tool_call>'


@pytest.fixture
def saying(start, tmp_path):
    return lambda *pieces, **options: start(scripted_model(tmp_path, pieces, **options))


def answer(server, messages=HELLO, **fields):
    """The choice, which the official client must put together from a stream just the same."""

    def essence(choice):
        message = choice.message
        calls = [(c.type, c.function.name, c.function.arguments) for c in message.tool_calls or []]
        return choice.finish_reason, message.content or "", getattr(message, "reasoning_content", None), calls

    with openai_client(server) as client:
        request = {"model": client.models.list().data[0].id, "messages": messages}
        request["extra_body"] = {"temperature": 0, "max_tokens": 100} | fields
        (whole,) = client.chat.completions.create(**request).choices
        with client.chat.completions.stream(**request) as stream:
            assert essence(stream.get_final_completion().choices[0]) == essence(whole)
    return whole


def test_stops_match_on_text(saying):
    server = saying("Alice", "!", " Why", "?\n", "Alice:", " So")
    assert answer(server, stop="\n").message.content == "Alice! Why?"
    assert answer(server, stop=["Alice:"]).message.content == "Alice! Why?\n"
    assert answer(server, stop=["So long"]).message.content == "Alice! Why?\nAlice: So"


def test_a_character_in_byte_tokens_is_streamed_whole_or_marked_as_cut(saying):
    pieces = [bytes([byte]) for byte in "𡢣".encode()]
    server = saying(*pieces)
    stream = call(server, "/v1/completions", {"prompt": "\n", "temperature": 0, "stream": True}).body
    assert [json.loads(chunk)["choices"][0]["text"] for chunk in events(stream)[:-1]] == ["𡢣", ""]
    cut = call(server, "/v1/chat/completions", {"messages": HELLO, "max_tokens": 2, "logprobs": True})
    (choice,) = cut.json()["choices"]
    assert choice["message"]["content"] == "\ufffd"
    assert [(t["token"], t["bytes"]) for t in choice["logprobs"]["content"]] == [
        (r"bytes:\xf0", [0xF0]),
        (r"bytes:\xa1", [0xA1]),
    ]


def test_thinking_goes_to_its_own_field(saying):
    server = saying("<think>", "Let me see.", "</think>", "Yes.")
    message = answer(server).message
    assert (message.reasoning_content, message.content) == ("Let me see.", "Yes.")


def test_the_opening_tag_may_be_in_the_prompt(saying):
    server = saying("Let me see.", "</think>", "Yes.")
    message = answer(server, chat_template_kwargs={"opens_thinking": True}).message
    assert (message.reasoning_content, message.content) == ("Let me see.", "Yes.")


def test_think_tags_that_are_merely_mentioned_stay_text(saying):
    message = answer(saying("Write ", "<think>", " and ", "</think>", ".")).message
    assert message.content == "Write <think> and </think>."
    assert not message.model_extra


def test_json_follows_the_reasoning(saying):
    server = saying("<think>", "Not JSON.", "</think>", "Nor this.")
    form = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"const": {"a": 1}}}}
    message = answer(server, response_format=form).message
    assert (message.reasoning_content, json.loads(message.content)) == ("Not JSON.", {"a": 1})


def test_parallel_calls_come_as_strings_and_can_be_sent_back(saying):
    server = saying(*CALL, SECOND_CALL)
    choice = answer(server, tools=TOOLS)
    first, second = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert list(json.loads(first.function.arguments).items()) == [("town", "Oslo"), ("days", 2)]
    assert (second.function.name, json.loads(second.function.arguments)) == ("weather", {"town": "Rome"})
    assert first.id != second.id

    results = [{"role": "tool", "tool_call_id": made.id, "content": "Sunny"} for made in (first, second)]
    chat = {"messages": [*HELLO, choice.message.model_dump(), *results], "tools": TOOLS}
    ids = call(server, "/v1/chat/completions/render", chat).json()["token_ids"]
    assert '{"town": "Oslo", "days": 2}' in call(server, "/detokenize", {"tokens": ids}).json()["prompt"]


def test_a_call_that_ends_the_thinking_is_made(saying):
    (made,) = answer(saying("<think>", "I will ask.", *CALL, "</think>"), tools=TOOLS).message.tool_calls
    assert json.loads(made.function.arguments) == {"town": "Oslo", "days": 2}


def test_a_call_that_is_only_thought_about_is_not_made(saying):
    choice = answer(saying("<think>", *CALL, " Or not.", "</think>", "No need."), tools=TOOLS)
    assert (choice.finish_reason, choice.message.content) == ("stop", "No need.")
    assert choice.message.reasoning_content == "".join(CALL) + " Or not."


def test_a_failure_ends_its_request_alone(saying):
    server = saying("Fine", " until", " now", breaks=True)
    (x,) = call(server, "/tokenize", {"prompt": "x"}).json()["tokens"]
    with held_request(server, n=1, logit_bias={x: 100}), openai_client(server) as client:
        assert call(server, "/v1/completions", {"prompt": "\n", "n": 3}).error(500)["code"] == "numeric_error"
        stream = client.completions.create(model=client.models.list().data[0].id, prompt="\n", stream=True)
        assert [next(stream).choices[0].text for _ in range(3)] == ["Fine", " until", " now"]
        with pytest.raises(openai.APIError) as failed:
            next(stream)
        assert (failed.value.type, failed.value.code) == ("server_error", "numeric_error")
        assert metric(server, "requests_running") == 1
    wait_until_idle(server)
    reply = call(server, "/v1/completions", {"prompt": "\n", "max_tokens": 2})
    assert reply.json()["choices"][0]["text"] == "Fine until"
