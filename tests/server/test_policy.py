"""Observations and actions, through openpi's own client."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpi_client.action_chunk_broker import ActionChunkBroker
from server.clients import HELLO, call, metric
from server.robots import UPGRADE, keyed, openpi_client
from support.programs import refusal, triga
from support.simulated_npu import board
from support.tiny_policy import WRITERS, write_smolvla

WRIST, STATE = "observation.images.wrist", "observation.state"


@pytest.fixture
def robot(policy_server):
    with openpi_client(policy_server) as client:
        yield client


def actions(client, observation):
    return client.infer(observation)["actions"]


def act(tiny, seen, folder, *options):
    answer = triga("act", tiny.folder, "--observation", seen.save(folder / "seen.json"), "-t", 1, *options)
    return np.array(answer["actions"], np.float32)


def packed(dtype, shape, data):
    return {b"__ndarray__": True, b"dtype": dtype, b"shape": shape, b"data": data}


@pytest.mark.parametrize("family", WRITERS)
def test_the_actions_are_those_of_act(family, start, tmp_path):
    tiny = WRITERS[family](tmp_path / family)
    seen, noise = tiny.observation(), tiny.noise()
    np.save(tmp_path / "noise.npy", noise)
    with openpi_client(start(tiny.folder)) as client:
        assert client.get_server_metadata()["family"] == family
        given = actions(client, keyed(seen, noise=noise))
        assert (given.dtype, given.shape) == (np.float32, (10, 7))
        assert_array_equal(given, act(tiny, seen, tmp_path, "--noise", tmp_path / "noise.npy"))
        seed = 2**64 - 1
        assert_array_equal(actions(client, keyed(seen, seed=seed)), act(tiny, seen, tmp_path, "--seed", seed))


def test_the_metadata_says_what_the_policy_takes(robot, policy):
    assert robot.get_server_metadata() == {
        "model": str(policy.folder),
        "family": "smolvla",
        "cameras": [
            {"name": "wrist", "width": 96, "height": 72},
            {"name": "front", "width": 160, "height": 90},
        ],
        "state_size": 6,
        "action_size": 7,
        "chunk_size": 10,
        "action_steps": 4,
        "noise_size": 32,
        "max_task_tokens": policy.config["tokenizer_max_length"],
    }


def test_a_reply_has_its_timings_and_is_counted(robot, policy, policy_server):
    def counts():
        return np.array(
            [
                metric(policy_server, "observations_total", outcome="ok", model=str(policy.folder)),
                metric(policy_server, "action_latency_seconds_count"),
                metric(policy_server, "policy_stage_seconds_total", stage="expert"),
            ]
        )

    before = counts()
    reply = robot.infer(keyed(policy.observation()))
    timings = reply["timings"]
    parts = [timings[f"{part}_time"] for part in ("prepare", "vision", "prefix", "expert", "wait")]
    assert min(parts) > 0
    assert sum(parts) == pytest.approx(timings["latency"])
    assert reply["policy_timing"]["infer_ms"] == pytest.approx(1000 * sum(parts[:-1]))
    assert reply["server_timing"]["infer_ms"] >= 1000 * timings["latency"]
    assert reply["ran_on"] == {"CPU": 1}
    assert_allclose(counts() - before, [1, 1, timings["expert_time"]])
    assert metric(policy_server, "http_requests_total", route="/", status="101") > 0
    assert metric(policy_server, "http_requests_in_progress") == 0


def test_without_a_seed_the_noise_is_new(robot, policy):
    observation = keyed(policy.observation(), seed=None, noise=None)
    assert not np.array_equal(actions(robot, observation), actions(robot, observation))


def test_openpis_broker_hands_out_a_chunk_step_by_step(robot, policy):
    observation = keyed(policy.observation(), seed=1)
    broker = ActionChunkBroker(robot, action_horizon=4)
    assert_array_equal(
        [actions(broker, observation) for _ in range(5)], actions(robot, observation)[[0, 1, 2, 3, 0]]
    )


def test_every_spelling_gives_the_same_actions(robot, policy):
    seen = policy.observation()
    wrist, front, state, task = seen.images["wrist"], seen.images["front"], seen.state, seen.task
    expected = actions(robot, keyed(seen, seed=3))
    for observation in [
        {"observation/front_image": front, "observation/wrist_image": wrist, "observation/state": state},
        {"observation/images/front": front, "observation/wrist": wrist, "state": state.tolist()},
        {"images": {"front": front.transpose(2, 0, 1), "wrist": wrist}, "state": list(state)},
        {"observation": {"images": {"front": front}, "images.wrist": wrist, "state": state.astype("f8")}},
        {b"front": front[None], b"wrist": wrist[None].transpose(0, 3, 1, 2), b"state": state[None]},
    ]:
        ignored = {
            "step": 4,
            "depth": np.zeros((9, 9, 1)),
            "names": np.array(["a"]),
            "at": msgpack.Timestamp(1),
        }
        assert_array_equal(actions(robot, observation | ignored | {"prompt": task, "seed": 3}), expected)
    for spelling in ([task], task.encode(), np.str_(task)):
        assert_array_equal(actions(robot, keyed(seen, task=spelling, seed=np.int64(3))), expected)


def test_a_cameras_own_name_wins_over_another_with_image(start, tmp_path):
    tiny = write_smolvla(tmp_path / "policy", cameras={"top": (40, 30), "top_image": (40, 30)})
    seen = tiny.observation()
    with openpi_client(start(tiny.folder)) as client:
        bare = seen.images | {"state": seen.state, "prompt": seen.task, "seed": 1}
        assert_array_equal(actions(client, bare), actions(client, keyed(seen, seed=1)))


@pytest.mark.parametrize("order", "<>")
def test_a_state_of_any_real_dtype(robot, policy, order):
    for dtype in ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"):
        values = [1, 0, -3, 100, -7, 2] if dtype[0] in "if" else [1, 0, 3, 200, 7, 2]
        state = np.array(values, order + dtype)
        given, as_list = (keyed(policy.observation(), seed=1) | {STATE: s} for s in (state, state.tolist()))
        assert_array_equal(actions(robot, given), actions(robot, as_list), dtype)


def test_float_views_and_noise_in_lists(robot, policy):
    seen, noise = policy.observation(), policy.noise()
    observation = keyed(seen, noise=noise)
    expected = actions(robot, observation)
    for form in (noise.tolist(), list(noise), noise[None].astype("f8")):
        assert_array_equal(actions(robot, observation | {"noise": form}), expected)

    view = seen.images["wrist"] / 255
    for form in (view, view.astype(">f4"), view.astype("f4").transpose(2, 0, 1)[None]):
        assert_allclose(actions(robot, observation | {WRIST: form}), expected, atol=2.9e-3)
    half = view.astype("f2")
    assert_array_equal(*(actions(robot, observation | {WRIST: form}) for form in (half, half.astype("f4"))))


VIEW = np.zeros((8, 9, 3), np.uint8)
WRONG = {
    "no camera": ({WRIST: None}, ["wrist", "front"]),
    "misnamed camera": ({WRIST: None, "observation/gripper_image": VIEW}, ["wrist", "gripper_image"]),
    "camera twice": ({"observation/wrist_image": VIEW}, ['"wrist", "front", "wrist"']),
    "grey view": ({WRIST: VIEW[..., 0]}, [WRIST, "[8, 9]"]),
    "view with alpha": ({WRIST: np.zeros((8, 9, 4), np.uint8)}, [WRIST, "[8, 9, 4]"]),
    "view of either layout": ({WRIST: np.zeros((3, 9, 3), np.uint8)}, [WRIST, "[3, 9, 3]"]),
    "two views": ({WRIST: np.stack([VIEW, VIEW])}, [WRIST, "[2, 8, 9, 3]"]),
    "empty view": ({WRIST: VIEW[:0]}, ["wrist", "0 pixels"]),
    "view of int64": ({WRIST: VIEW.astype("i8")}, [WRIST, "<i8", "uint8"]),
    "floats up to 255": ({WRIST: VIEW + 255.0}, ["wrist", "255", "from 0 to 1"]),
    "view with NaN": ({WRIST: VIEW + np.nan}, ["wrist", "nan"]),
    "encoded view": ({WRIST: b"\xff\xd8\xff"}, [WRIST, "bytes", "NumPy"]),
    "view as lists": ({WRIST: np.zeros((200, 200, 3)).tolist()}, ["limit_exceeded", "NumPy"]),
    "view cut short": ({WRIST: packed("|u1", [8, 9, 3], bytes(215))}, [WRIST, "215 bytes"]),
    "negative length": ({WRIST: packed("|u1", [-1, 9, 3], bytes(27))}, [WRIST, "shape"]),
    "no state": (
        {STATE: None, "observation/joint_position": [0]},
        ["no state", "observation/joint_position"],
    ),
    "state twice": ({"state": [0] * 6}, ["twice", STATE]),
    "short state": ({STATE: [0] * 5}, ["state", "5", "6"]),
    "state in rows": ({STATE: np.zeros((2, 3))}, [STATE, "[2, 3]", "[6]"]),
    "ragged state": ({STATE: [[0] * 5, 0]}, [STATE, "[5] and []"]),
    "state with NaN": ({STATE: [0] * 5 + [np.nan]}, ["state", "not finite"]),
    "state past float32": ({STATE: np.full(6, 1e300)}, ["state", "not finite"]),
    "state of texts": ({STATE: np.array(["1"] * 6)}, [STATE, "<U1"]),
    "state with a hole": ({STATE: [0] * 5 + [None]}, [STATE, "nil"]),
    "complex state": ({STATE: packed("<c8", [6], bytes(48))}, [STATE, "<c8"]),
    "object array": ({STATE: packed("|O", [6], pickle.dumps([0] * 6))}, [STATE, "|O"]),
    "msgpack-numpy's pickle": (
        {STATE: {b"nd": True, b"kind": b"O", b"data": pickle.dumps(0)}},
        [STATE, "a map"],
    ),
    "no task": ({"task": None}, ["no task", "prompt"]),
    "two tasks": ({"task": ["a", "b"]}, ["task", "one text"]),
    "task in Latin-1": ({"task": b"caf\xe9"}, ["task", "UTF-8"]),
    "long task": ({"task": "pick up the cube " * 100}, ["task", "tokens"]),
    "negative seed": ({"seed": -1}, ["seed", "negative"]),
    "noise and a seed": ({"noise": np.zeros((10, 32))}, ["noise", "seed"]),
    "transposed noise": ({"seed": None, "noise": np.zeros((32, 10))}, ["[32, 10]", "[10, 32]"]),
    "empty noise": ({"seed": None, "noise": []}, ["noise", "[0]"]),
    "number as a key": ({1: 2}, ["key", "an integer"]),
    "many keys": (dict.fromkeys(map(str, range(300)), 0), ["256 keys"]),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_wrong_observation_gets_its_cause_and_the_client_goes_on(robot, policy, case):
    changes, words = WRONG[case]
    good = keyed(policy.observation(), seed=1)
    expected = actions(robot, good)
    with pytest.raises(RuntimeError, match="Error in inference server") as refused:
        robot.infer(good | changes)
    assert all(word in str(refused.value) for word in words), refused.value
    assert_array_equal(actions(robot, good), expected)


def test_an_action_that_is_not_finite_is_never_sent(start, tmp_path):
    def damage(weights):
        weights["model.action_out_proj.bias"][0] = np.inf

    tiny = write_smolvla(tmp_path / "policy", dtype="f32", edit=damage)
    with (
        openpi_client(start(tiny.folder)) as client,
        pytest.raises(RuntimeError, match="numeric_error.*finite"),
    ):
        client.infer(keyed(tiny.observation()))


@pytest.mark.parametrize("devices", [{"CPU"}, {"CPU", "HTP0"}], ids=["one device", "two devices"])
def test_clients_that_overlap_get_the_actions_that_they_would_alone(start, policy, devices):
    if "HTP0" in devices:
        server = start(
            policy.folder, "-d", "cpu", "--stage-device", "prefix=npu", "--no-device-check", env=board()
        )
    else:
        server = start(policy.folder)
    observations = [keyed(policy.observation(seed), seed=seed) for seed in range(6)]
    with openpi_client(server) as client:
        expected = [actions(client, observation) for observation in observations]
        assert client.infer(observations[0])["ran_on"].keys() == devices

    def drive(client, first):
        for index in np.roll(range(6), first)[:3]:
            assert_array_equal(actions(client, observations[index]), expected[index])

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(6) as pool:
        list(pool.map(drive, [stack.enter_context(openpi_client(server)) for _ in range(6)], range(6)))


def test_a_robot_with_fewer_cameras(start, policy, tmp_path):
    seen = policy.observation()
    del seen.images["wrist"]
    with openpi_client(start(policy.folder, "--cameras", "front")) as client:
        assert [camera["name"] for camera in client.get_server_metadata()["cameras"]] == ["front"]
        expected = act(policy, seen, tmp_path, "--cameras", "front", "--seed", 1)
        assert_array_equal(actions(client, keyed(seen, seed=1)), expected)


def test_what_is_wrong_with_a_policys_options_stops_the_server(policy):
    def cause(*options, **status):
        return refusal("serve", policy.folder, "--port", 0, *options, **status)

    assert "--memory-budget is for a language model" in cause("--memory-budget", "1GB", status=2)
    assert '"text"' in cause("--stage-device", "text=cpu", status=2)
    assert "koch" in cause("--statistics", "koch")


def test_openais_routes_say_that_the_server_has_a_policy(policy_server):
    for path, body in (("/v1/chat/completions", {"messages": HELLO}), ("/v1/models", None), ("/", None)):
        message = call(policy_server, path, body).error(400)["message"]
        assert "robot policy" in message
        assert "WebSocket" in message


def test_a_stored_policy_is_served_only_as_the_model(start, policy, tmp_path):
    env = {"TRIGA_HOME": tmp_path}
    triga("pull", "arm", "--model-hub", "localfs", "--local-path", policy.folder, env=env)
    server = start(env=env)
    assert call(server, "/v1/models").json()["data"] == []
    error = call(server, "/v1/chat/completions", {"model": "arm", "messages": HELLO}).error(400)
    assert error["param"] == "model"
    assert (
        'robot policy, which gives actions and no text. Serve it with "triga serve arm"' in error["message"]
    )
    assert "has none" in call(server, "/", headers=UPGRADE).error(400)["message"]

    with openpi_client(start("arm", env=env)) as client:
        assert actions(client, keyed(policy.observation())).shape == (10, 7)


def test_what_lerobot_adds_to_a_batch_is_ignored_only_if_it_changes_nothing(robot, policy):
    plain = keyed(policy.observation(), seed=1)
    noted = plain | {f"{WRIST}_is_pad": np.array([False]), f"{WRIST}_padding_mask": np.array([True])}
    assert_array_equal(actions(robot, noted), actions(robot, plain))
    with pytest.raises(RuntimeError, match="hides a view"):
        robot.infer(plain | {f"{WRIST}_padding_mask": np.array([False])})
    with pytest.raises(RuntimeError, match="normalised twice"):
        robot.infer(plain | {"observation.language.tokens": np.arange(4)})
