"""`auto` and `hybrid`. The costs are written into the profiles, so that no result depends on a clock."""

import json
import os
import shutil
from pathlib import Path

import pytest
from devices.offloading import F16_ERROR, IN_FORTIES, PROJECTIONS, Scorer, in_layers
from models.random_models import IDS, worst_error
from server.clients import call, wait_until_idle
from server.serving import serving
from server.tiny_models import random_chat_model
from support.simulated_npu import board, events


def costs(speed=1, submit=0, per_byte=0):
    """Of a device that computes `speed` times as quickly as the CPU does."""

    def curve(seconds):
        return [{"rows": rows, "seconds": seconds * rows / speed} for rows in (1, 512)]

    linear = dict.fromkeys(("f16", "f32"), curve(1e-10))
    basics = {"submit": submit, "per_byte": per_byte, "per_node": 0, "per_value": 1e-9 / speed}
    return basics | {"attention": curve(1e-10), "linear": linear}


@pytest.fixture(scope="module")
def first_run(small_model, tmp_path_factory):
    """The store after `auto` has met the board, and that run."""
    home = tmp_path_factory.mktemp("store")
    return home, Scorer(small_model, home)(check=True, env={"TRIGA_HOME": home})


@pytest.fixture
def set_costs(first_run):
    folder = Path(os.environ["TRIGA_HOME"]) / "devices"
    shutil.copytree(first_run[0] / "devices", folder)

    def write(**device):
        for name, chosen in (("CPU", costs()), ("HTP0", costs(**device))):
            (file,) = folder.glob(f"{name}-*.json")
            profile = json.loads(file.read_text())
            profile["costs"] = dict.fromkeys(profile["costs"], chosen)
            file.write_text(json.dumps(profile))

    return write


def devices_of(scored, phase):
    """Of the layers' linears."""
    groups = scored.result["placement"][phase]["fallback"]
    on_cpu = {node for group in groups for node in group["nodes"]}
    return {"CPU" if node in on_cpu else "HTP0" for node in in_layers(*PROJECTIONS)}


def test_a_device_is_checked_and_measured_once_and_in_a_child(first_run, set_costs, score):
    _, first = first_run
    assert "measuring the costs of HTP0" in first.said
    assert events(first.log, "submit", "triga-probe")
    again = score(check=True)
    assert "measuring" not in again.said
    assert not events(again.log, "submit", "triga-probe")
    assert worst_error(first.logits, score("-d", "cpu").logits) < F16_ERROR


@pytest.mark.parametrize("alias", ["auto", "", "hybrid"])
def test_a_quick_device_takes_both_phases(alias, set_costs, score):
    set_costs(speed=10, submit=1e-6)
    scored = score("-d", alias)
    assert devices_of(scored, "prefill") == devices_of(scored, "decode") == {"HTP0"}
    assert scored.linears() >= in_layers(*PROJECTIONS)


def test_a_slow_device_is_given_nothing(set_costs, score):
    set_costs(speed=0.5)
    scored = score("-d", "hybrid")
    assert scored.result["ran_on"] == {"CPU": 1}
    assert scored.fallback("cheaper") >= in_layers(*PROJECTIONS)
    assert scored.events("upload") == []


def test_slow_submits_leave_decode_on_the_cpu(set_costs, score):
    """A token takes about 0.1 ms on the CPU, so the rows that repay a submit grow with its cost."""
    least_rows = []
    for submit in (5e-4, 1.5e-3):
        set_costs(speed=10, submit=submit)
        scored = score("-d", "hybrid", *IN_FORTIES, ids=IDS[:82])
        assert (devices_of(scored, "prefill"), devices_of(scored, "decode")) == ({"HTP0"}, {"CPU"})
        assert {node["rows"] for node in scored.ops("ROPE")} == {40}  # and not the last 2
        assert worst_error(scored.logits, score("-d", "cpu", ids=IDS[:82]).logits) < F16_ERROR
        least_rows.append(scored.result["placement"]["prefill_rows"])
    assert 2 < least_rows[0] < 15
    assert least_rows[1] == pytest.approx(3 * least_rows[0], abs=3)

    overridden = score("-d", "hybrid", "--min-offload-rows", 2, ids=IDS[:2])
    assert overridden.linears() >= in_layers(*PROJECTIONS, layers=[0])


def test_an_island_is_offloaded_only_if_it_repays_its_copies(set_costs, score):
    islands = ("-d", "hybrid", "--op-filter", "(?!linear|.*_proj).*")
    set_costs(speed=10, per_byte=1e-10)
    assert score(*islands).linears() == in_layers(*PROJECTIONS)
    set_costs(speed=10, per_byte=3e-8)
    assert score(*islands).result["ran_on"] == {"CPU": 1}
    assert devices_of(score("-d", "hybrid"), "prefill") == {"HTP0"}  # whole, it copies little


def test_layers_that_do_not_fit_stay_on_the_cpu(set_costs, score):
    set_costs(speed=10)
    limits = ("--max-model-len", 160, "--max-batch-tokens", 16, "--max-num-seqs", 1)
    scored = score("-d", "hybrid", *limits, memory=900_000)
    assert scored.fallback("no_room") >= in_layers(*PROJECTIONS, layers=[0, 1])
    assert scored.linears() >= in_layers(*PROJECTIONS, layers=[2, 3])
    assert worst_error(scored.logits, score("-d", "cpu").logits) < F16_ERROR


def test_auto_leaves_out_a_device_that_was_never_checked(score):
    scored = score("-d", "auto")
    assert scored.result["ran_on"] == {"CPU": 1}
    assert "HTP0 has not been checked" in scored.said
    assert scored.events("register") == []


def test_the_cpu_takes_over_from_a_lost_device_that_was_not_named(set_costs, tmp_path):
    set_costs(speed=10)
    model = random_chat_model(tmp_path)
    body = {"prompt": "Hello", "max_tokens": 5, "ignore_eos": True}
    with serving(model, "-d", "hybrid", "--no-device-check", env=board(lost_after=7)) as server:
        assert call(server, "/v1/completions", body).json()["ran_on"]["HTP0"] > 0.9
        lost = call(server, "/v1/completions", body)
        assert lost.status >= 500
        assert "HTP0" in lost.error(lost.status)["message"]
        assert call(server, "/v1/completions", body).json()["ran_on"] == {"CPU": 1}
        wait_until_idle(server)
