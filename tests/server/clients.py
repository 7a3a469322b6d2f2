"""Ways to talk to a server: OpenAI's client, plain requests, and bare sockets."""

import contextlib
import http.client
import json
import socket
from dataclasses import dataclass

import openai
from prometheus_client.parser import text_string_to_metric_families
from server.serving import PATIENCE, eventually

HELLO = [{"role": "user", "content": "Hello"}]
# It outlasts any test.
ENDLESS = {"prompt": "Hi", "max_tokens": 30000, "n": 8, "ignore_eos": True}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)

    def error(self, status):
        """The message and so on, which must have OpenAI's shape."""
        assert (self.status, self.headers["Content-Type"]) == (status, "application/json"), self.body
        error = json.loads(self.body)["error"]
        assert set(error) == {"message", "type", "param", "code"}
        assert error["message"]
        return error


def openai_client(server, key="none"):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0, timeout=PATIENCE)


def connect(server):
    return socket.create_connection(server.address, timeout=PATIENCE)


def request_bytes(path, body=None, headers=None, method=None):
    """A GET, or with a body a POST. A header whose value is None is left out."""
    data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    fields = {"Host": "localhost", "Content-Length": None if body is None else len(data)} | (headers or {})
    lines = [f"{method or ('GET' if body is None else 'POST')} {path} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in fields.items() if value is not None]
    return "\r\n".join([*lines, "", ""]).encode() + data


def begin_reply(connection, method=None):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return response


def read_reply(connection, method=None):
    with begin_reply(connection, method) as response:
        return Reply(response.status, response.headers, response.read())


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def send(server, data):
    with connect(server) as connection:
        connection.sendall(data)
        return read_reply(connection)


def call(server, path, body=None, headers=None, method=None):
    return send(server, request_bytes(path, body, headers, method))


def events(stream):
    """The data of each event in a whole stream."""
    *lines, rest = stream.decode().split("\n\n")
    assert rest == ""
    assert all(line.startswith("data: ") and "\n" not in line for line in lines)
    return [line.removeprefix("data: ") for line in lines]


def metric(server, *names, **labels):
    """The sum of the samples that have one of these names and all of these labels, at one moment."""
    families = text_string_to_metric_families(call(server, "/metrics").body.decode())
    wanted = {f"triga_{name}" for name in names}
    samples = (sample for family in families for sample in family.samples if sample.name in wanted)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def wait_until_idle(server):
    eventually(lambda: metric(server, "http_requests_in_progress") == 0)
    # A request that fails gives up its place before its engine has heard of that.
    eventually(lambda: metric(server, "requests_running", "requests_waiting") == 0)
    assert metric(server, "kv_blocks_free") == metric(server, "kv_blocks")


@contextlib.contextmanager
def held_request(server, max_num_seqs=16, **changes):
    """The connection of an endless request that has reached its engine. Its client leaves at the end."""

    def sequences():
        return metric(server, "requests_running", "requests_waiting")

    body, before = ENDLESS | changes, sequences()
    with connect(server) as connection:
        connection.sendall(request_bytes("/v1/completions", body))
        eventually(lambda: sequences() == before + min(body["n"], max_num_seqs))
        yield connection
