import json
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from bindings.child import python
from hub.mock_hub import MockHub
from numpy.testing import assert_allclose, assert_array_equal
from support import programs
from support.lerobot_environment import run_with_lerobot
from support.simulated_npu import board
from support.tiny_policy import IMAGES, STATE, WRITERS, write_smolvla

pytestmark = pytest.mark.unsanitized

WRIST, FRONT = IMAGES + "wrist", IMAGES + "front"
# For a child process, which has loaded `policy`.
BLANK_BATCH = """
import numpy as np
batch = {key: np.zeros(it.shape) for key, it in policy.config.input_features.items()} | {"task": "a"}
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_smolvla(tmp_path_factory.mktemp("policy") / "tiny")


@pytest.fixture
def policy(triga, tiny):
    with triga.Policy.from_pretrained(tiny.folder, threads=1) as loaded:
        yield loaded


@pytest.fixture
def batch(tiny):
    return batch_of(tiny.observation())


def batch_of(seen):
    return {IMAGES + name: view for name, view in seen.images.items()} | {
        STATE: seen.state,
        "task": seen.task,
    }


def stacked(batches):
    columns = {key: [batch[key] for batch in batches] for key in batches[0]}
    return {key: values if key == "task" else np.stack(values) for key, values in columns.items()}


def with_views(batch, change):
    return {key: change(value) if key.startswith(IMAGES) else value for key, value in batch.items()}


@pytest.mark.parametrize("family", WRITERS)
def test_it_acts_as_the_command_does(triga, family, tmp_path):
    tiny = WRITERS[family](tmp_path / "tiny")
    seen, policy = tiny.observation(), triga.Policy(tiny.folder, threads=1)
    np.save(tmp_path / "noise.npy", tiny.noise())
    command = ["act", tiny.folder, "-t", 1, "--observation", seen.save(tmp_path / "seen.json")]
    for given, flag in (
        ({"seed": 7}, ["--seed", 7]),
        ({"noise": tiny.noise()}, ["--noise", tmp_path / "noise.npy"]),
    ):
        wanted = np.array([programs.triga(*command, *flag)["actions"]], np.float32)
        assert_allclose(policy.predict_action_chunk(batch_of(seen), **given), wanted, rtol=1e-6, strict=True)
    assert (policy.config.type, policy.ran_on) == (family, {"CPU": 1})
    assert 0 < policy.profile.expert_time < policy.profile.latency


def test_it_describes_itself(policy, tiny):
    config, info = policy.config, policy.info()
    for name in ("input_features", "output_features"):
        described = {
            key: {"type": it.type, "shape": list(it.shape)} for key, it in getattr(config, name).items()
        }
        assert described == tiny.config[name]
    for name in ("chunk_size", "n_action_steps", "n_obs_steps", "max_action_dim", "device", "use_amp"):
        assert getattr(config, name) == tiny.config[name]
    assert list(config.image_features) == [WRIST, FRONT]
    assert (config.robot_state_feature.shape, config.action_feature.shape) == ((6,), (7,))
    assert (info.path, [device.id for device in info.devices]) == (str(tiny.folder), ["CPU"])
    assert policy.to("cpu").eval() is policy


FORMS = {
    "channels_first": lambda view: view.transpose(2, 0, 1).copy(),
    "permuted": lambda view: view.transpose(2, 0, 1),
    "floats": lambda view: (view / np.float32(255)).transpose(2, 0, 1).copy(),
    "doubles": lambda view: view / 255,
    "big_endian": lambda view: (view / 255).astype(">f4"),
    "from_bgr": lambda view: view[..., ::-1].copy()[..., ::-1],
    "cropped": lambda view: np.pad(view, ((1, 1), (1, 1), (0, 0)))[1:-1, 1:-1],
    "batched": lambda view: view[None],
    "history": lambda view: np.stack([view * 0, view])[None],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_view_may_have_any_form(policy, batch, form):
    actions = policy.predict_action_chunk(with_views(batch, FORMS[form]), seed=1)
    assert_allclose(actions, policy.predict_action_chunk(batch, seed=1), atol=2e-3, strict=True)


def test_what_the_policy_does_not_take_is_ignored(policy, batch):
    more = {
        IMAGES + "depth": np.zeros((4, 4, 1)),
        WRIST + "_is_pad": [False],
        "action": None,
        "robot_type": "",
    }
    more |= {STATE: batch[STATE].tolist(), "task": [batch["task"]], WRIST + "_padding_mask": [True]}
    assert_array_equal(
        policy.predict_action_chunk(batch | more, seed=1), policy.predict_action_chunk(batch, seed=1)
    )


def test_tensors_give_tensors(policy, batch, tiny):
    torch = pytest.importorskip("torch")
    wanted = policy.predict_action_chunk(batch, noise=tiny.noise())
    tensors = with_views(batch, lambda view: torch.from_numpy(view).permute(2, 0, 1)[None])
    tensors[STATE] = torch.tensor(batch[STATE], requires_grad=True)[None]
    noise = torch.from_numpy(tiny.noise())[None]
    policy.submit(tensors, noise=noise)
    for actions, same in (
        (policy.next().actions, wanted[0]),
        (policy.predict_action_chunk(tensors, noise=noise), wanted),
        (policy.select_action(tensors, noise=noise), wanted[:, 0]),
    ):
        assert_array_equal(actions.numpy(), same, strict=True)
    halves = policy.predict_action_chunk(tensors, noise=noise.bfloat16())
    assert torch.equal(halves, policy.predict_action_chunk(tensors, noise=noise.bfloat16().float()))


@pytest.mark.parametrize("form", ["channels_first", "permuted", "floats", "batched"])
def test_a_contiguous_frame_is_not_copied(policy, batch, form):
    frame = FORMS[form](np.zeros((720, 1280, 3), np.uint8))
    tracemalloc.start()
    try:
        policy.predict_action_chunk(batch | {WRIST: frame})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < frame.nbytes / 4


def test_a_batch_runs_row_by_row(policy, tiny):
    rows = [batch_of(tiny.observation(seed)) for seed in range(3)]
    noise = np.stack([tiny.noise(seed) for seed in range(3)])
    alone = [policy.predict_action_chunk(row, noise=noise[i]) for i, row in enumerate(rows)]
    assert_array_equal(policy.predict_action_chunk(stacked(rows), noise=noise), np.concatenate(alone))
    alone = [policy.predict_action_chunk(row | {"task": "a"}, seed=5 + i)[0, 0] for i, row in enumerate(rows)]
    assert_array_equal(policy.select_action(stacked(rows) | {"task": "a"}, seed=5), alone)


def test_select_action_predicts_only_when_its_actions_run_out(triga, tiny):
    policy = triga.Policy(tiny.folder, seed=2**64 - 1, threads=1)
    seen = [batch_of(tiny.observation(seed)) for seed in range(6)]
    first = policy.predict_action_chunk(seen[0], seed=2**64 - 1)[0]
    second = policy.predict_action_chunk(seen[4], seed=0)[0]
    assert_array_equal([policy.select_action(batch)[0] for batch in seen], [*first[:4], *second[:2]])
    assert policy.count_queued_actions() == 2
    with pytest.raises(triga.Error, match="2 rows.*have 1.*reset"):
        policy.select_action(stacked(seen[:2]))

    policy.reset()
    policy.config.n_action_steps = 1
    assert_array_equal(policy.select_action(seen[1]), policy.predict_action_chunk(seen[1], seed=1)[:, 0])
    policy.config.n_action_steps = 11
    with pytest.raises(triga.Error, match="11, and must be from 1 to 10"):
        policy.select_action(seen[0])


def test_without_a_seed_the_noise_is_new(policy, batch):
    assert np.abs(policy.predict_action_chunk(batch) - policy.predict_action_chunk(batch)).max() > 0.1


def test_the_processors_only_rename(policy, batch):
    before, after = policy.make_pre_post_processors({IMAGES + "hand": WRIST})
    robots = {key.replace("wrist", "hand"): value for key, value in batch.items()}
    assert_array_equal(
        after(policy.predict_action_chunk(before(robots), seed=1)), policy.predict_action_chunk(batch, seed=1)
    )


BAD_BATCHES = {
    "LeRobot's preprocessor.*make_pre_post_processors": {
        "observation.language.tokens": np.ones((1, 48), int)
    },
    "no observation.state": {STATE: None},
    "no task": {"task": None},
    "5 values.*takes 6": {STATE: np.zeros(5)},
    "state is not finite": {STATE: [0, 0, np.nan, 0, 0, 0]},
    "not finite: its value 0 is inf": {STATE: np.full(6, 1e300)},
    r"shape \[0, 6\]": {STATE: np.zeros((0, 6))},
    "batch of 1.*has 2": {STATE: np.zeros((2, 6))},
    "2 tasks": {"task": ["a", "b"]},
    "task.*48": {"task": "pick " * 60},
    "UTF-8": {"task": "\ud800"},
    '"wrist", "front".*given.*"observation.images.top"': {FRONT: None, IMAGES + "top": np.zeros((9, 9, 3))},
    "RGB": {WRIST: np.zeros((9, 9, 4), np.uint8)},
    "3 axes": {WRIST: np.zeros((9, 9), np.uint8)},
    "0 by 9 pixels": {WRIST: np.zeros((9, 0, 3), np.uint8)},
    "wrist.*255.*from 0 to 1": {WRIST: np.full((3, 9, 9), 255.0)},
    "hides a view": {WRIST + "_padding_mask": [False]},
}


@pytest.mark.parametrize("cause", BAD_BATCHES)
def test_a_bad_batch_gives_its_cause_and_no_action(triga, policy, batch, cause):
    bad = {key: value for key, value in (batch | BAD_BATCHES[cause]).items() if value is not None}
    with pytest.raises(triga.Error, match=cause):
        policy.select_action(bad)
    with pytest.raises(triga.Error):
        policy.submit(bad)
    assert (policy.count_queued_actions(), policy.next()) == (0, None)


def test_misuse_is_named(triga, policy, batch, tiny):
    for kind, cause, call in [
        (TypeError, "must be a dict", lambda: policy.select_action([batch])),
        (TypeError, "int64.*uint8", lambda: policy.select_action(batch | {WRIST: np.zeros((9, 9, 3), int)})),
        (TypeError, "array of numbers", lambda: policy.select_action(batch | {WRIST: "wrist.png"})),
        (TypeError, "task must be a str", lambda: policy.select_action(batch | {"task": 3})),
        (triga.Error, r"must be \[1, 10, 32\]", lambda: policy.select_action(batch, noise=tiny.noise().T)),
        (triga.Error, "both noise and", lambda: policy.select_action(batch, noise=tiny.noise(), seed=1)),
        (triga.Error, "seed cannot be -1", lambda: policy.select_action(batch, seed=-1)),
        (triga.Error, "one observation", lambda: policy.submit(stacked([batch, batch]))),
        (triga.Error, "timeout is nan", lambda: policy.next(np.nan)),
        (TypeError, "no option 'mmproj'", lambda: triga.Policy(tiny.folder, mmproj="none")),
        (TypeError, "list of names", lambda: triga.Policy(tiny.folder, cameras="wrist")),
        (TypeError, "another process", lambda: pickle.dumps(policy)),
    ]:
        with pytest.raises(kind, match=cause):
            call()


def test_a_closed_policy_gives_none_of_its_queued_actions(triga, policy, batch):
    policy.select_action(batch)
    policy.close()
    with pytest.raises(triga.Error, match="the policy is closed") as raised:
        policy.select_action(batch)
    assert raised.value.kind == "closed"


def test_a_stream_has_the_actions_of_single_calls(triga, tiny):
    policy = triga.Policy(tiny.folder, queue_size=3, threads=1)
    seen = [batch_of(tiny.observation(seed)) for seed in range(3)]
    wanted = [policy.predict_action_chunk(batch, seed=1)[0] for batch in seen]
    assert [policy.submit(batch, seed=1) for batch in seen] == [1, 2, 3]
    seen[2][WRIST][:] = 0  # as a camera that fills its buffer again
    chunks = list(iter(policy.next, None))
    assert [(chunk.observation, chunk.dropped) for chunk in chunks] == [(1, 0), (2, 0), (3, 0)]
    assert_array_equal([chunk.actions for chunk in chunks], wanted)
    assert (policy.profile, policy.ran_on) == (chunks[2].profile, {"CPU": 1})

    policy.submit(seen[0])
    policy.reset()
    assert (policy.next(), policy.next(0), policy.next(0.06)) == (None, None, None)


def test_a_stream_that_falls_behind_says_so(policy, batch, caplog):
    with caplog.at_level(logging.WARNING, "triga"):
        for _ in range(10):
            policy.submit(batch)
        chunks = list(iter(policy.next, None))
    assert (chunks[-1].observation, sum(1 + chunk.dropped for chunk in chunks)) == (10, 10)
    assert "dropped" in caplog.text


def test_threads_may_share_it(policy, batch):
    def predict(seed):
        return policy.predict_action_chunk(batch, seed=seed)

    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(predict, range(6))), list(map(predict, range(6))))


def test_its_options_reach_loading_and_verify(triga, tmp_path):
    tiny = write_smolvla(tmp_path / "tiny", dtype="f32")
    backbone = tiny.backbone.rename(tmp_path / "moved")
    options = {"backbone": backbone, "cameras": ["front"], "stage_devices": {"expert": "cpu"}, "threads": 1}
    policy = triga.Policy(tiny.folder, **options)
    assert list(policy.config.image_features) == [FRONT]
    assert policy.select_action(batch_of(tiny.observation())).shape == (1, 7)
    verdict = triga.verify(tiny.folder, "cpu", short=True, **options)
    assert (verdict.ok, "actions" in verdict.report) == (True, True)
    for call in (triga.Policy, triga.verify):
        for wrong in ({"statistics": "nonesuch"}, {"cameras": ["nonesuch"]}):
            with pytest.raises(triga.Error, match="nonesuch"):
                call(tiny.folder, **options | wrong)


def test_a_hub_name_is_pulled_with_progress(triga, tmp_path):
    def files_in(folder):
        return {
            str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()
        }

    tiny, seen = write_smolvla(tmp_path / "tiny", vlm_model_name="owner/backbone"), []
    with MockHub() as hub:
        hub.publish("owner/policy", files_in(tiny.folder))
        hub.publish("owner/backbone", files_in(tiny.backbone))
        triga.configure(home=tmp_path / "home", hub_endpoint=hub.url, hub_home=tmp_path / "hf")
        try:
            policy = triga.Policy.from_pretrained("owner/policy", on_progress=seen.append)
        finally:
            triga.configure()
    assert {progress.name for progress in seen} == {"owner/policy", "owner/backbone"}
    assert policy.info().path.startswith(str(tmp_path / "home"))


def test_a_stage_runs_on_its_device_and_torch_is_never_imported(triga, tiny):
    source = f"""
assert "numpy" not in sys.modules
policy = triga.Policy(sys.argv[1], "cpu", stage_devices={{"vision": "npu"}}, skip_device_check=True)
{BLANK_BATCH}
policy.select_action(batch)
print(*policy.ran_on, *sorted(device.id for device in policy.info().devices), "torch" in sys.modules)
"""
    printed, errors = python(source, tiny.folder, env=os.environ | board()).communicate(timeout=300)
    assert printed.split() == ["CPU", "HTP0", "CPU", "HTP0", "False"], errors


@pytest.mark.parametrize("wait", ["policy.select_action(batch)", "policy.submit(batch); policy.next()"])
def test_ctrl_c_ends_a_wait_while_the_policy_runs(triga, tmp_path, wait):
    slow = write_smolvla(tmp_path / "slow", num_steps=1000, chunk_size=1000)
    source = f"""
import os, threading
policy = triga.Policy(sys.argv[1], "reference")
{BLANK_BATCH}
threading.Timer(0.3, print, ["another thread runs"], {{"flush": True}}).start()
try:
    {wait}
except KeyboardInterrupt:
    print(policy.count_queued_actions(), flush=True)
    os._exit(0)
"""
    with python(source, slow.folder) as child:
        try:
            assert child.stdout.readline() == "another thread runs\n", child.stderr.read()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60) == ("0\n", "")
        finally:
            child.kill()


def test_a_program_may_fork_and_end_while_a_policy_runs(triga, tiny):
    source = f"""
import os, warnings
warnings.simplefilter("ignore")
policy = triga.Policy(sys.argv[1], queue_size=8, threads=2)
{BLANK_BATCH}
for _ in range(8):
    policy.submit(batch)
if os.fork() == 0:
    try:
        policy.select_action(batch)
    except triga.Error as error:
        print(error)
    sys.exit()
assert os.wait()[1] == 0
"""
    with python(source, tiny.folder) as child:
        printed = child.communicate(timeout=120)
    assert printed == ("the policy belongs to the process that this one was forked from\n", "")
    assert child.returncode == 0


def test_the_example_runs(triga, tiny):
    command = [sys.executable, programs.ROOT / "examples/control_loop.py", tiny.folder, "open the top drawer"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.fullmatch(r"\d+ ms a chunk on CPU\n", done.stderr)
    assert np.loadtxt(done.stdout.splitlines()).shape == (8, 7)


@pytest.mark.full
def test_lerobots_control_loops_drive_it_as_they_do_their_own_policy(triga, tmp_path):
    tiny = write_smolvla(tmp_path / "tiny", dtype="f32")
    script, package = programs.ROOT / "tests/bindings/lerobot_loops.py", programs.ROOT / "bindings/python"
    results = json.loads(
        run_with_lerobot(script, tiny.folder, env={"PYTHONPATH": str(package)}).splitlines()[-1]
    )
    assert "normalised twice" in results.pop("refusal")
    shapes = {loop: np.shape(actions["triga"]) for loop, actions in results.items()}
    assert shapes == {"single_steps": (7, 7), "rollout_engine": (7, 7), "evaluation": (2, 7, 7)}
    for loop, actions in results.items():
        assert_allclose(actions["triga"], actions["lerobot"], rtol=0, atol=2.9e-3, err_msg=loop)


def test_a_given_rename_map_replaces_the_saved_one(triga, policy, batch, tmp_path):
    swap = {WRIST: FRONT, FRONT: WRIST}
    swapping = triga.Policy(write_smolvla(tmp_path / "swapping", rename_map=swap).folder, threads=1)
    plain, swapped = policy.predict_action_chunk(batch, seed=1), swapping.predict_action_chunk(batch, seed=1)
    assert not np.allclose(plain, swapped, atol=0.01)
    hand = {IMAGES + "hand" if key == WRIST else key: value for key, value in batch.items()}
    for rename_map, given, expected in ((swap, batch, swapped), ({IMAGES + "hand": WRIST}, hand, plain)):
        before, _ = swapping.make_pre_post_processors(rename_map)
        assert_array_equal(swapping.predict_action_chunk(before(given), seed=1), expected)


def test_a_view_that_lerobot_would_use_is_never_dropped_silently(triga, batch, tmp_path):
    folder = write_smolvla(tmp_path / "renamed", rename_map={IMAGES + "hand": WRIST}).folder
    policy = triga.Policy(folder, threads=1)
    assert [(camera.name, camera.key) for camera in policy.info().cameras] == [("hand", WRIST)]
    assert [camera.name for camera in policy.info().unused_cameras] == ["front"]
    batch[IMAGES + "hand"] = batch.pop(WRIST)
    with pytest.raises(triga.Error, match='front" seems to have been empty in training'):
        policy.predict_action_chunk(batch)
    one, both = (
        triga.Policy(folder, threads=1, cameras=cameras).predict_action_chunk(batch, seed=1)
        for cameras in (["hand"], ["hand", "front"])
    )
    assert not np.allclose(one, both, atol=0.01)


def test_a_bad_state_gets_no_queued_action(triga, policy, batch):
    policy.select_action(batch)
    for state, cause in (([np.nan] * 6, "not finite"), ([0] * 5, "5 values")):
        with pytest.raises(triga.Error, match=cause):
            policy.select_action(batch | {STATE: np.array(state)})
    assert policy.count_queued_actions() == 3
