"""A robot policy's stages on the CPU and on simulated NPUs."""

import itertools
import json

import pytest
from devices.acting import BAR, Actor
from support.programs import run
from support.simulated_npu import board, events
from support.tiny_policy import WRITERS


@pytest.fixture(scope="module", params=WRITERS)
def act(request, tmp_path_factory):
    return Actor(request.param, tmp_path_factory.mktemp(request.param))


def test_on_the_cpu_bf16_weights_round_no_activation(act):
    assert act("-d", "cpu", "--kv-dtype", "f32")[1] < BAR / 100


def test_on_a_device_without_bf16_the_weights_are_f16(act, tmp_path):
    ran_on, error = act("-d", "npu", env=board(log=tmp_path / "log"))
    assert ran_on["HTP0"] > 0.9
    assert 0 < error < BAR
    ops = [op for submit in events(tmp_path / "log", "submit") for op in submit["ops"]]
    formats = [op["sources"][0]["type"] for op in ops if op["op"] == "MUL_MAT"]
    assert set(formats) <= {"f16", "f32"}
    assert formats.count("f16") > len(formats) / 2


@pytest.mark.parametrize("refused", [["FLASH_ATTN_EXT"], ["CONCAT", "SET_ROWS"]])
def test_what_the_device_refuses_changes_no_action(act, refused):
    ran_on, error = act("-d", "npu", env=board(refuse=refused))
    assert ran_on["HTP0"] > 0.5
    assert error < BAR


def test_a_device_is_found_once_and_no_format_is_advised_that_would_move_the_actions(act):
    args = ("-d", "npu", "--no-device-check", "--log", "info")
    said = run("act", act.policy.folder, *act.given, *args, env=board()).stderr
    assert said.count(b"found HTP0") == 1
    assert b"warning" not in said


@pytest.mark.full
def test_hybrid_plans_each_stage_for_its_one_step(act):
    args = ("-d", "hybrid", "--no-device-check", "-t", 1, "--log", "info")
    said = run("act", act.policy.folder, *act.given, *args, env=board()).stderr.decode()
    for stage in ("vision", "prefix", "expert"):
        assert f"{stage}, every step: " in said


def test_one_npu_is_given_work_while_a_call_to_the_other_lasts(act, tmp_path):
    """A call's submit is followed by its download. Were there one lock, nothing would come between them."""
    stages = (
        "--stage-device",
        "vision=HTP0",
        "--stage-device",
        "prefix=HTP1",
        "--stage-device",
        "expert=HTP1",
    )
    env = board(sessions=2, submit_seconds=0.005, log=tmp_path / "log")
    run("bench", act.policy.folder, "-r", 1, "--stream", 4, "-t", 1, "--no-device-check", *stages, env=env)
    logged = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert any(
        first["event"] == "submit" and second.get("device", first["device"]) != first["device"]
        for first, second in itertools.pairwise(logged)
    )
