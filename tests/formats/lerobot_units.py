"""Runs in LeRobot's environment: lerobot_units.py FOLDER...

Takes the state and the action in each policy's values.json through LeRobot's processors, into converted.json.
"""

import json
import sys
from pathlib import Path

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies.factory import make_pre_post_processors
from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy

for folder in map(Path, sys.argv[1:]):
    config = PreTrainedConfig.from_pretrained(folder)
    before, after = make_pre_post_processors(config, pretrained_path=str(folder))
    state, action = map(torch.FloatTensor, json.loads((folder / "values.json").read_text()))
    state, action = before({"task": "", "observation.state": state})["observation.state"], action[None, None]
    if getattr(config, "adapt_to_pi_aloha", False):
        state = SmolVLAPolicy._pi_aloha_decode_state(None, state)
        action = SmolVLAPolicy._pi_aloha_encode_actions(None, action)
    (folder / "converted.json").write_text(json.dumps([state[0].tolist(), after(action)[0, 0].tolist()]))
