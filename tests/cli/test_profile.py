"""What `profile` counts, and what it and `bench` make of the machine. Nothing here depends on a speed."""

import json
import os
import shutil
import subprocess
from itertools import pairwise

import pytest
from models.random_models import random_model
from support.programs import TRIGA, refusal, run, triga

SMALL = ("-p", 4, "-n", 2, "-t", 1)


@pytest.fixture(scope="module")
def trace_file(tmp_path_factory):
    return tmp_path_factory.mktemp("profile") / "trace.json"


@pytest.fixture(scope="module")
def profile(smollm, trace_file):
    return triga("profile", smollm, *SMALL, "--trace", trace_file)


def test_work_follows_from_the_config(profile, smollm):
    config = json.loads((smollm / "config.json").read_text())
    hidden, layers = config["hidden_size"], config["num_hidden_layers"]
    kv_width = hidden // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = hidden * (2 * hidden + 2 * kv_width + 3 * config["intermediate_size"])
    matrices = layers * layer + hidden * config["vocab_size"]
    norms = (2 * layers + 1) * hidden
    slots = 2 + 3  # after a prompt of one token

    model = profile["phases"]["decode"]["model"]
    assert model["weight_bytes"] == 2 * (2 * matrices + 2 * hidden + 4 * norms)
    assert model["kv_bytes"] == layers * slots * 2 * kv_width * 2
    assert model["bf16_operations"] == 2 * 2 * matrices
    assert model["f32_operations"] == layers * slots * 4 * hidden


def test_every_view_of_a_phase_adds_up(profile):
    assert [(phase["tokens"], phase["batches"]) for phase in profile["phases"].values()] == [(4, 1), (2, 2)]
    for phase in profile["phases"].values():
        model = phase["model"]
        assert model["time"] + phase["sample_time"] + phase["schedule_time"] <= phase["time"]
        for view in ("devices", "ops", "steps"):
            for field in ("time", "calls", "bytes", "operations"):
                assert sum(row[field] for row in phase[view]) == pytest.approx(model[field])


def test_the_verdict_follows_from_the_limits(profile):
    limits = profile["limits"]
    for name, phase in profile["phases"].items():
        model = phase["model"]
        spent = {"memory": 0, "arithmetic": 0}
        for step in phase["steps"]:
            arithmetic = sum(step[f"{t}_operations"] / limits[f"{t}_peak"] for t in ("int8", "bf16", "f32"))
            seconds, limit = max((step["bytes"] / limits["bandwidth"], "memory"), (arithmetic, "arithmetic"))
            spent[limit] += seconds
        least, bound = sum(spent.values()), max(spent, key=spent.get)
        assert (model["bound"], model["share_of_limit"]) == (bound, pytest.approx(least / model["time"]))
        assert phase["verdict"].startswith(f"{name}: bound by {bound}, {model['share_of_limit']:.0%} of ")


def test_without_fusion_the_same_nodes_do_the_same_work(profile, smollm):
    fused = profile["phases"]["decode"]
    apart = triga("profile", smollm, *SMALL, "--no-fusion")["phases"]["decode"]
    assert "layers.0.mlp.gate_proj+up_proj+act" in [step["name"] for step in fused["steps"]]
    assert [step["name"] for step in apart["steps"]] == [n for step in fused["steps"] for n in step["nodes"]]
    assert all(apart["model"][field] == fused["model"][field] for field in ("bytes", "operations"))


def test_the_trace_holds_every_call_in_order(profile, trace_file):
    events = json.loads(trace_file.read_text())["traceEvents"]
    calls = [event for event in events if "device" in event["args"]]
    models = [phase["model"] for phase in profile["phases"].values()]
    assert len(calls) == sum(model["calls"] for model in models)
    assert sum(call["dur"] for call in calls) == pytest.approx(1e6 * sum(m["time"] for m in models), abs=2)
    assert all(a["ts"] + a["dur"] <= b["ts"] + 0.002 for a, b in pairwise(calls))
    assert {"prefill", "decode", "sampling", "scheduling"} <= {event["name"] for event in events}


def test_the_table_is_short_unless_verbose(smollm):
    short = run("profile", smollm, *SMALL).stdout.decode()
    assert len(short.splitlines()) < 60
    for text in ("bf16 weights", "kernels, 1 thread", "sampling", "paged_attention", "decode: bound by "):
        assert text in short
    assert run("profile", smollm, *SMALL, "--verbose").stdout.decode().count("attn.attend ") == 2 * 30


def test_both_commands_say_what_ran(profile, smollm):
    bench = triga("bench", smollm, "-p", 0, "-n", 1, "-r", 1, "-t", 2, env={"TRIGA_CPU_ISA": "portable"})
    assert (bench["weights"], bench["isa"], bench["threads"]) == ("bf16", "portable", 2)
    assert (profile["weights"], profile["threads"]) == ("bf16", 1)
    assert f"{profile['isa']} kernels" in profile["device"]


def test_a_run_that_fails_keeps_an_earlier_trace(tmp_path):
    model = random_model("llama")
    model.lm_head.weight.data.fill_(float("nan"))
    model.save_pretrained(tmp_path)
    (trace := tmp_path / "trace.json").write_text("earlier")
    assert "not finite" in refusal("profile", tmp_path, *SMALL, "--trace", trace)
    assert trace.read_text() == "earlier"


def test_bad_input_names_its_cause(smollm, tmp_path):
    assert "nothing to measure" in refusal("profile", smollm, "-p", 0, "-n", 0, status=2)
    assert "at most 16777216" in refusal("profile", smollm, "-p", 2**64 - 1, status=2)
    assert "absent/t.json" in refusal("profile", smollm, *SMALL, "--trace", tmp_path / "absent/t.json")
    assert "/dev/full" in refusal("profile", smollm, *SMALL, "--trace", "/dev/full")


def run_with_sysfs(folder, *command):
    """Runs a command in a mount namespace of its own, where `folder` is /sys."""
    script = 'mount --bind "$0" /sys && exec "$@"'
    return subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder, *command],
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("command", ["bench", "profile"])
@pytest.mark.parametrize("device", ["cpu", "memory"])
def test_a_scaling_governor_is_noticed_before_the_model_is_looked_for(command, device, tmp_path):
    if not shutil.which("unshare") or run_with_sysfs(tmp_path, "true").returncode != 0:
        pytest.skip("this system gives a user no mount namespace")
    cpu = f"devices/system/cpu/cpu{min(os.sched_getaffinity(0))}/cpufreq/scaling_governor"
    name = cpu if device == "cpu" else "class/devfreq/dmc/governor"
    (tmp_path / name).parent.mkdir(parents=True)

    def messages(policy, *options):
        (tmp_path / name).write_text(policy + "\n")
        done = run_with_sysfs(tmp_path, TRIGA, command, "./no-such-model", *options)
        assert done.returncode == 1
        return done.stderr

    warned = messages("powersave")
    assert warned.startswith('warning: the governor is "powersave"')
    assert "no-such-model" in warned

    refused = messages("powersave", "--strict")
    assert refused.startswith("error: --strict")
    assert f"/sys/{name}" in refused
    assert "no-such-model" not in refused

    assert "governor" not in messages("performance", "--strict")
