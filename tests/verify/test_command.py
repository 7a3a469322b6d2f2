"""`triga verify` as a command, and the short check that runs by itself."""

import json
from pathlib import Path

import pytest
from support.programs import refusal, run
from support.simulated_npu import board, events
from verify.verifying import assert_clean, the_fault, verify


@pytest.mark.parametrize("device", ["cpu", "reference", "auto"])
def test_the_host_passes_and_is_not_recorded(device, small_model):
    result = verify(small_model, "-d", device)
    assert_clean(result)
    assert result["devices"][0]["nodes_tried"] == result["nodes"]
    assert result["devices"][0]["profile"] is None


@pytest.mark.parametrize("chip", ["HTP", "ORK"])
@pytest.mark.parametrize(
    ("weights", "kv"), [("f16", "f16"), ("bf16", "f32"), ("q8_0", "q8_0"), ("q4_0", "f16")]
)
def test_an_honest_npu_passes(chip, weights, kv, small_model):
    formats = ("--weight-dtype", weights, "--kv-dtype", kv)
    assert_clean(verify(small_model, "-d", "npu", *formats, env=board(chip=chip)))


def test_each_device_of_a_list_is_checked(small_model):
    result = verify(small_model, "-d", "HTP0,HTP1", "--short", env=board(sessions=2, fault="activation"))
    assert [device["id"] for device in result["devices"]] == ["HTP0", "HTP1"]
    assert [(fault["device"], fault["op"]) for fault in result["faults"]] == [
        ("HTP0", "swiglu"),
        ("HTP1", "swiglu"),
    ]


def test_a_device_that_holds_only_some_layers_is_checked(small_model):
    result = verify(small_model, "-d", "npu", env=board(memory=1_000_000))
    assert_clean(result)


def test_the_text_names_the_fault(small_model):
    done = run("verify", small_model, "-d", "npu", env=board(fault="fused_matmul_add"))
    assert done.returncode == 3
    for part in (
        "1 fault",
        "linear+add at layers.0.attn.add",
        "fused",
        "8 nodes will stay on the CPU",
        ".json",
    ):
        assert part in done.stdout.decode()


def test_bad_input(small_model, tmp_path):
    assert "cpu" in refusal("verify", small_model, "-d", "abacus")
    assert "--op-filter" in refusal("verify", small_model, "--op-filter", "rope", status=2)
    assert "burst" in refusal("verify", small_model, "--power-mode", "turbo", status=2)
    assert "absent" in refusal("verify", tmp_path / "absent")


def checks_in(scored):
    return scored.said.count("has not run this model before")


def test_the_short_check_runs_once_and_in_a_child(score):
    first = score("-d", "npu", check=True, fault="crash")
    assert checks_in(first) == 1
    assert {"ROPE"} & {
        op["op"] for submit in events(first.log, "submit", "triga") for op in submit["ops"]
    } == set()
    later = score("-d", "npu", check=True, fault="crash")
    assert checks_in(later) == 0
    assert events(later.log, "submit", "triga-probe") == []
    assert "quarantine" in later.said
    assert later.fallback("quarantined") == first.fallback("quarantined") != set()


def test_the_short_check_can_be_switched_off(score):
    scored = score("-d", "npu", fault="activation")
    assert events(scored.log, "submit", "triga-probe") == []
    assert scored.ops("GLU") != []


def test_another_driver_or_format_is_checked_again(score):
    assert score("-d", "npu", check=True, driver="1.0", fault="activation").ops("GLU") == []
    mended = score("-d", "npu", check=True, driver="1.1")
    assert (checks_in(mended), mended.fallback("quarantined")) == (1, set())
    assert checks_in(score("-d", "npu", "--weight-dtype", "q8_0", check=True, driver="1.1")) == 1


def test_longer_steps_are_checked_again_and_shorter_ones_lift_nothing(small_model, score):
    late = {"fault": "batched_matmul", "fault_above": 600}
    assert score("-d", "npu", check=True, **late).fallback("quarantined") == set()
    longer = score("-d", "npu", "--max-batch-tokens", 1024, check=True, **late)
    assert "in steps this long" in longer.said
    assert longer.fallback("quarantined") != set()

    assert_clean(verify(small_model, "-d", "npu", env=board(**late)))
    again = score("-d", "npu", "--max-batch-tokens", 1024, check=True, **late)
    assert "checking" not in again.said
    assert again.fallback("quarantined") == longer.fallback("quarantined")


def test_only_a_full_check_lifts_what_a_full_check_found(small_model, score):
    def recorded(result):
        (check,) = json.loads(Path(result["devices"][0]["profile"]).read_text())["checks"].values()
        return [fault["op"] for fault in check["faults"]]

    assert recorded(verify(small_model, "-d", "npu", env=board(fault="activation"))) == ["swiglu"]
    short = verify(small_model, "-d", "npu", "--short", env=board(fault="crash"))
    assert recorded(short) == ["swiglu", "rope"]
    assert recorded(verify(small_model, "-d", "npu", env=board())) == []
    assert score("-d", "npu", check=True).fallback("quarantined") == set()


def test_a_device_that_is_lost_again_and_again_is_not_used(small_model, score):
    result = verify(small_model, "-d", "npu", env=board(lost_after=1))
    assert not result["ok"]
    assert result["devices"][0]["unusable"] is not None
    assert "failed its check" in score.refusal("-d", "npu")


def test_a_case_that_cannot_be_written_loses_no_finding(small_model, tmp_path):
    (tmp_path / "file").touch()
    options = ("-d", "npu", "--short", "--case-dir", tmp_path / "file" / "cases")
    fault = the_fault(verify(small_model, *options, env=board(fault="activation")))
    assert (fault["op"], fault["case_file"]) == ("swiglu", "")
