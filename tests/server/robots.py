"""Ways to talk to a policy's server: openpi's client, a plain WebSocket, and bare frames."""

import contextlib
import struct
import warnings

import pytest
import websockets.sync.client
from openpi_client.msgpack_numpy import unpackb
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from server.clients import connect, request_bytes
from server.serving import PATIENCE
from websockets.exceptions import ConnectionClosed

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": 13,
}
MORE, TEXT, BINARY, CLOSE, PING, PONG, FINAL = 0, 1, 2, 8, 9, 10, 0x80


def keyed(seen, **more):
    """An observation of a tiny policy's, under LeRobot's keys."""
    views = {f"observation.images.{name}": view for name, view in seen.images.items()}
    return views | {"observation.state": seen.state, "task": seen.task} | more


@contextlib.contextmanager
def openpi_client(server, **options):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of its way to connect
        client = WebsocketClientPolicy(*server.address, **options)
    with client._ws:  # it has no way to close
        yield client


@contextlib.contextmanager
def websocket(server):
    """Past the metadata."""
    url = server.url.replace("http", "ws")
    with websockets.sync.client.connect(url, proxy=None, max_queue=None, open_timeout=PATIENCE) as opened:
        assert "cameras" in unpackb(opened.recv(PATIENCE))
        yield opened


def close_code(opened):
    """With which the server closes, having nothing more to say."""
    with pytest.raises(ConnectionClosed) as closed:
        opened.recv(PATIENCE)
    return closed.value.rcvd.code


def frame(first_byte, payload=b"", length=None):
    """As a client sends it, with a mask that changes nothing."""
    length = len(payload) if length is None else length
    if length < 126:
        head = struct.pack(">BB", first_byte, 0x80 | length)
    elif length < 1 << 16:
        head = struct.pack(">BBH", first_byte, 0xFE, length)
    else:
        head = struct.pack(">BBQ", first_byte, 0xFF, length)
    return head + bytes(4) + payload


class BareSocket:
    def __init__(self, connection, reader):
        self.send, self.reader = connection.sendall, reader

    def read_head(self):
        return b"".join(iter(self.reader.readline, b"\r\n"))

    def read_frame(self):
        """Its opcode and its payload."""
        first_byte, length = self.reader.read(2)
        if length >= 126:
            length = int.from_bytes(self.reader.read(2 if length == 126 else 8), "big")
        return first_byte & ~FINAL, self.reader.read(length)


@contextlib.contextmanager
def bare_socket(server, upgraded=True):
    """If it is upgraded, past the metadata."""
    with connect(server) as connection, connection.makefile("rb") as reader:
        opened = BareSocket(connection, reader)
        if upgraded:
            opened.send(request_bytes("/", headers=UPGRADE))
            assert opened.read_head().startswith(b"HTTP/1.1 101 ")
            assert opened.read_frame()[0] == BINARY
        yield opened
