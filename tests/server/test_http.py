"""HTTP itself: framing, limits, timeouts, clients that leave or lag, and shutting down."""

import contextlib
import json
import select
import signal
import socket

import pytest
from server.clients import (
    ENDLESS,
    HELLO,
    begin_reply,
    call,
    connect,
    events,
    held_request,
    metric,
    read_reply,
    read_to_end,
    request_bytes,
    send,
    wait_until_idle,
)
from server.serving import PATIENCE, eventually
from support.programs import refusal

MIB = 1 << 20
SHORT = {"prompt": "Hi", "max_tokens": 3, "ignore_eos": True}
# Some 1.5 kB for each token.
WORDY = {"messages": HELLO, "logprobs": True, "top_logprobs": 20, "ignore_eos": True}
CHUNKED = {"Content-Length": None, "Transfer-Encoding": "chunked"}


def tokens_in(reply):
    return reply.json()["usage"]["completion_tokens"]


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_one_connection_serves_replies_streams_and_errors(server):
    with connect(server) as connection:
        for body, status in ((SHORT, 200), (SHORT | {"stream": True}, 200), (b"{", 400), (SHORT, 200)):
            connection.sendall(request_bytes("/v1/completions?x=1", body))
            assert read_reply(connection).status == status
        connection.sendall(request_bytes("/health", method="HEAD"))
        assert read_reply(connection, "HEAD").headers["Content-Length"] != "0"
        connection.sendall(request_bytes("/health", headers={"Connection": "close"}))
        assert read_to_end(connection).startswith(b"HTTP/1.1 200 OK\r\n")


def test_pipelined_requests_are_answered_in_order(server):
    with connect(server) as connection:
        last = request_bytes("/health", headers={"Connection": "close"})
        connection.sendall(request_bytes("/v1/completions", SHORT) + request_bytes("/nothing") + last)
        statuses = [part[:3] for part in read_to_end(connection).split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"200", b"404", b"200"]


def test_a_chunked_request_may_come_a_byte_at_a_time(server):
    body = json.dumps(SHORT).encode()
    data = request_bytes("/v1/completions", chunk(body[:9]) + chunk(body[9:]) + chunk(b""), CHUNKED)
    with connect(server) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in data:
            connection.sendall(bytes([byte]))
        assert tokens_in(read_reply(connection)) == 3


def test_a_client_that_expects_to_continue_is_told_to(server):
    head, blank, body = request_bytes("/v1/completions", SHORT, {"Expect": "100-continue"}).partition(
        b"\r\n\r\n"
    )
    with connect(server) as connection:
        connection.sendall(head + blank)
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert tokens_in(read_reply(connection)) == 3


def test_an_http_1_0_stream_ends_with_its_connection(server):
    reply = send(server, request_bytes("/v1/completions", SHORT | {"stream": True}).replace(b"/1.1", b"/1.0"))
    assert (reply.headers["Transfer-Encoding"], events(reply.body)[-1]) == (None, "[DONE]")


def test_routes_and_methods(server):
    assert call(server, "/v1/nothing").error(404)["code"] == "unknown_url"
    wrong = call(server, "/v1/completions")
    assert (wrong.error(405)["code"], wrong.headers["Allow"]) == ("method_not_allowed", "POST")


def post(body, headers=None):
    return request_bytes("/v1/completions", body, headers)


BAD_REQUESTS = {
    "not HTTP": (lambda: b"\x16\x03\x01 hello\r\n\r\n", 400, "invalid_http"),
    "no host": (lambda: request_bytes("/health", headers={"Host": None}), 400, "invalid_http"),
    "two lengths": (lambda: post(b"{}", {"content-length": 3}), 400, "invalid_http"),
    "length and chunks": (lambda: post(b"{}", {"Transfer-Encoding": "chunked"}), 400, "invalid_http"),
    "another coding": (lambda: post(b"{}", {"Transfer-Encoding": "gzip"}), 400, "invalid_http"),
    "compressed": (lambda: post(b"{}", {"Content-Encoding": "gzip"}), 400, "invalid_http"),
    "bad chunk": (lambda: post(b"zz\r\n{}\r\n", CHUNKED), 400, "invalid_http"),
    "GET with a body": (lambda: request_bytes("/health", b"{}", method="GET"), 400, "invalid_http"),
    "long header": (lambda: post(SHORT, {"X": "a" * 33000}), 400, "header_too_large"),
    "many headers": (lambda: post(SHORT, {f"X{i}": "a" * 90 for i in range(400)}), 400, "header_too_large"),
    "endless chunk line": (lambda: post(b"1;" + b"a" * MIB, CHUNKED), 400, "header_too_large"),
    "announced too large": (
        lambda: post(b"", {"Content-Length": 32 * MIB + 1, "Expect": "100-continue"}),
        413,
        "request_too_large",
    ),
    "sent too large": (lambda: post(b" " * (32 * MIB + 1)), 413, "request_too_large"),
    "chunks too large": (lambda: post(chunk(b" " * MIB) * 33, CHUNKED), 413, "request_too_large"),
    "empty": (lambda: post(b""), 400, "invalid_json"),
    "cut off": (lambda: post(b'{"prompt": "H'), 400, "invalid_json"),
    "not UTF-8": (lambda: post(b'{"prompt": "\xff"}'), 400, "invalid_json"),
    "no object": (lambda: post([SHORT]), 400, "invalid_value"),
    "deep": (lambda: post(b"[" * 200_000), 400, "limit_exceeded"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_is_refused_and_the_next_is_served(server, name):
    make, status, code = BAD_REQUESTS[name]
    assert send(server, make()).error(status)["code"] == code
    assert tokens_in(call(server, "/v1/completions", SHORT)) == 3


def test_a_request_at_the_limits_is_served(server):
    assert tokens_in(send(server, post(json.dumps(SHORT).encode().ljust(32 * MIB), {"X": "a" * 32000}))) == 3


def test_bodies_in_progress_are_limited_together(start, tiny):
    server = start(tiny, "--client-timeout", PATIENCE)
    all_but_a_byte = post(b" " * 16 * MIB)[:-1]
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(17)]
        for connection in connections:
            with contextlib.suppress(ConnectionError):
                connection.sendall(all_but_a_byte)
        refused, _, _ = select.select(connections, [], [], PATIENCE)
        assert "256 MiB" in read_reply(refused[0]).error(429)["message"]
        assert call(server, "/health").status == 200
    eventually(lambda: call(server, "/v1/completions", SHORT).status == 200)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_is_cancelled_whether_queued_or_running(start, tiny, stream):
    server = start(tiny, "--max-num-seqs", 2)
    with held_request(server, max_num_seqs=2, stream=stream):
        with held_request(server, max_num_seqs=2, stream=stream):
            eventually(lambda: metric(server, "requests_waiting") == 2)
        eventually(lambda: metric(server, "requests_waiting") == 0)
        assert metric(server, "requests_running") == 2
    wait_until_idle(server)
    assert metric(server, "requests_total", finish_reason="abort") == 4
    assert metric(server, "http_requests_total", status="499") == 2


def test_a_full_queue_refuses_at_once_and_still_reports(start, tiny):
    server = start(tiny, "--max-queue", 1)
    with held_request(server):
        reply = call(server, "/v1/completions", SHORT)
        assert (reply.error(429)["code"], reply.headers["Retry-After"]) == ("queue_full", "1")
        assert call(server, "/health").status == call(server, "/v1/models").status == 200
    wait_until_idle(server)
    assert [tokens_in(call(server, "/v1/completions", SHORT)) for _ in range(20)] == [3] * 20


def test_health_and_metrics_answer_while_every_worker_is_busy(start, tiny, tmp_path):
    (tmp_path / "slow").write_text(
        "{% if messages[0].content == 'Hello' %}"
        "{% for i in range(2000) %}{% for j in range(1000) %}{% endfor %}{% endfor %}{% endif %}."
    )
    server = start(tiny, "--chat-template", tmp_path / "slow")
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            connection = stack.enter_context(connect(server))
            connection.sendall(request_bytes("/v1/chat/completions/render", {"messages": HELLO}))
        assert call(server, "/health").status == 200
        assert metric(server, "http_requests_in_progress") > 0
    wait_until_idle(server)


def test_sequences_in_progress_are_limited_together(server):
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(connect(server)).sendall(
                post(ENDLESS | {"prompt": ["Hi"] * 16, "n": 128, "max_tokens": 2000})
            )
        eventually(lambda: metric(server, "requests_running", "requests_waiting") == 4 * 16)
        assert "8192" in call(server, "/v1/completions", SHORT).error(429)["message"]
    wait_until_idle(server)


def test_connections_are_limited_and_an_idle_one_gives_way(start, tiny):
    server = start(tiny, "--max-connections", 2)
    with connect(server) as first, connect(server) as second:
        for connection in (first, second):
            connection.sendall(post(ENDLESS | {"stream": True}))
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert call(server, "/health").error(429)["code"] == "too_many_connections"

    server = start(tiny, "--max-connections", 1, "--client-timeout", 10 * PATIENCE)
    with connect(server) as idle:
        eventually(lambda: call(server, "/health").status == 200)
        assert read_to_end(idle) == b""


def test_clients_that_dawdle_are_timed_out(start, tiny):
    server = start(tiny, "--client-timeout", 0.5)
    with contextlib.ExitStack() as stack:

        def sending(data):
            connection = stack.enter_context(connect(server))
            connection.sendall(data)
            return connection

        beginnings = (b"", post(SHORT)[:20], post(SHORT)[:-1], request_bytes("/health"))
        silent, in_header, in_body, idle = map(sending, beginnings)
        assert read_reply(idle).status == 200
        assert (
            read_reply(in_header).error(408)["code"]
            == read_reply(in_body).error(408)["code"]
            == "request_timeout"
        )
        assert read_to_end(silent) == read_to_end(idle) == b""


@pytest.mark.parametrize(("timeout", "is_too_far_behind"), [(0.2, False), (10 * PATIENCE, True)])
def test_a_client_that_does_not_read_holds_nothing_up_and_is_dropped(start, tiny, timeout, is_too_far_behind):
    server = start(tiny, "--client-timeout", timeout)
    # The first stream fills the sockets' buffers and stays below the limit on what is unsent.
    body = WORDY | {"stream": True, "n": 16, "max_tokens": 30000 if is_too_far_behind else 300}
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(server.address)
        connection.sendall(request_bytes("/v1/chat/completions", body))
        assert tokens_in(call(server, "/v1/completions", SHORT)) == 3
        # Once the server has closed its socket, what we send is refused.
        with pytest.raises(ConnectionError):
            eventually(lambda: connection.sendall(b" "))
    wait_until_idle(server)
    assert ("MiB behind" in server.log) == is_too_far_behind


def test_a_whole_reply_has_a_limit_on_logprobs(server):
    error = call(server, "/v1/chat/completions", WORDY | {"n": 128, "max_tokens": 200}).error(400)
    assert (error["code"], error["param"]) == ("limit_exceeded", "logprobs")
    wait_until_idle(server)


def is_refused(server):
    try:
        connect(server).close()
    except ConnectionError:
        return True
    return False


def test_a_request_in_progress_may_finish_after_sigterm(start, tiny):
    server = start(tiny, "--grace", 10 * PATIENCE)
    head, blank, body = post(SHORT, {"Expect": "100-continue"}).partition(b"\r\n\r\n")
    with connect(server) as idle, connect(server) as busy:
        busy.sendall(head + blank)
        assert busy.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        assert read_to_end(idle) == b""
        assert is_refused(server)
        busy.sendall(body)
        reply = read_reply(busy)
    assert (tokens_in(reply), reply.headers["Connection"]) == (3, "close")
    assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("grace", "signals"), [(0.1, [signal.SIGTERM]), (10 * PATIENCE, [signal.SIGINT] * 2)]
)
def test_past_the_grace_or_at_a_second_signal_requests_are_told(start, tiny, grace, signals):
    server = start(tiny, "--grace", grace)
    with (
        held_request(server) as whole,
        held_request(server, stream=True) as streamed,
        begin_reply(streamed) as stream,
    ):
        for number in signals:
            server.process.send_signal(number)
            eventually(lambda: "stopping" in server.log)
        assert json.loads(events(stream.read())[-1])["error"]["code"] == "server_shutting_down"
        assert read_reply(whole).error(503)["code"] == "server_shutting_down"
    assert server.process.wait(PATIENCE) == 0, server.log


def test_a_port_in_use_is_named_before_any_model_is_looked_for(server):
    port = server.address[1]
    assert f"port {port} of 127.0.0.1 is in use" in refusal("serve", "no-such-model", "--port", port)


@pytest.mark.parametrize(
    "options",
    [
        ("--port", 65536),
        ("--host", ""),
        ("--api-key", ""),
        ("--memory-budget", 8),
        ("--memory-budget", "nanGB"),
        ("--max-queue", 0),
        ("--grace", -1),
        ("--kv-dtype", "q1"),
        ("--allow-origin", "app.example"),
        ("--allow-host", "http://box"),
        ("",),
    ],
)
def test_a_wrong_option_is_wrong_usage(options):
    port = () if "--port" in options else ("--port", 0)
    assert refusal("serve", *options, *port, status=2, timeout=PATIENCE)
