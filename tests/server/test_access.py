"""Keys, and the checks that keep a web page from driving the server."""

import socket

import openai
import pytest
from server.clients import call, metric, openai_client, request_bytes, send
from support.programs import run

KEY = "a-secret-key"
BODY = {"prompt": "Hi", "max_tokens": 1}
APP = "https://app.example:3000"


@pytest.mark.parametrize("by_flag", [True, False])
def test_only_the_page_and_health_need_no_key_and_none_is_logged(start, tiny, by_flag):
    flags, env = (("--api-key", KEY), "overridden") if by_flag else ((), KEY)
    server = start(tiny, "--log", "debug", *flags, env={"TRIGA_API_KEY": env})
    page = call(server, "/")
    assert (page.status, page.headers.get_content_type(), call(server, "/health").status) == (
        200,
        "text/html",
        200,
    )
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]

    for path, body in (
        ("/v1/models", None),
        ("/metrics", None),
        ("/v1/completions", BODY),
        ("/tokenize", BODY),
    ):
        for wrong in (
            None,
            KEY,
            "Bearer",
            f"Basic {KEY}",
            f"Bearer {KEY}x",
            f"Bearer {KEY[:-1]}",
            "Bearer overridden",
        ):
            reply = call(server, f"{path}?key={KEY}", body, {"Authorization": wrong})
            assert (reply.error(401)["code"], reply.headers["WWW-Authenticate"]) == (
                "invalid_api_key",
                "Bearer",
            )
            assert KEY[:-1].encode() not in reply.body
        assert call(server, path, body, {"Authorization": f"bearer {KEY}"}).status == 200
    with openai_client(server, "wrong") as client, pytest.raises(openai.AuthenticationError):
        client.models.list()
    assert '"/v1/models" 401' in server.log
    assert KEY[:-1] not in server.log


def test_a_stranger_is_refused_before_the_body_is_read(start, tiny):
    server = start(tiny, "--api-key", KEY)
    reply = send(server, request_bytes("/v1/completions", b"", {"Content-Length": 1000}))
    assert (reply.status, reply.headers["Connection"]) == (401, "close")


def test_it_listens_on_loopback_and_warns_when_wider_with_no_key(start, server):
    assert server.url.startswith("http://127.0.0.1:")
    assert "warning" not in server.log + start("--host", "localhost").log
    for key, warns in (("", True), (KEY, False)):
        # With no such model, it ends before it accepts anyone.
        done = run("serve", "no-such-model", "--host", "0.0.0.0", "--port", 0, env={"TRIGA_API_KEY": key})
        assert (done.returncode, b"warning: http://0.0.0.0:" in done.stderr) == (1, warns)


def test_an_ipv6_url_has_brackets(start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    server = start("--host", "::1")
    assert server.url.startswith("http://[::1]:")
    with openai_client(server) as client:
        assert client.models.list().data == []


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "127.0.0.1:8080", "[::1]:8080", "192.0.2.7"])
def test_a_host_that_no_one_can_rebind_is_allowed(server, host):
    assert call(server, "/v1/models", headers={"Host": host}).status == 200


@pytest.mark.parametrize(
    "host", ["site.example", "localhost.site.example", "127.0.0.1.site.example:80", "[a.example]"]
)
def test_a_rebound_name_is_refused(server, host):
    reply = call(server, "/v1/completions", BODY, {"Host": host, "Origin": f"http://{host}"})
    assert reply.error(403)["code"] == "host_not_allowed"


@pytest.mark.parametrize(
    "origin", [APP, "null", "http://localhost:3000", "http://localhost.site.example", ""]
)
def test_a_page_of_another_origin_runs_nothing(server, origin):
    before = metric(server, "generated_tokens_total")
    for method, body in (("POST", BODY), ("OPTIONS", None)):
        reply = call(
            server, "/v1/completions", body, {"Origin": origin, "Content-Type": "text/plain"}, method
        )
        assert (reply.error(403)["code"], reply.headers["Access-Control-Allow-Origin"]) == (
            "origin_not_allowed",
            None,
        )
    assert metric(server, "generated_tokens_total") == before


def test_our_own_page_is_allowed(server):
    headers = {"Host": "localhost:8080", "Origin": "http://localhost:8080"}
    assert call(server, "/v1/completions", BODY, headers).status == 200


def test_hosts_and_origins_can_be_allowed(start, tiny):
    server = start(
        tiny,
        "--api-key",
        KEY,
        "--allow-host",
        "Box.example",
        "--allow-host",
        "b",
        "--allow-origin",
        f"{APP}/",
    )
    assert call(server, "/health", headers={"Host": "box.example:8080"}).status == 200
    assert call(server, "/health", headers={"Host": "a.box.example"}).status == 403
    assert call(server, "/health", headers={"Origin": "https://app.example"}).status == 403

    asking = {
        "Origin": APP,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    preflight = call(server, "/v1/completions", headers=asking, method="OPTIONS")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    assert "POST" in preflight.headers["Access-Control-Allow-Methods"]
    stream = call(
        server, "/v1/completions", BODY | {"stream": True}, {"Origin": APP, "Authorization": f"Bearer {KEY}"}
    )
    keyless = call(server, "/v1/completions", BODY, {"Origin": APP})
    assert (stream.status, keyless.status) == (200, 401)
    assert {reply.headers["Access-Control-Allow-Origin"] for reply in (preflight, stream, keyless)} == {APP}


def test_a_star_allows_all(start):
    server = start("--allow-host", "*", "--allow-origin", "*")
    assert call(server, "/v1/models", headers={"Host": "site.example", "Origin": APP}).status == 200
