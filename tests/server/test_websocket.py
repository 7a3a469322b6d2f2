"""A policy's connections: who may open one, what ends it, what waits, and stopping."""

import contextlib
import pickle
import signal

import pytest
from numpy.testing import assert_array_equal
from openpi_client.msgpack_numpy import packb, unpackb
from server.clients import call, metric, request_bytes
from server.robots import (
    BINARY,
    CLOSE,
    FINAL,
    MORE,
    PING,
    PONG,
    TEXT,
    UPGRADE,
    bare_socket,
    close_code,
    frame,
    keyed,
    openpi_client,
    websocket,
)
from server.serving import PATIENCE, eventually
from support.tiny_policy import write_smolvla
from websockets.exceptions import InvalidStatus

MIB = 1 << 20


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """A policy whose prediction outlasts many round trips."""
    return write_smolvla(tmp_path_factory.mktemp("slow") / "policy", num_steps=1000, chunk_size=40)


def message(tiny, seed=0):
    return packb(keyed(tiny.observation(seed), seed=seed))


def actions(opened):
    reply = opened.recv(PATIENCE)
    assert isinstance(reply, bytes), reply
    return unpackb(reply)["actions"]


def send_all(opened, *messages):
    """The server has read them when this returns."""
    for each in messages:
        opened.send(each)
    assert opened.ping().wait(PATIENCE)


def test_the_key_is_needed_to_connect_and_not_for_health(start, policy):
    server = start(policy.folder, "--api-key", "sesame")
    for key in (None, "sesam"):
        with pytest.raises(InvalidStatus, match="401"), openpi_client(server, api_key=key):
            pass
    with openpi_client(server, api_key="sesame") as client:
        assert "actions" in client.infer(keyed(policy.observation()))
    assert call(server, "/", headers=UPGRADE | {"Authorization": "Bearer sesame"}).status == 101
    assert call(server, "/metrics", headers={"Authorization": "api-key sesame"}).status == 200
    assert call(server, "/health").status == call(server, "/healthz").status == 200


def test_an_upgrade_is_screened_as_any_request(policy_server):
    def upgrade(path="/", **changes):
        return call(policy_server, path, headers=UPGRADE | changes)

    assert upgrade(Host="rebound.example").error(403)["code"] == "host_not_allowed"
    assert upgrade(Origin="https://page.example").error(403)["code"] == "origin_not_allowed"
    assert upgrade(Origin="http://localhost").status == 101
    assert "is at /" in upgrade("/health").error(404)["message"]
    assert upgrade(Connection="close, Upgrade").error(400)["code"] == "invalid_http"
    assert upgrade(**{"Sec-WebSocket-Key": None}).status == 400
    assert upgrade(**{"Sec-WebSocket-Version": 8}).status == 426
    assert metric(policy_server, "http_requests_total", route="/", status="426") == 1


def test_an_upgrade_may_follow_another_request_at_once(policy_server, policy):
    with bare_socket(policy_server, upgraded=False) as opened:
        opened.send(request_bytes("/healthz") + request_bytes("/", headers=UPGRADE))
        assert opened.read_head().startswith(b"HTTP/1.1 200 ")
        assert opened.read_head().startswith(b'{"status":"ok"}HTTP/1.1 101 ')
        assert "cameras" in unpackb(opened.read_frame()[1])
        opened.send(frame(FINAL | BINARY, message(policy)))
        assert "actions" in unpackb(opened.read_frame()[1])


def test_a_message_may_come_in_pieces_with_pings_between(policy_server, policy):
    whole = message(policy)
    with bare_socket(policy_server) as opened, websocket(policy_server) as other:
        opened.send(frame(BINARY, whole[:9]) + frame(FINAL | PING, b"hi"))
        assert opened.read_frame() == (PONG, b"hi")
        opened.send(frame(MORE, whole[9:]) + frame(FINAL | MORE))
        other.send(whole)
        assert_array_equal(unpackb(opened.read_frame()[1])["actions"], actions(other))


@pytest.mark.parametrize(
    ("sent", "cause", "code"),
    [
        ("{}", "must be binary", 1003),
        (b"", "cut off", 1007),
        (b"\xc1", "0xc1", 1007),
        (b"\xdd\xff\xff\xff\xff", "cut off", 1007),
        (pickle.dumps({"state": [0]}), "not MessagePack", 1007),
    ],
    ids=["text", "empty", "unused tag", "false length", "pickle"],
)
def test_a_malformed_message_ends_its_own_connection(policy_server, policy, sent, cause, code):
    with websocket(policy_server) as bystander, websocket(policy_server) as opened:
        opened.send(message(policy))
        opened.send(sent)
        expected = actions(opened)
        error = opened.recv(PATIENCE)
        assert error.startswith("invalid_message: ")
        assert cause in error
        assert close_code(opened) == code
        bystander.send(message(policy))
        assert_array_equal(actions(bystander), expected)


@pytest.mark.parametrize(
    "sent",
    [b"\x82\x01\x80", frame(FINAL | 3), frame(FINAL | 0x40 | BINARY), frame(FINAL | MORE), frame(PING)],
    ids=["unmasked", "unknown opcode", "compressed", "no beginning", "ping in pieces"],
)
def test_a_malformed_frame_ends_its_own_connection(policy_server, policy, sent):
    with websocket(policy_server) as bystander, bare_socket(policy_server) as opened:
        opened.send(sent)
        assert opened.read_frame() == (CLOSE, (1002).to_bytes(2, "big"))
        assert opened.reader.read() == b""
        bystander.send(message(policy))
        assert actions(bystander).shape == (10, 7)


def test_a_message_that_is_too_large_is_told_so(policy_server, policy):
    with openpi_client(policy_server) as client:
        observation = keyed(policy.observation())
        with pytest.raises(RuntimeError, match="request_too_large.* 32 MiB"):
            client.infer(observation | {"ballast": bytes(32 * MIB)})
        assert "actions" in client.infer(observation | {"ballast": bytes(31 * MIB)})


@pytest.mark.unsanitized
def test_what_all_messages_hold_is_limited(policy_server, policy):
    with contextlib.ExitStack() as stack, websocket(policy_server) as opened:
        for _ in range(8):
            hoarder = stack.enter_context(bare_socket(policy_server))
            hoarder.send(frame(BINARY, bytes(32 * MIB)) + frame(FINAL | PING))
            assert hoarder.read_frame()[0] == PONG
        opened.send(message(policy))
        assert opened.recv(PATIENCE).startswith("server_busy: ")
        stack.close()

        def is_served():
            opened.send(message(policy))
            return isinstance(opened.recv(PATIENCE), bytes)

        eventually(is_served)


def test_an_idle_robot_outlasts_every_timeout_and_a_stalled_message_does_not(start, policy):
    server = start(policy.folder, "--client-timeout", 0.5, "--max-connections", 2)
    with websocket(server) as idle:
        with bare_socket(server, upgraded=False) as plain:
            plain.send(request_bytes("/health"))
            assert plain.reader.read().startswith(b"HTTP/1.1 200 ")  # up to the longest of HTTP's timeouts
        with bare_socket(server) as stalled:
            assert call(server, "/", headers=UPGRADE).error(429)["code"] == "too_many_connections"
            stalled.send(frame(FINAL | BINARY, b"\x81", length=100))
            opcode, error = stalled.read_frame()
            assert (opcode, error.partition(b":")[0]) == (TEXT, b"request_timeout")
            assert stalled.read_frame() == (CLOSE, (1008).to_bytes(2, "big") + b"request_timeout")
        idle.send(message(policy))
        assert actions(idle).shape == (10, 7)


def test_a_client_that_takes_no_replies_is_dropped(start, policy):
    server = start(policy.folder, "--client-timeout", 0.5)
    with bare_socket(server) as deaf, pytest.raises(ConnectionError):
        eventually(lambda: deaf.send(frame(FINAL | BINARY, packb({})) * 10_000))
    with websocket(server) as opened:
        opened.send(message(policy))
        assert actions(opened).shape == (10, 7)


def test_a_stream_that_runs_ahead_loses_stale_observations_and_keeps_its_order(start, slow):
    server = start(slow.folder)
    messages = [message(slow, seed) for seed in range(5)]
    with bare_socket(server) as opened, websocket(server) as other:
        opened.send(b"".join(frame(FINAL | BINARY, each) for each in messages) + frame(FINAL | PING))
        assert opened.read_frame()[0] == PONG  # while the first is being predicted
        opcodes, replies = zip(*(opened.read_frame() for _ in messages), strict=True)
        assert opcodes == (BINARY, BINARY, TEXT, TEXT, BINARY)
        assert replies[2].startswith(b"stale_observation: ")
        assert metric(server, "observations_total", outcome="stale_observation") == 2
        for index in (1, 4):
            other.send(messages[index])
            assert_array_equal(unpackb(replies[index])["actions"], actions(other))


def test_a_full_queue_says_so_and_a_client_that_leaves_frees_its_place(start, slow):
    server = start(slow.folder, "--max-queue", 3)
    sent = message(slow)
    with websocket(server) as busy, websocket(server) as late:
        with websocket(server) as leaver:
            send_all(busy, sent, sent)
            send_all(leaver, sent)
            late.send(sent)
            assert late.recv(PATIENCE).startswith("queue_full: ")
            assert metric(server, "http_requests_in_progress") == 3
        eventually(lambda: metric(server, "observations_total", outcome="client_left") == 1)
        late.send(sent)
        assert_array_equal(actions(late), actions(busy))
        actions(busy)
    assert metric(server, "action_latency_seconds_count") == 3


def test_stopping_lets_a_prediction_finish(start, slow):
    server = start(slow.folder, "--grace", PATIENCE)
    with websocket(server) as idle, websocket(server) as busy:
        send_all(busy, message(slow))
        server.process.terminate()
        assert close_code(idle) == 1001
        busy.send(message(slow))
        assert actions(busy).shape == (40, 7)
        assert busy.recv(PATIENCE).startswith("server_shutting_down: ")
        assert close_code(busy) == 1001
    assert server.process.wait(PATIENCE) == 0, server.log


def test_past_the_grace_time_what_waits_is_told_so(start, slow):
    server = start(slow.folder, "--grace", 0)
    sent = message(slow)
    with contextlib.ExitStack() as stack, bare_socket(server):  # which never answers the goodbye
        line = [stack.enter_context(websocket(server)) for _ in range(40)]
        for opened in line:
            send_all(opened, sent)
        server.process.send_signal(signal.SIGINT)
        assert line[-1].recv(PATIENCE).startswith("server_shutting_down: ")
        assert close_code(line[-1]) == 1001
        assert server.process.wait(PATIENCE) == 0, server.log
