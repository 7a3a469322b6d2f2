"""`triga verify` on robot policies, and the check that `triga act` makes by itself."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from support.programs import refusal, run, triga
from support.simulated_npu import board
from support.tiny_policy import WRITERS, write_smolvla
from verify.verifying import assert_clean, verify

BAR = 2.9e-3
STAGES = ["vision", "prefix", "expert"]
FLOAT32 = ("-d", "cpu", "--weight-dtype", "f32", "--kv-dtype", "f32")
# Above any value that the checks of nodes come to.
SATURATING = {"fault": "outlier", "fault_above": 30}


class Robot:
    """A policy, with one observation and one noise."""

    def __init__(self, policy, folder, noise=None):
        self.policy = policy
        np.save(folder / "noise.npy", policy.noise() if noise is None else noise)
        seen = policy.observation().save(folder / "seen.json")
        self.given = ("--observation", seen, "--noise", folder / "noise.npy")
        self.exact = np.array(self.act(*FLOAT32)["actions"])

    def act(self, *args, env=None):
        return triga("act", self.policy.folder, *self.given, "-t", 1, *args, env=env)

    def verify(self, *args, env=None):
        return verify(self.policy.folder, "-t", 1, *args, env=env)

    def error(self, answer):
        """In the policy's units."""
        return np.abs((answer["actions"] - self.exact) / self.policy.statistics["action.std"]).max()


@pytest.fixture(scope="module")
def robots(tmp_path_factory):
    """In F16, as what BF16 costs depends on the CPU."""
    folders = {name: tmp_path_factory.mktemp(name) for name in WRITERS}
    return {name: Robot(WRITERS[name](at / "policy", dtype="f16"), at) for name, at in folders.items()}


@pytest.fixture
def robot(robots):
    return robots["smolvla"]


@pytest.fixture
def spiked(robot, tmp_path):
    noise = robot.policy.noise()
    noise[3, 0] = 100
    return Robot(robot.policy, tmp_path, noise)


def found(result):
    return [(fault["stage"], fault["op"], fault["node"]) for fault in result["faults"]]


def difference(result, which):
    return result["actions"][which]["normalized"]


def assert_cured(robot, result, env, *args, least_share=0.5):
    assert (result["ok"], result["actions"]["ok"]) == (False, True)
    assert difference(result, "after") <= BAR < difference(result, "before")
    answer = robot.act("-d", "npu", *args, env=env)
    assert robot.error(answer) <= BAR
    assert answer["ran_on"]["HTP0"] > least_share


@pytest.mark.parametrize("family", WRITERS)
@pytest.mark.parametrize(("device", "name"), [("npu", "HTP0"), ("cpu", "CPU")])
def test_an_honest_device_passes_each_stage_and_the_actions(robots, family, device, name):
    result = robots[family].verify("-d", device, env=board())
    assert_clean(result)
    assert [(each["stage"], each["id"]) for each in result["devices"]] == [(stage, name) for stage in STAGES]
    assert result["nodes"] == sum(each["nodes"] for each in result["devices"])
    for each in result["devices"]:
        assert each["nodes"] - 2 <= each["nodes_tried"]  # all but RoPE's angles
    assert 0 < difference(result, "before") == difference(result, "after") <= BAR == result["actions"]["bar"]
    assert (difference(result, "devices") == 0) == (device == "cpu")


def test_the_differences_are_those_of_act_on_the_users_observation(robot):
    result = robot.verify("-d", "npu", "--short", *robot.given, env=board())
    for which, device in (("formats", "cpu"), ("after", "npu")):
        answer = robot.act("-d", device, env=board())
        expected = {"normalized": robot.error(answer), "robot": np.abs(answer["actions"] - robot.exact).max()}
        assert result["actions"][which] == pytest.approx(expected, abs=2e-6)


def test_each_stage_is_checked_on_its_own_device(robot):
    args = ("-d", "cpu", "--short", "--stage-device", "vision=HTP1", "--stage-device", "expert=HTP0")
    result = robot.verify(*args, env=board(sessions=2))
    assert_clean(result)
    assert [each["id"] for each in result["devices"]] == ["HTP1", "CPU", "HTP0"]


@pytest.mark.parametrize(
    ("family", "fault", "first"),
    [
        ("smolvla", "activation", ("vision", "gelu_tanh", "vision.layers.0.mlp.act")),
        ("smolvla", "broadcast_add", ("vision", "linear", "vision.embed")),
        ("smolvla", "broadcast_mul", ("vision", "layer_norm", "vision.layers.0.attn.norm")),
        ("smolvla", "patch", ("vision", "linear", "vision.embed")),
        ("pi0", "activation", ("vision", "gelu_tanh", "vision.layers.0.mlp.act")),
        pytest.param("pi0", "broadcast_add", ("vision", "linear", "vision.embed"), marks=pytest.mark.full),
        pytest.param("pi0", "patch", ("vision", "linear", "vision.embed"), marks=pytest.mark.full),
    ],
)
def test_a_fault_that_moves_the_actions_is_named_and_avoided(robots, family, fault, first):
    robot, env = robots[family], board(fault=fault)
    unchecked = robot.error(robot.act("-d", "npu", "--no-device-check", env=env))
    assert unchecked > BAR

    result = robot.verify("-d", "npu", *robot.given, env=env)
    assert found(result)[0] == first
    assert all(each["case_file"] for each in result["faults"])  # so each was seen in its own node
    assert difference(result, "before") == pytest.approx(unchecked, rel=1e-3)
    assert_cured(robot, result, env, "--no-device-check")


def test_the_first_act_goes_round_a_fault_in_every_stage_by_itself(robot):
    env = board(fault="activation")
    args = ("act", robot.policy.folder, *robot.given, "-d", "npu", "-t", 1, "--json", "--log", "info")
    first, second = (run(*args, env=env) for _ in range(2))
    for stage in STAGES:
        assert f"has not run this policy's {stage} stage before" in first.stderr.decode()
        assert f"failed its check at {stage}.layers.0.mlp.act" in second.stderr.decode()
    assert "has not run" not in second.stderr.decode()
    answer = json.loads(first.stdout)
    assert robot.error(answer) <= BAR
    assert answer["ran_on"]["HTP0"] > 0.8


def test_a_node_that_the_short_check_leaves_out_is_found_by_the_actions(robot):
    node = "expert.layers.1.mlp.up_proj"
    env = board(fault="one_node", fault_node=node)
    assert robot.error(robot.act("-d", "npu", env=env)) > BAR

    result = robot.verify("-d", "npu", "--short", env=env)
    (fault,) = result["faults"]
    assert (fault["stage"], fault["node"], fault["quarantined"]) == ("expert", node, [node])
    assert (fault["detail"], fault["error"]) == ("only in whole actions", difference(result, "before"))
    assert_cured(robot, result, env, least_share=0.9)


def test_a_fault_that_every_node_hides_is_found_by_the_users_values(spiked):
    env = board(**SATURATING)
    assert_clean(spiked.verify("-d", "npu", env=env))
    assert spiked.error(spiked.act("-d", "npu", env=env)) > BAR

    result = spiked.verify("-d", "npu", *spiked.given, env=env)
    (fault,) = result["faults"]
    assert (fault["detail"], fault["quarantined"]) == ("only in whole actions", ["expert.action_in"])
    assert_cured(spiked, result, env, least_share=0.9)


def test_a_crash_is_kept_out_of_the_run_before_quarantine(robot):
    env = board(fault=["crash", "patch"])
    result = robot.verify("-d", "npu", "--short", env=env)
    assert [fault["kind"] for fault in result["faults"]] == ["wrong_result", "crash", "crash"]
    assert_cured(robot, result, env)


def test_an_unusable_device_leaves_the_actions_uncompared(robot):
    result = robot.verify("-d", "cpu", "--stage-device", "vision=npu", "--short", env=board(lost_after=0))
    assert result["devices"][0]["unusable"]
    assert (result["ok"], result["actions"]["before"], result["actions"]["after"]) == (False, None, None)


@pytest.mark.full
def test_rounding_that_is_honest_and_too_coarse_is_quarantined_too(robot):
    env = board(chip="ORK")
    result = robot.verify("-d", "npu", "--short", *robot.given, env=env)
    assert {fault["detail"].split(";")[0] for fault in result["faults"]} == {"only in whole actions"}
    assert difference(result, "after") <= BAR < difference(result, "before")
    assert robot.error(robot.act("-d", "npu", env=env)) <= BAR


@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_what_coarse_weights_cost_is_no_devices_fault(robot, device):
    coarse = ("--weight-dtype", "q8_0")
    result = robot.verify("-d", device, "--short", *coarse, *robot.given, env=board())
    assert (result["ok"], result["faults"]) == (False, [])
    assert all(each["ok"] for each in result["devices"])
    cost = robot.error(robot.act("-d", "cpu", *coarse))
    assert difference(result, "formats") == pytest.approx(cost, rel=1e-3)
    assert cost > BAR


def test_a_fault_still_shows_through_coarse_weights(spiked):
    args = ("-d", "npu", "--short", "--weight-dtype", "q8_0", *spiked.given)
    result = spiked.verify(*args, env=board(**SATURATING))
    assert found(result) == [("expert", "linear", "expert.action_in")]
    assert BAR < difference(result, "after") <= result["actions"]["allowed"] < difference(result, "before")


def test_the_text_has_the_fault_and_both_differences(robot):
    done = run("verify", robot.policy.folder, "-d", "npu", "--short", "-t", 1, env=board(fault="patch"))
    assert done.returncode == 3
    for part in ("vision: 1 fault", "linear at vision.embed", "expert: ok", "within the bar of 0.0029"):
        assert part in done.stdout.decode()
    for part in ("before quarantine: off by", "after quarantine: off by", "in the robot's units"):
        assert part in done.stdout.decode()
    done = run("verify", robot.policy.folder, "-d", "cpu", "--short", "-t", 1, "--weight-dtype", "q8_0")
    assert "no device's fault" in done.stdout.decode()


def test_a_case_in_the_expert_can_be_worked_out_from_its_files(robot):
    from safetensors.numpy import load_file

    args = ("-d", "cpu", "--stage-device", "expert=npu", "--short")
    (fault,) = robot.verify(*args, env=board(fault="attention_geometry"))["faults"]
    case = json.loads(Path(fault["case_file"]).read_text())
    tensors = load_file(Path(fault["case_file"]).with_name(case["tensors"]))
    (node,), (sequence,) = case["nodes"], case["batch"]["sequences"]
    name, op, given = node["name"], node["parameters"], sequence["given_slots"]
    assert sequence["past"] == given == len(tensors[f"{name}.0.memory_keys"])

    def heads(rows):
        split = rows.reshape(len(rows), -1, op["head_dim"]).transpose(1, 0, 2)
        return np.repeat(split, op["heads"] // len(split), 0)

    q, k, v = (tensors[each] for each in node["inputs"])
    keys = heads(np.vstack([tensors[f"{name}.0.memory_keys"], k]))
    values = heads(np.vstack([tensors[f"{name}.0.memory_values"], v]))
    shares = np.exp(heads(q) @ keys.transpose(0, 2, 1) * op["scale"]) * np.tri(len(q), given + len(q), given)
    result = (shares / shares.sum(-1, keepdims=True) @ values).transpose(1, 0, 2).reshape(q.shape)
    np.testing.assert_allclose(tensors[f"{name}.expected"], result, atol=5e-3)


def test_what_act_refuses_is_refused_before_any_check(robot, tmp_path):
    seen = dataclasses.replace(robot.policy.observation(), state=np.zeros(5)).save(tmp_path / "short.json")
    np.save(tmp_path / "noise.npy", robot.policy.noise().T.copy())
    args, env = ("verify", robot.policy.folder, "-d", "npu"), board(log=tmp_path / "log")
    assert "state" in refusal(*args, "--observation", seen, env=env)
    assert "noise.npy" in refusal(*args, "--noise", tmp_path / "noise.npy", env=env)
    assert "text" in refusal(*args, "--stage-device", "text=cpu", status=2, env=env)
    assert '"submit"' not in (tmp_path / "log").read_text()


def test_the_child_finds_a_backbone_that_the_user_names(tmp_path):
    policy = write_smolvla(tmp_path / "policy")
    moved = policy.backbone.rename(tmp_path / "moved")
    args = ("-d", "npu", "--short", "-t", 1, "--backbone", moved, "--cameras", "wrist")
    assert_clean(verify(policy.folder, *args, env=board()))
