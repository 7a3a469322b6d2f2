"""Which files of a robot policy a pull fetches, and of the model that it names as its backbone."""

import json

import pytest
from hub.samples import MODEL, NAME, WEIGHTS, files_in, fill_cache, listed, pulled, resolve, write_files
from support.programs import refusal, run
from support.tiny_policy import write_smolvla

POLICY = "acme/arm"
UNNEEDED = ["README.md", "train_config.json", "checkpoints/1/model.safetensors", "tokenizer/merges.txt"]


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    tiny = write_smolvla(tmp_path_factory.mktemp("policy") / "arm", vlm_model_name=NAME)
    return files_in(tiny.folder) | {WEIGHTS: b"weights"}


def test_a_policy_comes_with_its_processors_statistics_and_tokenizer(hub, policy):
    assert len(policy) == 8
    hub.publish(POLICY, policy | dict.fromkeys([*UNNEEDED, "policy_preprocessor_old.safetensors"], b"x"))
    assert files_in(pulled(POLICY)) == policy
    assert hub.fetched() - set(MODEL) <= set(policy)


def test_a_local_policy_likewise(tmp_path, policy):
    folder = write_files(tmp_path / "arm", policy | dict.fromkeys(UNNEEDED, b"x"))
    assert files_in(pulled("mine", "--model-hub", "localfs", "--local-path", folder)) == policy


def test_no_warning_that_its_tokenizer_is_not_at_the_top(hub, policy):
    hub.publish(POLICY, policy)
    done = run("pull", POLICY)
    assert (done.returncode, b"warning" in done.stderr) == (0, False), done.stderr


def test_files_are_those_that_the_policy_names(hub, policy):
    steps = [
        {"state_file": "./statistics/arm.safetensors"},
        {"state_file": "../outside.safetensors"},
        {"state_file": 3},
        {"config": {"tokenizer_name": "words"}},
        "no step",
    ]
    needed = {
        "config.json": json.dumps({"type": "smolvla", "vlm_model_name": "vlm/"}).encode(),
        "policy_preprocessor.json": json.dumps({"steps": steps}).encode(),
        "adapter_config.json": b"{}",
    }
    needed |= dict.fromkeys(
        [WEIGHTS, "statistics/arm.safetensors", "words/tokenizer.json", "vlm/config.json"], b"x"
    )
    hub.publish(POLICY, policy | {"policy_postprocessor.json": b"{}", f"vlm/{WEIGHTS}": b"x"} | needed)
    assert files_in(resolve(POLICY)) == needed | {"policy_postprocessor.json": b"{}"}


def test_a_damaged_processor_is_refused_before_the_weights(hub, policy):
    hub.publish(POLICY, policy | {"policy_postprocessor.json": b"{"})
    assert f"policy_postprocessor.json of {POLICY}" in refusal("pull", POLICY)
    assert WEIGHTS not in hub.fetched()


def test_statistics_do_not_pass_for_weights(hub, policy):
    hub.publish(POLICY, {path: content for path, content in policy.items() if path != WEIGHTS})
    assert "holds no model" in refusal("pull", POLICY)


def test_pulling_again_completes_a_policy_that_was_stored_without_its_processors(hub, policy):
    hub.publish(POLICY, {path: policy[path] for path in ("config.json", WEIGHTS)})
    resolve(POLICY)
    hub.publish(POLICY, policy)
    hub.requests.clear()
    assert files_in(pulled(POLICY)) == policy
    assert WEIGHTS not in hub.fetched()


def test_a_backbone_serves_offline_and_can_still_be_pulled_whole(hub, monkeypatch):
    folder = resolve(NAME, "--no-weights")
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        assert resolve(NAME, "--no-weights") == folder
    assert WEIGHTS not in hub.fetched()
    assert files_in(pulled(NAME)) == MODEL
    assert listed()[NAME]["state"] == "ready"


def test_a_config_alone_in_the_cache_serves_as_a_backbone(cache, monkeypatch):
    snapshot = fill_cache(cache, NAME, {"config.json": MODEL["config.json"]})
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert resolve(NAME, "--no-weights") == snapshot
