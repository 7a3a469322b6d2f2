"""Runs LeRobot's own control loops on its policy and on ours, in its environment: lerobot_loops.py POLICY.

It prints the actions of both as JSON. The loops take no noise, so it is given to both from one series.
"""

import json
import sys
from unittest.mock import MagicMock

import gymnasium as gym
import numpy as np
import torch
import triga
from lerobot.common.control_utils import predict_action
from lerobot.inference.sync import SyncInferenceEngine
from lerobot.policies.factory import make_pre_post_processors
from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy
from lerobot.processor import PolicyProcessorPipeline

TICKS = 7
CPU = torch.device("cpu")


class Arm(gym.Env):
    """Its actions move it, so a wrong one shows in all that follow."""

    task_description = task = "open the top drawer"
    _max_episode_steps = TICKS
    metadata = {"render_fps": 30}
    action_space = gym.spaces.Box(-np.inf, np.inf, (7,))
    observation_space = gym.spaces.Dict(
        pixels=gym.spaces.Dict(
            {name: gym.spaces.Box(0, 255, (30, 40, 3), np.uint8) for name in ("wrist", "front")}
        ),
        agent_pos=gym.spaces.Box(-np.inf, np.inf, (6,)),
    )

    def __init__(self):
        self.actions = []

    def reset(self, *, seed=0, options=None):
        super().reset(seed=seed)
        self.joints = self.np_random.standard_normal(6, np.float32)
        return self.look(), {}

    def step(self, action):
        self.actions.append(action.tolist())
        self.joints = self.joints + action[:6]
        return self.look(), 0.0, False, False, {}

    def look(self):
        pixels = {name: self.np_random.integers(0, 256, (30, 40, 3), np.uint8) for name in ("wrist", "front")}
        return {"pixels": pixels, "agent_pos": self.joints}


def drive(act):
    """`act` is given the tick, and a frame as LeRobot makes it of a robot's observation."""
    arm = Arm()
    seen, _ = arm.reset()
    for tick in range(TICKS):
        frame = {f"observation.images.{name}": view for name, view in seen["pixels"].items()}
        seen, *_ = arm.step(act(tick, frame | {"observation.state": seen["agent_pos"]}).numpy())
    return arm.actions


def single_steps(policy, before, after):
    policy.reset()
    return drive(lambda _, frame: predict_action(frame, policy, CPU, before, after, False, Arm.task)[0])


def rollout_engine(policy, before, after):
    engine = SyncInferenceEngine(policy, before, after, {}, [], Arm.task, "cpu", "arm")
    engine.reset()
    assert not engine.supports_text_queries

    def act(tick, frame):
        if tick == 2:
            engine.set_task("pick up the red cube")  # in the middle of a chunk
        return engine.get_action(frame)

    return drive(act)


def evaluation(policy, before, after):
    sys.modules["lerobot.datasets"] = MagicMock()  # an extra of LeRobot's, which it needs only to record
    from lerobot.scripts.lerobot_eval import eval_policy

    arms, nothing = gym.vector.SyncVectorEnv([Arm, Arm]), PolicyProcessorPipeline(steps=[])
    module = policy.as_pretrained_policy() if isinstance(policy, triga.Policy) else policy
    eval_policy(arms, module, nothing, nothing, before, after, n_episodes=2, start_seed=0)
    return [arm.actions for arm in arms.envs]


def with_known_noise(loop, policy, processors):
    random, select = np.random.default_rng(0), policy.select_action
    shape = (policy.config.chunk_size, policy.config.max_action_dim)

    def select_action(batch):
        noise = random.standard_normal((len(batch["observation.state"]), *shape), np.float32)
        return select(batch, noise=torch.from_numpy(noise))

    policy.select_action = select_action
    try:
        return loop(policy, *processors)
    finally:
        del policy.select_action


def main(folder):
    theirs = SmolVLAPolicy.from_pretrained(folder, strict=True).float()
    their_processors = make_pre_post_processors(theirs.config, pretrained_path=folder)
    ours = triga.Policy.from_pretrained(folder, kv_dtype="f32", threads=1).to("cpu").eval()
    results = {
        loop.__name__: {
            "lerobot": with_known_noise(loop, theirs, their_processors),
            "triga": with_known_noise(loop, ours, ours.make_pre_post_processors()),
        }
        for loop in (single_steps, rollout_engine, evaluation)
    }
    try:
        single_steps(ours, *their_processors)
    except triga.Error as error:
        results["refusal"] = str(error)
    print(json.dumps(results))


main(sys.argv[1])
