"""Serving the store: which names a request may use, loading, and the memory budget."""

import os
import re
import select
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from server.clients import call, connect, held_request, metric, read_reply, request_bytes
from server.serving import eventually
from server.tiny_models import CONTEXT
from support.programs import refusal, triga

SHORT = {"prompt": "Hi", "max_tokens": 2}
# Each model then reserves 14 MB, and a little more until it has loaded.
SIZES = ("--kv-blocks", 1024, "--max-batch-tokens", 16)


def store(folder, *names):
    for name in names:
        triga("pull", name, "--local-path", folder)


def use(server, name):
    return call(server, "/v1/completions", SHORT | {"model": name})


def listed(server):
    return [model["id"] for model in call(server, "/v1/models").json()["data"]]


def loaded(server):
    return {name for name in listed(server) if metric(server, "kv_blocks", model=name)}


def test_a_model_loads_once_on_its_first_requests(start, tiny):
    store(tiny, "me/a", "b")
    server = start()
    assert (listed(server), loaded(server)) == (["b", "me/a"], set())
    assert re.search(r"the memory budget for models is [\d.]+ [MG]B", server.log)
    with ThreadPoolExecutor(8) as pool:
        names = ["me/a", "ME/A"] * 4
        assert [reply.json()["model"] for reply in pool.map(lambda name: use(server, name), names)] == names
    assert (server.log.count("loaded me/a"), loaded(server)) == (1, {"me/a"})
    assert call(server, "/v1/models/me/a").json() == call(server, "/v1/models/me%2Fa").json()
    assert call(server, "/v1/completions", SHORT).error(400)["param"] == "model"


def test_a_pull_and_a_removal_show_at_once(start, tiny):
    server = start(tiny)
    store(tiny, "a")
    assert (listed(server), use(server, "a").status) == ([str(tiny), "a"], 200)
    triga("remove", "a")
    assert (listed(server), use(server, "a").status) == ([str(tiny)], 404)


def test_the_main_model_is_loaded_once_under_any_name(start, tiny):
    store(tiny, "me/a")
    server = start("ME/A")
    assert listed(server) == ["ME/A"]
    assert use(server, "me/a").status == use(server, "ME/A").status == 200
    assert server.log.count("loaded ") == 1


def test_a_request_reaches_no_other_path_and_never_the_hub(start, tiny, tmp_path, monkeypatch):
    store(tiny, "a")
    shutil.copytree(tiny, tmp_path / "near/by")
    (tmp_path / "a").mkdir()  # on the command line, this folder would come before the store's "a"
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as hub:
        server = start(tiny, env={"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"})
        for name in (
            "near/by",
            "./near/by",
            f"{tmp_path}/near/by",
            f"{tiny}/",
            "a/../a",
            "owner/name:Q4_0",
            "",
            "a\0",
        ):
            assert use(server, name).error(404)["code"] == "model_not_found"
        assert select.select([hub], [], [], 0)[0] == []
    assert use(server, "a").status == 200


def test_a_model_that_is_damaged_or_will_not_load_fails_alone(start, tiny):
    store(tiny, "cut", "garbled", "good")
    (cut,) = Path(os.environ["TRIGA_HOME"]).glob("models/cut/*/model.safetensors")
    (garbled,) = Path(os.environ["TRIGA_HOME"]).glob("models/garbled/*/tokenizer.json")
    sound = garbled.read_bytes()
    cut.write_bytes(b"cut")
    garbled.write_bytes(b"x" * len(sound))

    server = start(*SIZES, "--memory-budget", "20MB")
    assert listed(server) == ["garbled", "good"]
    assert "damaged" in use(server, "cut").error(404)["message"]
    assert use(server, "garbled").error(500)["code"] == "model_load_failed"
    assert use(server, "good").status == 200
    garbled.write_bytes(sound)
    assert use(server, "garbled").status == 200


def test_the_least_recently_used_model_gives_way(start, tiny):
    store(tiny, "a", "b", "c")
    server = start(*SIZES, "--memory-budget", "32MB")
    for name, expected in zip("abacb", ["a", "ab", "ab", "ac", "bc"], strict=True):
        assert use(server, name).status == 200
        assert loaded(server) == set(expected)
        assert metric(server, "memory_bytes") < metric(server, "memory_reserved_bytes") <= 32e6
        eventually(lambda: metric(server, "http_requests_in_progress") == 0)
    assert metric(server, "requests_total", model="b") == 2


def test_models_that_take_turns_serve_every_request(start, tiny):
    store(tiny, "a", "b", "c")
    server = start(*SIZES, "--memory-budget", "20MB")
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda name: use(server, name).status, "abc" * 8)) == {200}


def test_a_busy_model_stays_and_a_load_waits_for_it_without_holding_others_up(start, tiny):
    store(tiny, "a", "b")
    server = start(*SIZES, "--memory-budget", "20MB")
    waiting = request_bytes("/v1/completions", SHORT | {"model": "b"})
    with connect(server) as patient:
        with held_request(server, model="a"):
            with connect(server) as impatient:
                impatient.sendall(waiting)
                eventually(lambda: metric(server, "http_requests_in_progress") == 2)
            eventually(lambda: metric(server, "http_requests_in_progress") == 1)
            patient.sendall(waiting)
            assert (use(server, "a").status, loaded(server)) == (200, {"a"})
        assert read_reply(patient).status == 200
    assert loaded(server) == {"b"}


def test_a_load_does_not_wait_for_ever(start, tiny):
    store(tiny, "a", "b")
    server = start(*SIZES, "--memory-budget", "20MB", "--client-timeout", 0.25)
    with held_request(server, model="a"):
        assert "busy models" in use(server, "b").error(503)["message"]


def test_the_kv_cache_is_sized_to_the_budget(start, tiny):
    store(tiny, "a")
    server = start("--memory-budget", "16MiB")
    context = call(server, "/tokenize", {"model": "a", "prompt": ""}).json()["max_model_len"]
    assert 1024 < context < CONTEXT
    assert f"a context of {context} tokens" in server.log
    assert metric(server, "memory_reserved_bytes") < metric(server, "memory_budget_bytes") / 2 == 8 << 20


@pytest.mark.parametrize("beside_main", [False, True])
def test_a_model_that_can_never_fit_is_told_so(start, tiny, beside_main):
    store(tiny, "a")
    server = (
        start(tiny, *SIZES, "--memory-budget", "20MB") if beside_main else start("--memory-budget", "1MB")
    )
    error = use(server, "a").error(507)
    assert error["code"] == "model_too_large"
    assert re.match(r"a needs [\d.]+ MB, and the memory budget \w+ [\d.]+ MB", error["message"])


def test_a_main_model_that_cannot_be_served_is_an_error_at_the_start(tiny):
    assert "--memory-budget" in refusal("serve", tiny, "--port", 0, "--memory-budget", "1MB")
    assert "no file or folder" in refusal("serve", tiny / "nothing", "--port", 0)
