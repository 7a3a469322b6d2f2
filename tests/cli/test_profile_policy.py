"""`bench` and `profile` on a robot policy. These check how the figures relate, and never how large one is."""

import json
import re
import statistics

import pytest
from support.programs import refusal, run, triga
from support.simulated_npu import board
from support.tiny_policy import SMOLVLM, WRITERS, write_smolvla

STAGES = ["vision", "prefix", "expert"]
VISION_ON_NPU = ("-d", "cpu", "--stage-device", "vision=npu", "--no-device-check", "-t", 1)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_smolvla(tmp_path_factory.mktemp("bench") / "policy")


@pytest.mark.parametrize("family", WRITERS)
def test_bench_reports_what_it_measured(family, tmp_path):
    result = triga("bench", WRITERS[family](tmp_path / "policy").folder, "-r", 4, "-t", 1)
    latencies = result["latencies"]
    assert len(latencies) == 4
    assert (result["median_latency"], result["worst_latency"]) == (
        statistics.median(latencies),
        max(latencies),
    )
    assert all(0 < result[f"{part}_time"] < result["median_latency"] for part in ("prepare", *STAGES))
    assert result["peak_memory"] > result["weight_bytes"] > 0 < result["load_time"]
    assert (result["ran_on"], result["views"], result["stream"]) == ({"CPU": 1}, 2, None)


def test_the_made_up_task_fits_a_policy_that_takes_few_tokens(tmp_path):
    policy = write_smolvla(tmp_path / "policy", tokenizer_max_length=6)
    assert triga("bench", policy.folder, "-r", 1, "--cameras", "front")["views"] == 1


def test_bench_takes_an_observation(tiny, tmp_path):
    seen = ("--observation", tiny.observation().save(tmp_path / "seen.json"))
    tokens = triga("bench", tiny.folder, "-r", 1, *seen)["prefix_tokens"]
    assert tokens == triga("act", tiny.folder, *seen)["profile"]["prefix_tokens"]
    assert tokens != triga("bench", tiny.folder, "-r", 1)["prefix_tokens"]


def test_a_stream_that_is_kept_full_drops_nothing_and_is_set_beside_its_slowest_device(tiny):
    result = triga("bench", tiny.folder, "-r", 1, "--stream", 3, *VISION_ON_NPU, env=board())
    stream = result["stream"]
    assert (stream["chunks"], len(stream["latencies"]), stream["dropped"], stream["rate"]) == (3, 3, 0, None)
    busy = {"HTP0": result["vision_time"], "CPU": result["prefix_time"] + result["expert_time"]}
    assert stream["slowest_device"] == max(busy, key=busy.get)
    assert stream["limit"] == pytest.approx(1 / max(busy.values()))
    assert stream["share_of_limit"] == pytest.approx(stream["chunks_per_second"] / stream["limit"])


def test_a_stream_that_comes_too_fast_drops_observations_and_says_so(tiny):
    args = ("-r", 1, "--stream", 3, "--rate", 10_000, *VISION_ON_NPU)
    done = run("bench", tiny.folder, *args, env=board(submit_seconds=0.02))
    table = done.stdout.decode()
    assert re.findall(r"^(\w+) +[\d.]+ ms", table, re.M) == ["prepare", *STAGES, "latency", "latency"]
    assert re.search(r"^vision .* on HTP0$", table, re.M)
    assert int(re.search(r"^dropped +(\d+)$", table, re.M)[1]) > 0
    assert re.search(r"^warning: .*dropped", done.stderr.decode(), re.M)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("--rate", 30), "--rate needs --stream"),
        (("--stream", 0), "at least 1"),
        (("--stream", 4, "--queue-size", 2), "--queue-size needs --rate"),
        (("--stream", 4, "--rate", 0), "--rate is 0"),
        (("--stream", 4, "--rate", "nan"), "--rate is nan"),
        (("--stream", 4, "--rate", 30, "--queue-size", 1000), "1000"),
    ],
)
def test_a_wrong_stream_is_refused_before_the_policy_is_looked_for(args, cause):
    assert cause in refusal("bench", "./no-such-policy", *args, status=2)


def test_each_stage_is_a_phase_with_the_work_of_one_chunk(tiny, tmp_path):
    trace = tmp_path / "trace.json"
    result = triga("profile", tiny.folder, "-d", "reference", "-r", 2, "--trace", trace)
    phases, tower = result["phases"], SMOLVLM["vision_config"]
    patches = (tower["image_size"] // tower["patch_size"]) ** 2
    steps, chunk = tiny.config["num_steps"], tiny.config["chunk_size"]
    assert {name: (phase["batches"], phase["tokens"]) for name, phase in phases.items()} == {
        "vision": (2, 2 * patches),
        "prefix": (1, result["prefix_tokens"]),
        "expert": (steps, steps * chunk),
    }
    (attention,) = (op for op in phases["vision"]["ops"] if op["name"] == "dense_attention")
    assert attention["operations"] == 2 * tower["num_hidden_layers"] * 4 * patches**2 * tower["hidden_size"]
    for name, phase in phases.items():
        assert all(step["name"].startswith(f"{name}.") for step in phase["steps"])
        assert 0 < phase["model"]["time"] <= phase["time"]
    assert len(result["latencies"]) == 2

    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    spans = {
        event["name"]: (event["ts"], event["ts"] + event["dur"])
        for event in events
        if event["cat"] == "phase"
    }
    ends = [end for stage in STAGES for end in spans[stage]]
    assert ends == sorted(ends)
    assert len(events) == len(STAGES) + sum(phase["model"]["calls"] for phase in phases.values())


@pytest.mark.full
def test_the_table_has_the_latency_the_calls_and_a_verdict_for_each_stage(tiny):
    table = run("profile", tiny.folder, *VISION_ON_NPU, env=board()).stdout.decode()
    assert re.search(r"^latency .* the median of 3; the worst is", table, re.M)
    assert re.findall(r"^(\w+): \d+ rows in ", table, re.M) == STAGES
    assert "calls to HTP0" in table
    assert re.search(
        r"^vision: \d+% of the time is offloaded.*\nprefix: bound by.*\nexpert: bound by", table, re.M
    )


@pytest.mark.full
def test_without_fusion_each_node_is_a_step_and_the_limits_count_in_no_peak(tiny):
    def most_nodes(result):
        return max(len(step["nodes"]) for phase in result["phases"].values() for step in phase["steps"])

    fused, apart = (triga("profile", tiny.folder, "-t", 1, *args) for args in ((), ("--no-fusion",)))
    assert most_nodes(fused) > most_nodes(apart) == 1
    assert fused["peak_memory"] < triga("bench", tiny.folder, "-t", 1)["peak_memory"] + 2**26
