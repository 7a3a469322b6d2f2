"""`triga run`, through a server and without one."""

import re
import socket

import pexpect
import pytest
from server.serving import serving
from support.programs import TRIGA, refusal, run, triga

KEY = "a-key"
QUESTION = ("-p", "Name a colour.", "--temperature", 0, "--max-tokens", 6)


@pytest.fixture(scope="module")
def server(smollm):
    with serving(smollm, "--api-key", KEY, "--max-model-len", 256) as running:
        yield running


@pytest.fixture
def deaf_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_the_answer_is_the_same_with_a_server_or_without(server, smollm, deaf_url):
    remote = triga("run", smollm, *QUESTION, env={"TRIGA_URL": server.url, "TRIGA_API_KEY": KEY})
    local = run("run", smollm, *QUESTION, env={"TRIGA_URL": deaf_url})
    assert (remote["ran_on"], remote["profile"]["generated_tokens"]) == ({"CPU": 1}, 6)
    assert server.url.endswith(remote["server"])
    assert local.stdout.decode() == remote["text"] + "\n"
    assert b"running in this process" in local.stderr

    shown = run("run", smollm, *QUESTION, "--url", f"{server.url}/v1/", "--api-key", KEY, "-t", 1)
    assert shown.stdout == local.stdout
    assert b"ran on CPU at" in shown.stderr
    assert b"options for loading are ignored" in shown.stderr


def test_a_server_that_is_named_has_to_answer(server, smollm, deaf_url):
    named = ("--url", server.url, "--api-key", KEY)
    assert "connection to the server" in refusal("run", smollm, *QUESTION, "--url", deaf_url)
    assert "needs a key" in refusal("run", smollm, *QUESTION, env={"TRIGA_URL": server.url})
    assert "does not have" in refusal("run", "other", *QUESTION, *named)
    assert "256" in refusal("run", smollm, "-p", "word " * 300, *named)


def start_chat(server, model, *args):
    args = ["run", str(model), "--url", server.url, "--api-key", KEY, "--temperature", "0", *args]
    return pexpect.spawn(str(TRIGA), args, encoding="utf-8", timeout=200)


def test_a_second_turn_finds_the_first_in_the_cache(server, smollm):
    with start_chat(server, smollm, "--verbose", "--max-tokens", "30") as chat:
        for message in ("What is 1 + 1?", "And 2 + 2?"):
            chat.expect_exact("\n> ")
            chat.send(message + "\r")
        chat.expect_exact("\n> ")
        assert int(re.search(r"(\d+) cached", chat.before)[1]) == 64


def test_ctrl_c_stops_an_answer_and_not_the_chat(server, smollm):
    with start_chat(server, smollm) as chat:
        chat.expect_exact("\n> ")
        chat.send("Tell a very long story about a lighthouse.\r")
        chat.expect(r"lighthouse\.\s+\w+ \w+")
        chat.sendintr()
        chat.expect_exact("The answer was stopped.")
        chat.expect_exact("\n> ")
        chat.sendeof()
        chat.expect(pexpect.EOF)
    assert chat.exitstatus == 0
