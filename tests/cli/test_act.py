"""`act`, and how other commands treat a robot policy. tests/models compares its actions with LeRobot's."""

import io
import json
import re

import numpy as np
import pytest
from formats.policy_files import editing
from hub.mock_hub import MockHub
from safetensors.numpy import load_file, save_file
from support.programs import refusal, run, triga
from support.simulated_npu import board
from support.tiny_policy import STATE, WRITERS, random_statistics, write_pi0, write_smolvla

STAGES = ("vision", "prefix", "expert")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_smolvla(tmp_path_factory.mktemp("act") / "policy")


@pytest.fixture(scope="module")
def seen(tiny):
    return tiny.observation().save(tiny.folder.with_name("seen.json"))


def actions(policy, seen, *args, **options):
    return np.array(triga("act", policy, "--observation", seen, "-t", 1, *args, **options)["actions"])


def refused(policy, seen, *args, **options):
    """The cause, without the folders whose names could pass for one."""
    return re.sub(r"/\S*/", "", refusal("act", policy, "--observation", seen, "--json", *args, **options))


def changed(seen, folder, **changes):
    (folder / "changed.json").write_text(json.dumps(json.loads(seen.read_text()) | changes))
    return folder / "changed.json"


def views_of(seen):
    return json.loads(seen.read_text())["images"]


def edit_statistics(policy, edit):
    for file in policy.folder.glob("policy_*.safetensors"):
        statistics = edit(load_file(file))
        file.unlink()
        if statistics is not None:
            save_file(statistics, file)


@pytest.mark.parametrize("family", WRITERS)
def test_the_actions_alone_go_to_stdout(family, tmp_path):
    policy = WRITERS[family](tmp_path / "policy")
    args = ("act", policy.folder, "--observation", policy.observation().save(tmp_path / "seen.json"))
    result = triga(*args, "--seed", 1, "-t", 1)
    done = run(*args, "--seed", 1, "-t", 1, "--verbose")
    assert np.shape(result["actions"]) == (policy.config["chunk_size"], 7)
    np.testing.assert_allclose(np.loadtxt(io.BytesIO(done.stdout)), result["actions"], rtol=0, atol=6e-7)
    assert re.findall(r"^(\w+) +[\d.]+ ms", done.stderr.decode(), re.M) == ["prepare", *STAGES, "latency"]
    assert b"ran on CPU" in done.stderr

    times = [result["profile"][f"{part}_time"] for part in ("prepare", *STAGES)]
    assert min(times) > 0
    assert sum(times) <= result["profile"]["latency"]
    assert (result["ran_on"], result["action_steps"]) == ({"CPU": 1}, policy.config["n_action_steps"])


def test_the_seed_decides_the_actions(tiny, seen):
    first, again, other = (actions(tiny.folder, seen, "--seed", seed) for seed in (7, 7, 8))
    assert np.array_equal(first, again)
    assert np.abs(first - other).max() > 0.1
    assert np.abs(actions(tiny.folder, seen) - actions(tiny.folder, seen)).max() > 0.1


def test_a_stage_runs_where_it_is_put(tiny, seen):
    args = ("-d", "cpu", "--stage-device", "expert=npu", "--no-device-check", "-t", 1)
    result = triga("act", tiny.folder, "--observation", seen, *args, env=board())
    assert [result["stages"][stage]["device"] for stage in STAGES] == ["CPU", "CPU", "HTP0"]
    assert result["stages"]["vision"]["ran_on"] == {"CPU": 1}
    assert result["ran_on"].keys() == {"CPU", "HTP0"}
    assert sum(result["ran_on"].values()) == pytest.approx(1)


def test_few_bits_give_a_warning(tiny, seen):
    done = run("act", tiny.folder, "--observation", seen, "--weight-dtype", "q8_0")
    assert done.returncode == 0
    assert re.search(r"^warning: .*q8_0.*actions", done.stderr.decode(), re.M)


def test_cameras_are_bound_by_name(tiny, seen, tmp_path):
    def given(images):
        return actions(tiny.folder, changed(seen, tmp_path, images=images), "--seed", 1)

    views = views_of(seen)
    right = given(views)
    assert np.array_equal(given(dict(reversed(views.items()))), right)
    assert np.array_equal(given({f"observation.images.{name}": view for name, view in views.items()}), right)
    assert np.abs(given({"wrist": views["front"], "front": views["wrist"]}) - right).max() > 0.03


@pytest.mark.parametrize("given", [[], ["front"], ["front", "gripper"], ["front", "wrist", "top"]])
def test_wrong_cameras_are_refused_with_the_expected_and_the_given(given, tiny, seen, tmp_path):
    images = dict.fromkeys(given, views_of(seen)["front"])
    message = refused(tiny.folder, changed(seen, tmp_path, images=images))
    assert all(camera in message for camera in ["wrist", "front", *given])


def test_a_robot_may_say_which_cameras_it_has(tiny, seen, tmp_path):
    one = changed(seen, tmp_path, images={"front": views_of(seen)["front"]})
    both = actions(tiny.folder, seen, "--seed", 1)
    assert np.abs(actions(tiny.folder, one, "--seed", 1, "--cameras", "front") - both).max() > 0.03
    for spelling in (("--cameras", "front, wrist"), ("--cameras", "front", "--cameras", "wrist")):
        assert np.array_equal(actions(tiny.folder, seen, "--seed", 1, *spelling), both)
    assert re.search("top.*wrist.*front", refused(tiny.folder, one, "--cameras", "top"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"state": [0] * 5}, "state has 5 .* 6"),
        ({"state": [0] * 7}, "state has 7 .* 6"),
        ({"state": [0, 0, float("nan"), 0, 0, 0]}, "NaN.*finite"),
        ({"state": [0, 0, -float("inf"), 0, 0, 0]}, "Infinity.*finite"),
        ({"state": [0, 0, 1e39, 0, 0, 0]}, r"state\[2\].*finite"),
        ({"task": "pick up the red cube " * 20}, "task is too long"),
    ],
)
def test_an_observation_that_does_not_suit_the_policy_gives_no_action(change, cause, tiny, seen, tmp_path):
    assert re.search(cause, refused(tiny.folder, changed(seen, tmp_path, **change)))


def test_an_action_that_is_not_finite_is_not_printed(seen, tmp_path):
    policy = write_smolvla(
        tmp_path / "p", edit=lambda weights: weights["model.action_out_proj.bias"].fill(np.inf)
    )
    assert "not finite" in refused(policy.folder, seen)


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: None,
        lambda good: {},
        lambda good: {key: np.full_like(value, np.inf) for key, value in good.items()},
        lambda good: {key: np.tile(value, 2) for key, value in good.items()},
    ],
    ids=["absent", "empty", "not finite", "of another robot"],
)
def test_unusable_statistics_are_refused_until_some_are_supplied(damage, tiny, seen, tmp_path):
    policy = write_smolvla(tmp_path / "policy")
    edit_statistics(policy, damage)
    assert "statistics" in refused(policy.folder, seen)
    save_file(tiny.statistics, tmp_path / "own.safetensors")
    supplied = actions(policy.folder, seen, "--seed", 1, "--statistics", tmp_path / "own.safetensors")
    assert np.array_equal(supplied, actions(tiny.folder, seen, "--seed", 1))


def test_statistics_keyed_by_data_set_are_listed_and_one_is_picked(tiny, seen, tmp_path):
    def keyed(good):
        shifted = good | {"action.mean": good["action.mean"] + 10}
        sets = {"so100": good, "koch": shifted}
        return {f"{name}.buffer.{key}": value for name, own in sets.items() for key, value in own.items()}

    policy = write_smolvla(tmp_path / "policy")
    edit_statistics(policy, keyed)
    for args in ((), ("--statistics", "aloha")):
        message = refused(policy.folder, seen, *args)
        assert all(word in message for word in ("statistics", "so100", "koch"))
    right = actions(tiny.folder, seen, "--seed", 1)
    assert np.array_equal(actions(policy.folder, seen, "--seed", 1, "--statistics", "so100"), right)
    shifted = actions(policy.folder, seen, "--seed", 1, "--statistics", "koch")
    np.testing.assert_allclose(shifted, right + 10, rtol=0, atol=2e-6)


def test_a_backbone_that_has_moved_can_be_named(tiny, seen, tmp_path):
    policy = write_smolvla(tmp_path / "policy")
    moved = policy.backbone.rename(tmp_path / "moved")
    assert "backbone" in refused(policy.folder, seen)
    found = actions(policy.folder, seen, "--seed", 1, "--backbone", moved)
    assert np.array_equal(found, actions(tiny.folder, seen, "--seed", 1))


def test_a_policy_that_was_pulled_runs_offline(tiny, seen, tmp_path):
    def files_in(folder):
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}

    policy = write_smolvla(tmp_path / "policy", vlm_model_name="acme/eyes", tokenizer_name="acme/eyes")
    with MockHub() as hub:
        env = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hf", "HF_HUB_OFFLINE": 0, "HF_TOKEN": ""}
        hub.publish("acme/arm", files_in(policy.folder))
        done = run("pull", "acme/arm", env=env)
        assert done.returncode == 0
        assert re.search("warning: acme/arm is in the store.*acme/eyes", done.stderr.decode())
        hub.publish("acme/eyes", files_in(policy.backbone) | {"model.safetensors": b"not wanted"})
        assert triga("pull", "acme/arm", env=env)["state"] == "ready"
        states = {model["name"]: model["state"] for model in triga("list")["models"]}
        assert states == {"acme/arm": "ready", "acme/eyes": "tokenizer-only"}

        hub.requests.clear()
        stored = actions("acme/arm", seen, "--seed", 1, env=env)
        assert not hub.requests
    assert np.array_equal(stored, actions(tiny.folder, seen, "--seed", 1))


@pytest.mark.parametrize("command", ["infer", "score", "tokenize", "run"])
def test_a_command_for_text_sends_a_policy_to_act(command, tiny):
    with MockHub() as no_triga:
        assert '"triga act"' in refusal(command, tiny.folder, "-p", "a", env={"TRIGA_URL": no_triga.url})


def test_act_sends_a_language_model_to_infer(smollm, seen):
    assert '"triga infer"' in refused(smollm, seen)


def test_a_damaged_config_is_not_taken_for_a_language_model(seen, tmp_path):
    policy = write_smolvla(tmp_path / "policy")
    (policy.folder / "config.json").write_text('{"type": "smolvla",')
    assert "config.json is not valid JSON" in refused(policy.folder, seen)


@pytest.mark.parametrize(
    ("command", "args"),
    [
        ("bench", ("-p", 8)),
        ("bench", ("--parallel", 1)),
        ("bench", ("--max-model-len", 64)),
        ("profile", ("-n", 8)),
        ("profile", ("--mmproj", "none")),
        ("act", ("--kv-blocks", 4, "--observation", "-")),
        ("act", ("--temperature", 0, "--observation", "-")),
    ],
)
def test_a_policy_refuses_the_options_of_a_language_model(command, args, tiny):
    assert args[0] in refusal(command, tiny.folder, *args, status=2)


def test_a_language_model_refuses_the_options_of_a_policy(smollm):
    for command, option, value in [
        ("bench", "--stream", 4),
        ("bench", "--statistics", "so100"),
        ("bench", "--observation", "seen.json"),
        ("profile", "-r", 2),
        ("profile", "--cameras", "wrist"),
        ("profile", "--backbone", "acme/eyes"),
    ]:
        assert f"{option} is for a robot policy" in refusal(command, smollm, option, value, status=2)


def test_each_kind_of_model_has_its_own_stages(tiny, smollm):
    assert "prefix and expert" in refusal("bench", tiny.folder, "--stage-device", "text=cpu", status=2)
    assert "text, vision and audio" in refusal("bench", smollm, "--stage-device", "expert=cpu", status=2)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("--seed", 1, "--noise", "noise.npy"), "only one of --noise and --seed"),
        (("--seed", -1), "--seed"),
        (("--cameras", "wrist,"), "--cameras"),
        (("--statistics", ""), "--statistics is empty"),
        (("--weight-dtype", "int3"), "int3"),
        (("--stage-device", "tower=cpu"), "vision, prefix and expert"),
    ],
)
def test_wrong_usage_is_refused_before_the_policy_is_looked_for(args, cause, seen):
    assert cause in refused("./no-such-policy", seen, *args, status=2)


def test_the_observation_must_be_named_and_only_one_input_is_a_pipe(tiny):
    assert "--observation" in refusal("act", tiny.folder, status=2)
    assert "standard input" in refused(tiny.folder, "-", "--noise", "-", status=2)


def test_a_fine_tuned_policy_may_have_its_base_models_size_of_the_state(tmp_path):
    policy = write_smolvla(tmp_path / "policy", state_size=8)
    seen = policy.observation().save(tmp_path / "seen.json")
    expected = actions(policy.folder, seen, "--seed", 1)
    with editing(policy.folder / "config.json") as config:
        config["input_features"][STATE]["shape"] = [6]
    np.testing.assert_array_equal(actions(policy.folder, seen, "--seed", 1), expected)
    message = refused(policy.folder, changed(seen, tmp_path, state=[0] * 6))
    assert "6 values, as config.json says, and its statistics have 8" in message


def test_statistics_size_the_actions_only_of_a_policy_for_any_robot(tiny, seen, tmp_path):
    save_file(random_statistics(6, 5), file := tmp_path / "arm.safetensors")
    base = write_pi0(tmp_path / "base", state_size=32, action_size=32)
    assert actions(base.folder, seen, "--statistics", file).shape == (10, 5)
    assert "config.json gives action 7 values" in refused(tiny.folder, seen, "--statistics", file)


def test_only_commands_that_show_no_action_do_without_statistics(seen, tmp_path):
    policy = write_smolvla(tmp_path / "policy")
    edit_statistics(
        policy, lambda good: {f"so100.buffer.{key}": good[key] for key in good if "action" in key}
    )
    assert b"without statistics" in run("bench", policy.folder, "-t", 1, "-r", 1).stderr
    assert triga("bench", policy.folder, "-t", 1, "-r", 1)["median_latency"] > 0
    assert "statistics" in refused(policy.folder, seen)
    assert "statistics" in refusal("serve", policy.folder, "--port", 0)


def test_a_checkpoint_of_training_names_the_policy_in_it(seen, tmp_path):
    write_smolvla(tmp_path / "pretrained_model")
    assert refused(tmp_path, seen).strip().endswith("pretrained_model.")


def test_an_empty_task_gives_a_warning(tiny, seen, tmp_path):
    done = run("act", tiny.folder, "--observation", changed(seen, tmp_path, task=""), "--batch-invariant")
    assert (done.returncode, done.stderr.count(b"the task is empty")) == (0, 1)
