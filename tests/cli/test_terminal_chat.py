"""`infer` on a terminal."""

import re
import time

import pexpect
import pytest
from support.programs import TRIGA, triga

PROMPT = "\n> "
LEFT, UP = "\x1b[D", "\x1b[A"


@pytest.fixture
def start(smollm, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("LC_ALL", "C")
    started = []

    def start(*args):
        command = ["infer", str(smollm), "--temperature", "0", "--verbose", *args]
        started.append(pexpect.spawn(str(TRIGA), command, encoding="utf-8", timeout=200))
        started[-1].expect_exact(PROMPT)
        return started[-1]

    yield start
    for chat in started:
        chat.close(force=True)


def say(chat, keys):
    chat.send(keys + "\r")
    chat.expect_exact(PROMPT)
    return chat.before


def prompt_tokens(shown):
    return int(re.search(r"prefill +(\d+) tokens", shown)[1])


def test_it_remembers_until_cleared_and_edits_lines(start):
    chat = start("--max-tokens", "3")
    first = prompt_tokens(say(chat, "Hi 🦙 there"))
    assert prompt_tokens(say(chat, UP)) > first
    assert "cleared" in say(chat, "/clar" + LEFT * 2 + "e")
    assert prompt_tokens(say(chat, UP * 3)) == first
    say(chat, "/clear")
    assert prompt_tokens(say(chat, "Hi  there")) < first  # so the emoji did arrive
    chat.sendeof()
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0


def test_ctrl_c_stops_the_answer_and_not_the_program(start):
    chat = start()
    chat.send("Write a very long story about a dragon.\r")
    chat.expect(r"dragon\.\s+\w+ \w+")
    chat.sendintr()
    chat.expect_exact(PROMPT)
    assert "stopped" in chat.before

    chat.send("half a thought")
    chat.expect_exact("thought")
    chat.sendintr()
    chat.expect_exact(PROMPT)
    say(chat, "/clear")
    assert "Paris" in say(chat, "What is the capital of France?")


def test_a_full_context_is_reported_and_the_chat_goes_on(start):
    chat = start("--max-model-len", "48")
    assert "the context holds 48" in say(chat, "word " * 40)
    assert "Paris" in say(chat, "What is the capital of France?")


def test_a_paste_is_one_message_with_its_tabs(start, smollm):
    chat = start("--max-tokens", "1")
    pasted = prompt_tokens(say(chat, "def f():\r\treturn 1\rWhat is this?"))
    expected = triga("infer", smollm, "-p", "def f():\n\treturn 1\nWhat is this?", "--max-tokens", 1)
    assert pasted == len(expected["prompt_token_ids"])


def test_ctrl_c_while_the_terminal_is_stalled(start):
    chat = start()
    chat.send("Write a very long story about a dragon.\r")
    chat.expect(r"dragon\.\s+\w+ \w+")
    chat.sendcontrol("s")
    time.sleep(0.5)  # for the next write to block
    chat.sendintr()
    chat.expect_exact(PROMPT)
    assert "error" not in chat.before
