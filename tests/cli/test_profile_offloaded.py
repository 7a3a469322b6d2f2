"""What `profile` says of an accelerator's calls, against what the simulated NPU saw of them."""

import json

import pytest
from models.random_models import random_model
from support.programs import refusal, run, triga
from support.simulated_npu import board, events

LAYERS, HIDDEN = 3, 128
ON_NPU = ("-d", "npu", "--no-device-check", "--weight-dtype", "q8_0", "-t", 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    shape = {"hidden_size": HIDDEN, "intermediate_size": 2 * HIDDEN, "num_attention_heads": 2}
    random_model("llama", num_hidden_layers=LAYERS, **shape).save_pretrained(folder)
    return folder


def test_calls_chains_and_copies_are_counted(model, tmp_path):
    log, trace = tmp_path / "log", tmp_path / "trace.json"
    profile = triga(
        "profile", model, *ON_NPU, "-p", 0, "-n", 2, "--trace", trace, env=board(chip="ORK", log=log)
    )
    decode = profile["phases"]["decode"]
    (npu,) = decode["accelerators"]
    # Four calls a layer: q, k and v; o; gate and up; down. The chip refuses the head's 301 rows.
    each = 2 * LAYERS
    assert (npu["name"], npu["calls"], npu["nodes_per_call"], npu["most_nodes"]) == (
        "ORK",
        4 * each,
        7 / 4,
        3,
    )
    assert {chain["length"]: chain["count"] for chain in npu["chains"]} == {1: 2 * each, 2: each, 3: each}
    assert (npu["bytes_in"], npu["bytes_out"]) == (each * 5 * HIDDEN * 4, each * 9 * HIDDEN * 4)
    assert npu["submits"] == len(events(log, "submit", "triga")) * 2 // 3  # after a prompt of one token
    assert npu["time_per_call"] * npu["calls"] == pytest.approx(npu["time"])
    assert list(npu["split"]) == ["quantize", "copy", "submit", "compute", "dequantize"]
    assert 0 < sum(npu["split"].values()) <= npu["time"]

    calls = [
        e["args"] for e in json.loads(trace.read_text())["traceEvents"] if e["args"].get("device") == "ORK"
    ]
    assert [call["chains"] for call in calls] == [[3], [1], [2], [1]] * each
    assert sum(call["compute_us"] for call in calls) == pytest.approx(1e6 * npu["split"]["compute"], abs=0.1)

    judged = {row["name"]: row["share_of_limit"] is not None for row in [decode["model"], *decode["devices"]]}
    assert judged == {"model": False, "ORK": False, "CPU": True}
    assert "of the time is offloaded; the CPU's part is bound by" in decode["verdict"]


def test_a_long_call_has_a_short_name(model):
    table = run("profile", model, *ON_NPU, "-p", 4, "-n", 2, env=board()).stdout.decode()
    assert max(map(len, table.splitlines()[1:])) < 140
    for text in ("calls to HTP0: ", "chains of linears that share an input: ", "ms of a call: ", "copied: "):
        assert table.count(text) == 2


def test_batches_of_one_phase_may_take_different_routes(model):
    def prefill(*options, env=None):
        sizes = ("-p", 10, "-n", 0, "--max-batch-tokens", 8)
        return triga("profile", model, *ON_NPU, *sizes, *options, env=env)["phases"]["prefill"]

    phase = prefill("--min-offload-rows", 4, env=board(chip="ORK"))
    assert (phase["tokens"], phase["batches"]) == (10, 2)
    ran = [
        (step["device"], step["calls"]) for step in phase["steps"] if "layers.0.attn.q_proj" in step["nodes"]
    ]
    assert ran == [("ORK", 1), ("CPU", 1)]
    on_cpu = prefill("--op-filter", ".*", env=board())
    assert on_cpu["accelerators"] == []
    assert phase["model"]["operations"] == on_cpu["model"]["operations"]


def test_a_batch_that_starts_over_counts_once(model):
    # Three rows come first in the measured phase, and the device is not asked about them before.
    env = board(refuse="GLU:3-3")
    phase = triga("profile", model, *ON_NPU, "-p", 0, "-n", 2, "--parallel", 3, "--depth", 2, env=env)[
        "phases"
    ]
    assert (phase["decode"]["tokens"], phase["decode"]["batches"]) == (6, 2)
    assert any(step["op"] == "swiglu" and step["device"] == "CPU" for step in phase["decode"]["steps"])


def test_a_lost_device_is_an_error(model):
    assert "HTP0" in refusal("profile", model, *ON_NPU, "-p", 0, "-n", 50, env=board(lost_after=5))
