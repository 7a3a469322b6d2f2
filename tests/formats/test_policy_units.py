"""A policy's statistics, and the conversions between its units and the robot's."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from formats.policy_files import (
    POST,
    PRE,
    editing,
    normalised,
    policy_refusal,
    read_policy,
    replace_statistics,
    step_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file
from support.lerobot_environment import run_with_lerobot
from support.tiny_policy import ACTION, STATE, random_statistics, write_pi0, write_smolvla

RANGES = {"MIN_MAX": ("min", "max"), "QUANTILES": ("q01", "q99"), "QUANTILE10": ("q10", "q90")}
GOOD = random_statistics(6, 7)
OTHER = {key: 2 * values for key, values in GOOD.items()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_smolvla(tmp_path_factory.mktemp("policy") / "arm").folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "arm")


def keyed(**data_sets):
    return {f"{name}.buffer.{key}": each[key] for name, each in data_sets.items() for key in each}


def means(*args):
    units = read_policy(*args)["units"]
    return units["state"]["offset"] + units["action"]["offset"]


def means_of(statistics):
    return statistics[f"{STATE}.mean"].tolist() + statistics[f"{ACTION}.mean"].tolist()


def set_mode(folder, mode):
    for file, name in ((PRE, "normalizer"), (POST, "unnormalizer")):
        with editing(folder / file) as processor:
            step_of(processor, name)["config"]["norm_map"] = {"STATE": mode, "ACTION": mode}


def test_a_mean_is_zero_and_a_deviation_one(folder):
    got = read_policy(folder, "", GOOD[f"{STATE}.mean"] - 2 * GOOD[f"{STATE}.std"], [3] * 7)
    assert got["policy_state"] == pytest.approx([-2] * 6, abs=1e-5)
    assert got["robot_action"] == pytest.approx(GOOD[f"{ACTION}.mean"] + 3 * GOOD[f"{ACTION}.std"], abs=1e-5)


@pytest.mark.parametrize("mode", RANGES)
@pytest.mark.parametrize(("end", "value"), [(0, -1), (1, 1)])
def test_the_ends_of_a_range_are_minus_one_and_one(folder, mode, end, value):
    set_mode(folder, mode)
    got = read_policy(folder, "", GOOD[f"{STATE}.{RANGES[mode][end]}"], [value] * 7)
    assert got["policy_state"] == pytest.approx([value] * 6, abs=1e-5)
    assert got["robot_action"] == pytest.approx(GOOD[f"{ACTION}.{RANGES[mode][end]}"], abs=1e-5)


def test_identity_needs_no_statistics_and_takes_none(folder):
    set_mode(folder, "IDENTITY")
    for path in folder.glob("policy_*.safetensors"):
        path.unlink()
    got = read_policy(folder, "", range(6), range(7))
    assert (got["policy_state"], got["robot_action"]) == ([*range(6)], [*range(7)])
    assert "normalises neither" in policy_refusal(folder, "so100")


def test_a_state_that_the_normalizer_passes_over_stays_as_it_is(folder):
    with editing(folder / PRE) as processor:
        step_of(processor, "normalizer")["config"]["normalize_observation_keys"] = []
    assert read_policy(folder, "", range(6), range(7))["policy_state"] == [*range(6)]


def with_a_still_joint(statistics):
    """The first joint is always at 50."""
    still = {key: values.copy() for key, values in statistics.items()}
    for key, values in still.items():
        values[0] = 0 if key.endswith("std") else 50
    return still


@pytest.mark.parametrize(("mode", "at_rest"), [("MEAN_STD", 0), ("MIN_MAX", -1), ("QUANTILES", -1)])
def test_a_joint_that_never_moved(folder, mode, at_rest):
    set_mode(folder, mode)
    replace_statistics(folder, with_a_still_joint(GOOD))
    got = read_policy(folder, "", [50] * 6, [0.7] * 7)
    assert (got["policy_state"][0], got["robot_action"][0]) == (at_rest, 50)


@pytest.mark.parametrize(
    ("names", "excluded", "absolute"),
    [
        (None, ["gripper"], []),
        (["a", "Left_Gripper.pos", "b"], ["GRIPPER", ""], [1]),
        (["a", "gripper"], [], []),
    ],
)
def test_relative_actions_add_the_state(tmp_path, names, excluded, absolute):
    joints = {"action_feature_names": names, "relative_exclude_joints": excluded}
    plain = normalised("MEAN_STD", "IDENTITY")
    tiny = write_pi0(tmp_path / "arm", state_size=8, use_relative_actions=True, **joints, **plain)
    got = read_policy(tiny.folder, "", range(10, 18), [0.5] * 7)["robot_action"]
    assert got == [0.5 if joint in absolute else 10.5 + joint for joint in range(7)]


def test_relative_actions_under_their_older_name(tmp_path):
    folder = write_pi0(tmp_path / "arm", state_size=7, use_relative_actions=True).folder
    with editing(folder / PRE) as processor:
        step_of(processor, "relative")["registry_name"] = "delta_actions_processor"
    assert read_policy(folder)["units"]["relative"] == [True] * 7


def test_relative_actions_need_a_state_as_long(tmp_path):
    message = policy_refusal(write_pi0(tmp_path / "arm", use_relative_actions=True).folder)
    assert "a state of 6 values and actions of 7" in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (dict.fromkeys(GOOD), f'no "{STATE}.mean"'),
        ({"action.std": None}, 'no "action.std"'),
        ({"action.mean": np.arange(7)}, 'no "action.mean"'),
        ({"action.mean": np.full(7, np.inf, "f4")}, '"action.mean"[0] is inf'),
        ({f"{STATE}.std": np.array([1, 1, np.nan, 1, 1, 1], "f4")}, "[2] is nan"),
        ({f"{STATE}.mean": np.ones(14, "f4")}, "shape [6], and the mean has 14 values"),
        ({f"{STATE}.mean": np.ones(33, "f4")}, "shape [33], and the policy takes from 1 to 32"),
        ({"action.mean": np.ones(6, "f4")}, "shape [6], and config.json gives action 7"),
        ({"action.std": np.ones((10, 7), "f4")}, "shape [10, 7]"),
        ({"action.std": np.ones(0, "f4")}, "shape [0]"),
        ({"action.std": -np.ones(7, "f4")}, "a std of -1"),
        ({"action.std": np.ones(7, "f8")}, "F64"),
    ],
)
def test_unusable_statistics_are_refused_with_the_cause(folder, changes, cause):
    replace_statistics(
        folder, {key: values for key, values in (GOOD | changes).items() if values is not None}
    )
    message = policy_refusal(folder)
    assert cause in message
    assert "statistics" in message


@pytest.mark.parametrize("damage", ["absent", "cut_off", "unnamed", "no_features"])
def test_a_file_stands_in_for_statistics_that_are_not_there(folder, damage):
    with editing(folder / PRE) as processor:
        step = step_of(processor, "normalizer")
        if damage == "absent":
            (folder / step["state_file"]).unlink()
        elif damage == "cut_off":
            (folder / step["state_file"]).write_bytes(b"")
        elif damage == "unnamed":
            del step["state_file"]
        else:
            step["config"]["features"] = {}
    assert "statistics" in policy_refusal(folder)
    save_file(OTHER, folder.parent / "mine.safetensors")
    assert means(folder, folder.parent / "mine.safetensors") == means_of(OTHER)


def test_data_sets_are_listed_and_one_is_chosen(folder):
    replace_statistics(folder, keyed(**{"so100": GOOD, "so100-red": OTHER}))
    for choice in ("", "so101"):
        assert '"so100", "so100-red"' in policy_refusal(folder, choice)
    assert '--statistics "so100"' in policy_refusal(folder)
    assert (means(folder, "so100"), means(folder, "so100-red")) == (means_of(GOOD), means_of(OTHER))


def test_even_a_single_data_set_has_to_be_chosen(folder):
    replace_statistics(folder, keyed(koch=GOOD))
    assert '"koch"' in policy_refusal(folder)


@pytest.mark.parametrize("choice", ["", "so100"])
def test_data_sets_with_actions_alone_do_not_do(folder, choice):
    """smolvla_base has such."""
    actions = {key: values for key, values in GOOD.items() if key.startswith(ACTION)}
    replace_statistics(folder, keyed(so100=actions, koch=actions))
    message = policy_refusal(folder, choice)
    assert f'"koch", "so100", and none of those has {STATE}' in message
    assert "meta/stats.json" in message


def write_data_set(root, statistics):
    nested = {"observation.images.top": {"mean": [[[0.5]], [[0.5]], [[0.5]]]}}
    for key, values in statistics.items():
        feature, _, name = key.rpartition(".")
        nested.setdefault(feature, {})[name] = np.asarray(values).tolist()
    (root / "meta").mkdir(exist_ok=True)
    (root / "meta/stats.json").write_text(json.dumps(nested))
    return root / "meta/stats.json"


def test_a_data_sets_own_statistics(folder, tmp_path):
    file = write_data_set(tmp_path, OTHER)
    assert means(folder, file) == means(folder, tmp_path) == means_of(OTHER)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([], 'no "action.std"'),
        ([1e39] * 7, "1e+39"),
        ([np.nan] * 7, "not valid JSON"),
        (["1"] * 7, "a number"),
    ],
)
def test_they_are_checked_too(folder, tmp_path, values, cause):
    assert cause in policy_refusal(folder, write_data_set(tmp_path, OTHER | {"action.std": values}))


@pytest.fixture(scope="module")
def square(tmp_path_factory):
    return write_smolvla(tmp_path_factory.mktemp("policy") / "arm", state_size=1, action_size=1).folder


@settings(max_examples=60)
@given(st.sampled_from(["MEAN_STD", *RANGES]), st.floats(width=32), st.floats(width=32))
def test_any_statistics_are_refused_or_give_finite_units(square, mode, first, second):
    set_mode(square, mode)
    values = dict(zip(RANGES.get(mode, ("mean", "std")), (first, second), strict=True))
    statistics = {
        f"{key}.{name}": np.array([values[name]], "f4") for key in (STATE, ACTION) for name in values
    }
    replace_statistics(square, statistics)
    spread = second - first if mode in RANGES else second
    if not (np.isfinite([first, second]).all() and spread >= 0):
        assert "statistics" in policy_refusal(square)
    elif spread == 0 or 1e-30 < spread < 1e38:
        got = read_policy(square, "", [first], [-1 if mode in RANGES else 0])
        assert got["policy_state"] == pytest.approx([-1 if mode in RANGES else 0], abs=1e-5)
        assert got["robot_action"] == pytest.approx([first], rel=1e-6, abs=1e-6 * spread + 1e-8)


@pytest.mark.full
def test_conversions_are_lerobots(tmp_path):
    """Each case has a joint that never moved, which is at rest in one state and a little off in the other."""
    sizes, random, values = {"state_size": 14, "action_size": 14}, np.random.default_rng(0), {}
    cases = [(write_smolvla, normalised(mode, mode)) for mode in ("MEAN_STD", *RANGES)]
    cases += [(write_smolvla, {"adapt_to_pi_aloha": True}), (write_pi0, {"use_relative_actions": True})]
    for index, (write, keywords) in enumerate(2 * cases):
        tiny = write(tmp_path / str(index), **sizes, **keywords)
        replace_statistics(tiny.folder, with_a_still_joint(tiny.statistics))
        state = [50 if index < len(cases) else 50.25, *tiny.observation(index).state[1:].tolist()]
        values[tiny.folder] = state, random.standard_normal(14, np.float32).tolist()
        (tiny.folder / "values.json").write_text(json.dumps(values[tiny.folder]))
    run_with_lerobot(Path(__file__).with_name("lerobot_units.py"), *values)
    for folder, (state, action) in values.items():
        got = read_policy(folder, "", state, action)
        expected = json.loads((folder / "converted.json").read_text())
        np.testing.assert_allclose([got["policy_state"], got["robot_action"]], expected, rtol=1e-5, atol=1e-5)
