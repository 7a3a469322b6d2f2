"""Whole chats, against apply_chat_template."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from text.chat.probe import chat_probe
from transformers import PreTrainedTokenizerFast

# Prints all that a template is given.
EVERYTHING = """\
{{ bos_token }}{{ [unk_token, sep_token, documents, mood] }}
{% for tool in tools or [] %}
  {{ tool | tojson(indent=2) }}
{% endfor %}
{% for message in messages %}
<|im_start|>{{ message.role }} {{ message }}
  {% for call in message.tool_calls %}
    {{- call.function.arguments | tojson }}
  {% endfor %}
{{ message.content | trim + eos_token }}
{% endfor %}
{{ 'go' if add_generation_prompt }}"""

# No template here prints ¤, so each one in the output came from the request.
TEXTS = st.lists(st.sampled_from([*" \n\\'\"aé¤🦙\x00", "<|im_end|>", "{{ 1 }}"]), max_size=5).map("".join)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(-1e300, 1e300) | TEXTS
OBJECTS = st.dictionaries(TEXTS, SCALARS | st.lists(SCALARS, max_size=2), max_size=3)


def function_with(**members):
    function = st.fixed_dictionaries({"name": TEXTS, **members})
    return st.fixed_dictionaries({"type": st.just("function"), "function": function})


MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool", "¤"]), "content": TEXTS},
    optional={
        "reasoning": st.none() | TEXTS,
        "tool_calls": st.none()
        | st.lists(function_with(arguments=OBJECTS.map(json.dumps)), min_size=1, max_size=2),
    },
)
REQUESTS = st.fixed_dictionaries(
    {"messages": st.lists(MESSAGES, min_size=1, max_size=3)},
    optional={
        "tools": st.lists(function_with(parameters=OBJECTS), max_size=2),
        "chat_template_kwargs": st.fixed_dictionaries({"mood": TEXTS}),
    },
)


@pytest.fixture(scope="module")
def oracle(smollm):
    return PreTrainedTokenizerFast.from_pretrained(smollm)


@pytest.fixture(scope="module")
def render(smollm):
    with chat_probe(smollm) as render:
        yield render


@pytest.mark.parametrize("source", [None, EVERYTHING], ids=["the model's", "everything"])
@given(chat=REQUESTS, add_generation_prompt=st.booleans())
def test_chats(oracle, render, source, chat, add_generation_prompt):
    messages = copy.deepcopy(chat["messages"])
    for call in (call for message in messages for call in message.get("tool_calls") or []):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    expected = oracle.apply_chat_template(
        messages,
        tools=chat.get("tools"),
        chat_template=source,
        tokenize=False,
        add_generation_prompt=add_generation_prompt,
        **chat.get("chat_template_kwargs", {}),
    )
    replacement = {"template": source} if source else {}
    ours = render(chat, add_generation_prompt=add_generation_prompt, **replacement)
    assert ours["text"] == expected

    own_text = bytearray(expected.encode())
    for begin, end in ours["literal"]:
        own_text[begin:end] = bytes(end - begin)
    assert "¤" not in own_text.decode()
    adds_system_message = source is None and messages[0]["role"] != "system"
    assert own_text.count(b"<|im_end|>") == len(messages) + adds_system_message
