"""Two servers behind vllm-router, with its cache-aware policy. docs/router.md tells what these show."""

import contextlib
import http.client
import json
import random
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from server.clients import (
    ENDLESS,
    HELLO,
    begin_reply,
    call,
    connect,
    events,
    metric,
    request_bytes,
    wait_until_idle,
)
from server.serving import eventually

pytestmark = pytest.mark.full

CHAT = "/v1/chat/completions"
BLOCK_TOKENS = 32
JSON = {"Content-Type": "application/json"}  # the router insists on it
KEYED = JSON | {"Authorization": "Bearer sesame"}


@dataclass
class Router:
    address: tuple

    def healthy_workers(self):
        return {w["url"] for w in call(self, "/workers").json()["workers"] if w["is_healthy"]}


@pytest.fixture
def route_to():
    """Starts a router that lasts until the test ends."""

    def start_router(workers, *args):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            router, metrics_port = Router(one.getsockname()), other.getsockname()[1]
        command = [Path(sys.executable).with_name("vllm-router"), "--policy", "cache_aware", *args]
        command += ["--host", "127.0.0.1", "--port", router.address[1], "--prometheus-port", metrics_port]
        command += ["--worker-startup-check-interval", 1, "--health-check-interval-secs", 1]
        command += ["--cb-failure-threshold", 2, "--cb-timeout-duration-secs", 5]
        command += ["--worker-urls", *(worker.url for worker in workers)]
        process = stack.enter_context(subprocess.Popen(list(map(str, command))))
        stack.callback(process.kill)

        def is_ready():
            assert process.poll() is None
            with contextlib.suppress(ConnectionRefusedError):
                return call(router, "/readiness").status == 200

        eventually(is_ready)
        return router

    with contextlib.ExitStack() as stack:
        yield start_router


@pytest.fixture
def workers(start, tiny):
    return [start(tiny, "--grace", 0) for _ in range(2)]


def answered(worker, headers):
    """How many chat requests it has answered."""
    lines = call(worker, "/metrics", headers=headers).body.decode().splitlines()
    sample = f'triga_http_requests_total{{route="{CHAT}",status="200"}} '
    return sum(int(line.removeprefix(sample)) for line in lines if line.startswith(sample))


class Chat:
    """A conversation that starts like no other, and is several blocks long from its first turn."""

    def __init__(self, router, seed, headers=JSON):
        self.router, self.headers = router, headers
        self.messages = [{"role": "system", "content": random.Random(seed).randbytes(150).hex()}]
        self.prompt_tokens = 0

    def take_turn(self, workers):
        """Which of the workers answered, and whether it had every whole block of the last turn's prompt."""
        before = [answered(worker, self.headers) for worker in workers]
        self.messages.append({"role": "user", "content": "Go on."})
        body = {"messages": self.messages, "max_tokens": 4, "temperature": 0}
        reply = call(self.router, CHAT, body, self.headers).json()
        self.messages.append(reply["choices"][0]["message"])

        def answerers():
            return [w for w, count in zip(workers, before, strict=True) if answered(w, self.headers) > count]

        (worker,) = eventually(answerers)
        earlier, self.prompt_tokens = self.prompt_tokens, reply["usage"]["prompt_tokens"]
        cached_tokens = reply["usage"]["prompt_tokens_details"]["cached_tokens"]
        return worker, cached_tokens > max(earlier - BLOCK_TOKENS, 0)


@contextlib.contextmanager
def endless_stream(router, headers=JSON):
    with connect(router) as connection:
        connection.sendall(request_bytes("/v1/completions", ENDLESS | {"stream": True}, headers))
        with begin_reply(connection) as response:
            assert response.readline().startswith(b"data: ")
            yield response


def one_chat_on_each(router, workers, headers=JSON):
    """Pairs of a chat and its worker. Idle workers tie, and the first wins, so a stream keeps it busy."""
    first, second = Chat(router, 1, headers), Chat(router, 2, headers)
    first_home, _ = first.take_turn(workers)
    with endless_stream(router, headers):
        second_home, cached = second.take_turn(workers)
    assert (second_home is first_home, cached) == (False, False)
    return [(first, first_home), (second, second_home)]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_chat_stays_with_its_cache_until_its_worker_stops(workers, route_to, ending):
    router = route_to(workers)
    chats = one_chat_on_each(router, workers)
    for _ in range(5):
        for chat, home in chats:
            assert chat.take_turn(workers) == (home, True)
    for chat, home in chats:
        assert metric(home, "cached_tokens_total") > 2 * chat.prompt_tokens

    (moving, stopped), (staying, survivor) = chats
    stopped.process.send_signal(ending)
    stopped.process.wait()
    # At once, before a health check has noticed.
    turns = [chat.take_turn([survivor]) for chat in (moving, moving, staying)]
    assert turns == [(survivor, False), (survivor, True), (survivor, True)]
    eventually(lambda: router.healthy_workers() == {survivor.url})
    assert [call(router, path).status for path in ("/health", "/readiness")] == [503, 200]


def test_a_client_that_leaves_the_router_frees_the_worker(start, tiny, route_to):
    worker = start(tiny)
    with endless_stream(route_to([worker])):
        assert metric(worker, "requests_running") > 0
    wait_until_idle(worker)
    assert metric(worker, "requests_total") == metric(worker, "requests_total", finish_reason="abort")


def test_a_stream_ends_in_an_error_when_its_worker_stops(start, tiny, route_to):
    worker = start(tiny, "--grace", 0)
    with endless_stream(route_to([worker])) as response:
        worker.process.terminate()
        last = events(response.read().removeprefix(b"\n"))[-1]
    assert json.loads(last)["error"]["code"] == "server_shutting_down"
    assert worker.process.wait() == 0


def test_a_stream_is_cut_when_its_worker_dies(start, tiny, route_to):
    worker = start(tiny)
    with endless_stream(route_to([worker])) as response:
        worker.process.kill()
        worker.process.wait()
        with pytest.raises(http.client.IncompleteRead):
            response.read()


def test_the_workers_check_each_client_s_key_and_origin_but_not_its_host(start, tiny, route_to):
    workers = [start(tiny, "--api-key", "sesame") for _ in range(2)]
    router = route_to(workers)
    body = {"messages": HELLO, "max_tokens": 1}
    for _ in range(5):  # refusals must not count as a worker's failures
        call(router, CHAT, body, JSON).error(401)
        call(router, CHAT, body, KEYED | {"Origin": "http://page.example"}).error(403)
    assert call(router, CHAT, body, KEYED | {"Host": "router.example"}).status == 200
    for chat, home in one_chat_on_each(router, workers, KEYED):
        assert chat.take_turn(workers) == (home, True)
    call(router, "/tokenize", {"prompt": "Hi"}, KEYED).error(401)


def test_the_router_s_own_key_opens_only_the_routes_that_it_does_not_know(start, tiny, route_to):
    router = route_to([start(tiny, "--api-key", "sesame")], "--api-key", "sesame")
    assert call(router, "/tokenize", {"prompt": "Hi"}, JSON).json()["tokens"]
    call(router, CHAT, {"messages": HELLO, "max_tokens": 1}, JSON).error(401)
