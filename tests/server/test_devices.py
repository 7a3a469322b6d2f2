"""The server on the simulated NPU."""

import re

import pytest
from server.clients import call
from support.programs import triga
from support.simulated_npu import board, events

ON_NPU = ("-d", "npu", "--no-device-check")
MEMORY = 12_000_000
BLOCKS = 500


def complete(server, **fields):
    return call(server, "/v1/completions", {"prompt": "Hi", "max_tokens": 2, "ignore_eos": True} | fields)


def store(tiny, *names):
    for name in names:
        triga("pull", name, "--model-hub", "localfs", "--local-path", tiny)


def test_an_unknown_power_mode_lists_the_valid_ones(server):
    error = complete(server, power_mode="turbo").error(400)
    assert (error["param"], error["code"]) == ("power_mode", "invalid_value")
    assert all(word in error["message"] for word in ('"turbo"', "low_power_saver", "burst"))
    assert complete(server, power_mode=3).error(400)["param"] == "power_mode"


def test_on_a_cpu_a_power_mode_is_logged_and_does_nothing(start, tiny):
    server = start(tiny, "-d", "cpu", "--log", "info")
    modes = (None, "", "default", "burst", "burst")
    assert (
        len({complete(server, power_mode=mode, seed=1).json()["choices"][0]["text"] for mode in modes}) == 1
    )
    assert server.log.count("power mode") == server.log.count("the power mode burst does nothing on CPU") == 1


def test_the_request_that_loads_a_model_sets_its_power_mode(start, tiny, tmp_path):
    store(tiny, "tiny")
    server = start(*ON_NPU, "--power-mode", "burst", env=board(log=tmp_path / "log"))
    for mode in ("power_saver", "balanced", "balanced", "power_saver", None, "burst"):
        complete(server, model="tiny", power_mode=mode).json()
    assert [event["power_mode"] for event in events(tmp_path / "log", "register", "triga")] == ["power_saver"]
    kept = re.findall(r"warning: .* keeps the power mode power_saver rather than (\w+)", server.log)
    assert kept == ["balanced", "burst"]


def test_each_reply_says_what_ran_for_it(start, tiny):
    server = start(tiny, *ON_NPU, "--min-offload-rows", 8, "--log", "info", env=board())
    assert re.search(r"loaded .* on HTP0 \(.*\) and CPU \(", server.log)
    short, long = [5], list(range(5, 25))
    prefill = complete(server, prompt=long, max_tokens=1).json()["ran_on"]
    assert prefill["HTP0"] > 0.5
    assert complete(server, prompt=short).json()["ran_on"] == {"CPU": 1}
    # Its second step decodes one row, on the CPU.
    both = complete(server, prompt=long[::-1]).json()["ran_on"]
    assert both == pytest.approx({"HTP0": prefill["HTP0"] / 2, "CPU": 1 - prefill["HTP0"] / 2})
    assert sum(complete(server, prompt=[short, long[1:]], n=2).json()["ran_on"].values()) == pytest.approx(1)


def test_the_kv_cache_shrinks_to_fit_the_device(start, tiny):
    server = start(tiny, *ON_NPU, env=board(memory=MEMORY))
    assert complete(server).json()["ran_on"]["HTP0"] > 0.5
    assert 4096 <= call(server, "/tokenize", {"prompt": "Hi"}).json()["max_model_len"] < 32768


def test_an_idle_model_gives_way_when_the_device_is_full(start, tiny):
    store(tiny, "one", "two")
    server = start(
        *ON_NPU, "--kv-blocks", BLOCKS, "--max-batch-tokens", 16, "--log", "info", env=board(memory=MEMORY)
    )
    for name in ("one", "two", "one"):
        assert complete(server, model=name).json()["ran_on"]["HTP0"] > 0.5
    assert re.findall(r"unloaded (\w+)", server.log) == ["one", "two"]


def test_a_lost_device_gives_503_and_the_server_lives_on(start, tiny):
    server = start(tiny, *ON_NPU, env=board(lost_after=20))
    for _ in range(2):
        error = complete(server, max_tokens=100).error(503)
        assert error["code"] == "device_failed"
        assert "HTP0" in error["message"]
    assert call(server, "/health").json() == {"status": "ok"}
    assert call(server, "/tokenize", {"prompt": "Hi"}).json()["tokens"]
