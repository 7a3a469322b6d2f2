"""The policies and observations on which Triga is compared with LeRobot.

To record LeRobot's actions again: PYTHONPATH=tests .venv/bin/python tests/models/policy_cases.py
"""

import json
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from support.lerobot_environment import run_with_lerobot
from support.programs import ROOT, triga
from support.tiny_policy import IMAGES, WRITERS, random_view, write_json

RECORDING = Path(__file__).with_name("lerobot_actions.json")


@dataclass
class Case:
    family: str
    policy: dict = field(default_factory=dict)  # keywords for its writer
    views: dict[str, tuple[int, int]] | None = None  # in place of one from each camera, at its own size
    task: str | None = None
    options: tuple = ()


@dataclass
class Run:
    """The files of one prediction."""

    policy: Path
    observation: Path
    noise: Path
    options: tuple = ()
    create: dict | None = None  # if LeRobot is to make the policy: see lerobot_oracle.py

    def arguments(self):
        return ("act", self.policy, "--observation", self.observation, "--noise", self.noise, *self.options)

    def act(self, *options):
        return np.array(triga(*self.arguments(), *options)["actions"])


def normalised(state, action):
    return {"normalization_mapping": {"VISUAL": "IDENTITY", "STATE": state, "ACTION": action}}


THREE_CAMERAS = dict.fromkeys(["camera1", "camera2", "camera3"], (64, 48))
MARKS = {"add_image_special_tokens": True}
FRONT_ALONE = {"views": {"front": (160, 90)}, "options": ("--cameras", "front")}
JOINTS = ["pan", "lift", "left_Gripper.pos", "elbow", "flex", "roll", "gripper"]

CASES = {
    "smolvla": Case("smolvla"),
    "smolvla_all_layers": Case("smolvla", {"num_vlm_layers": 0, "expert_width_multiplier": 0.5}),
    "smolvla_width_of_80": Case("smolvla", {"expert_width_multiplier": 0.625}),
    "smolvla_shuffle_of_4": Case("smolvla", {"scale_factor": 4}),
    "smolvla_f16": Case("smolvla", {"dtype": "f16"}),
    "smolvla_self_attention": Case("smolvla", {"attention_mode": "self_attn"}),
    "smolvla_cross_attention": Case("smolvla", {"self_attn_every_n_layers": -1}),
    "smolvla_period_of_3": Case("smolvla", {"self_attn_every_n_layers": 3}),
    "smolvla_fewer_expert_layers": Case("smolvla", {"num_expert_layers": 2, "self_attn_every_n_layers": -1}),
    "smolvla_one_expert_layer": Case("smolvla", {"num_expert_layers": 1, "self_attn_every_n_layers": 4}),
    "smolvla_marks": Case("smolvla", MARKS),
    "smolvla_empty_cameras": Case("smolvla", {"empty_cameras": 2}),
    "smolvla_marks_of_empty_cameras": Case("smolvla", MARKS | {"empty_cameras": 2}),
    "smolvla_marks_of_a_missing_camera": Case("smolvla", MARKS | {"empty_cameras": 1}, **FRONT_ALONE),
    "smolvla_missing_camera": Case("smolvla", **FRONT_ALONE),
    "smolvla_renamed_cameras": Case(
        "smolvla",
        {
            "cameras": THREE_CAMERAS,
            "rename_map": {IMAGES + "top": IMAGES + "camera3", IMAGES + "wrist": IMAGES + "camera1"},
        },
        views={"top": (64, 48), "wrist": (64, 48)},
    ),
    "smolvla_prefix_length": Case("smolvla", {"prefix_length": 120}),
    "smolvla_other_flow": Case(
        "smolvla",
        {"num_steps": 3, "min_period": 0.01, "max_period": 2, "max_state_dim": 9, "max_action_dim": 11},
    ),
    "smolvla_aloha": Case("smolvla", {"adapt_to_pi_aloha": True, "state_size": 14, "action_size": 14}),
    "smolvla_min_max": Case("smolvla", normalised("MIN_MAX", "MIN_MAX")),
    "smolvla_quantiles": Case("smolvla", normalised("QUANTILES", "QUANTILE10")),
    "smolvla_identity_action": Case("smolvla", normalised("QUANTILE10", "IDENTITY")),
    "smolvla_identity_state": Case("smolvla", normalised("IDENTITY", "QUANTILES")),
    "smolvla_odd_views": Case("smolvla", views={"wrist": (37, 211), "front": (641, 479)}),
    "smolvla_unresized_and_one_pixel": Case("smolvla", views={"wrist": (128, 128), "front": (1, 1)}),
    "smolvla_task_with_newline": Case("smolvla", task="öffne the top drawer \n"),
    "pi0": Case("pi0"),
    "pi0_relative": Case("pi0", {"use_relative_actions": True, "state_size": 7}),
    "pi0_relative_but_grippers": Case(
        "pi0", {"use_relative_actions": True, "state_size": 8, "action_feature_names": JOINTS}
    ),
    "pi0_missing_camera": Case("pi0", {"empty_cameras": 1}, **FRONT_ALONE),
    "pi0_other_flow": Case("pi0", {"num_inference_steps": 3, "max_state_dim": 9, "max_action_dim": 11}),
    # In doubles, 58 / (58 / 56) is less than 56: even the longer edge is padded.
    "pi0_odd_views": Case("pi0", views={"wrist": (58, 31), "front": (203, 641)}),
    "pi0_unresized_and_one_pixel": Case("pi0", views={"wrist": (56, 56), "front": (1, 1)}),
    "pi0_task_with_newline": Case("pi0", task="öffne the top drawer \n"),
}


def write_run(folder, policy, observation, noise, **others):
    np.save(folder / "noise.npy", noise)
    return Run(policy, observation.save(folder / "observation.json"), folder / "noise.npy", **others)


def write_case(folder, case):
    tiny = WRITERS[case.family](folder / "policy", **case.policy)
    observation = tiny.observation()
    if case.views:
        random = np.random.default_rng(0)
        observation.images = {name: random_view(random, *size) for name, size in case.views.items()}
    observation = replace(observation, task=case.task or observation.task)
    return write_run(folder, tiny.folder, observation, tiny.noise(), options=case.options)


def lerobot_actions(runs, folder):
    """By the name of each run. LeRobot is slow to start, so it gets them all at once."""
    jobs = [
        {
            "policy": str(run.policy),
            "observation": str(run.observation),
            "noise": str(run.noise),
            "actions": str(folder / f"{name}.npy"),
        }
        | ({"create": run.create} if run.create else {})
        for name, run in runs.items()
    ]
    write_json(folder / "jobs.json", jobs)
    run_with_lerobot(ROOT / "tests/support/lerobot_oracle.py", folder / "jobs.json")
    return {name: np.load(folder / f"{name}.npy") for name in runs}


def recorded_actions():
    return {name: np.array(actions) for name, actions in json.loads(RECORDING.read_text()).items()}


def record(folder):
    runs = {name: write_case(folder / name, case) for name, case in CASES.items()}
    lines = [
        f'"{name}": {json.dumps(actions.astype(float).round(6).tolist(), separators=(",", ":"))}'
        for name, actions in lerobot_actions(runs, folder).items()
    ]
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
