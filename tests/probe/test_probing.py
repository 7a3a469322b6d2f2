"""Surveys, measurements and profiles, as the command line meets them. Nothing here depends on a speed."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest
from models.random_models import random_model
from server.serving import eventually
from support.programs import BUILD, TRIGA, run, triga
from support.simulated_npu import board, events

HYBRID = ("-d", "hybrid", "--no-device-check", "--weight-dtype", "q8_0", "-t", 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    random_model("llama", hidden_size=128, intermediate_size=256, num_attention_heads=2).save_pretrained(
        folder
    )
    return folder


@pytest.fixture
def devices():
    return Path(os.environ["TRIGA_HOME"]) / "devices"


def score(model, *options, env=None):
    """Its log. It must succeed."""
    done = run("score", model, "--ids", "-", "--log", "debug", *options, stdin=b"[1, 2, 3]", env=env)
    assert done.returncode == 0, done.stderr.decode()
    return done.stderr.decode()


def costs_of(devices, name):
    (file,) = devices.glob(f"{name}-*.json")
    return json.loads(file.read_text())["costs"]


def test_a_machine_without_an_accelerator_is_surveyed_once(model):
    npu = board()
    assert "looking for accelerators" in score(model)
    assert "looking for accelerators" not in score(model)
    assert triga("list")["models"] == []
    assert "found HTP0" in score(model, "--no-device-check", env=npu)


@pytest.mark.parametrize(("fault", "said"), [("crash", "crashed"), ("hang", "hung")])
def test_a_driver_that_fails_to_load_is_reported_every_time(model, fault, said):
    env = board(fault=f"{fault}_at_registration") | ({"TRIGA_PROBE_TIMEOUT": 0.3} if fault == "hang" else {})
    for _ in range(2):
        assert f"a driver {said}" in score(model, env=env)


def test_the_probe_dies_with_its_parent():
    env = os.environ | board(fault="hang_at_registration")
    with subprocess.Popen([TRIGA, "devices"], env=env, stdout=subprocess.DEVNULL) as parent:

        def child_that_has_the_driver():
            for pid in Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split():
                if "simulated-npu" in Path(f"/proc/{pid}/maps").read_text():
                    return pid
            return None

        try:
            child = eventually(child_that_has_the_driver)
        finally:
            parent.kill()

    def has_ended():
        with contextlib.suppress(OSError):
            return ") Z " in Path(f"/proc/{child}/stat").read_text()
        return True

    eventually(has_ended)


def test_the_probe_is_not_for_people():
    done = subprocess.run([BUILD / "lib/triga/triga-probe"], capture_output=True)
    assert (done.returncode, done.stderr[:7]) == (2, b"error: ")


def test_costs_are_measured_once_for_each_power_mode_and_again_when_damaged(model, devices, tmp_path):
    log = tmp_path / "log"
    env = board(timing_only=True, memory=16_000_000, log=log)
    assert "measuring the costs of HTP0" in score(model, *HYBRID, env=env)
    log.unlink()
    assert "measuring" not in score(model, *HYBRID, env=env)
    assert not events(log, "submit", "triga-probe")

    score(model, *HYBRID, "--power-mode", "balanced", env=env)
    costs = costs_of(devices, "HTP0")
    assert costs.keys() == {"burst", "balanced"}
    assert costs["balanced"]["attention"]
    assert costs["balanced"]["linear"]["q8_0"][0]["rows"] == 1

    (file,) = devices.glob("HTP0-*.json")
    file.write_text(file.read_text()[:100])
    assert f"warning: the device profile {file} is damaged" in score(model, *HYBRID, env=env)
    assert costs_of(devices, "HTP0").keys() == {"burst"}


def test_a_device_of_matmuls_alone_is_timed_on_those_that_it_takes(model, devices):
    score(model, *HYBRID, env=board(chip="ORK", timing_only=True, refuse="MUL_MAT:1-7"))
    (costs,) = costs_of(devices, "ORK").values()
    assert (costs["per_value"], costs["attention"], costs["linear"]["q8_0"][0]["rows"]) == (None, [], 8)


def test_an_op_that_crashes_is_left_out_and_the_rest_are_timed(model, devices):
    env = board(timing_only=True, memory=16_000_000, fault="crash", fault_op="GLU")
    assert "HTP0 cannot be timed on swiglu" in score(model, *HYBRID, "--op-filter", "swiglu", env=env)
    assert costs_of(devices, "HTP0")["burst"]["linear"]["q8_0"]


def test_a_device_that_is_lost_while_it_is_timed_leaves_no_costs(model, devices):
    assert "cannot measure HTP0" in score(model, *HYBRID, env=board(lost_after=1))
    assert not list(devices.glob("HTP0-*.json"))
