"""LeRobot's actions in float32. It runs in LeRobot's environment: lerobot_oracle.py JOBS.json

The file is a list of jobs, each with these keys:

policy       a folder
observation  a file, as `triga act` reads it
noise        a .npy file
actions      the .npy file to write
create       optional: LeRobot first makes and saves the policy. It has the arguments of create_policy().
"""

import json
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature, PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.policies.pi0 import modeling_pi0
from lerobot.policies.smolvla import smolvlm_with_expert
from PIL import Image
from safetensors.torch import load_file
from support.tiny_policy import ACTION, GAINS, IMAGES, PI0_SIZES, STATE, VOCABULARY, random_statistics
from transformers import AutoTokenizer


def shrink_pi0():
    """LeRobot has pi0's sizes in its code."""
    size = SimpleNamespace(**PI0_SIZES)
    stacks = {"gemma_2b": (size.hidden, size.inner), "gemma_300m": (size.expert_hidden, size.expert_inner)}
    backbone, expert = (
        modeling_pi0.PaliGemmaForConditionalGenerationWithPiGemma,
        modeling_pi0.PiGemmaForCausalLM,
    )

    def stack_config(variant):
        width, inner = stacks[variant]
        return modeling_pi0.GemmaConfig(width, size.layers, inner, size.heads, 1, size.head_dim)

    def small_backbone(config):
        tower = config.vision_config
        tower.hidden_size, tower.intermediate_size = size.vision_hidden, size.vision_inner
        tower.num_hidden_layers, tower.patch_size = size.vision_layers, size.patch
        tower.projection_dim, config.text_config.vocab_size = size.hidden, VOCABULARY
        return backbone(config=config)

    def small_expert(config):
        config.vocab_size = VOCABULARY
        return expert(config=config)

    modeling_pi0.get_gemma_config = stack_config
    modeling_pi0.PaliGemmaForConditionalGenerationWithPiGemma = small_backbone
    modeling_pi0.PiGemmaForCausalLM = small_expert


def name_image_marks():
    """SmolVLA asks its backbone's processor only for two ids, by names that the first SmolVLM lacks."""

    def from_pretrained(name, **_):
        tokenizer = AutoTokenizer.from_pretrained(name)
        around, whole = tokenizer.convert_tokens_to_ids(["<fake_token_around_image>", "<global-img>"])
        return SimpleNamespace(
            tokenizer=SimpleNamespace(fake_image_token_id=around, global_image_token_id=whole)
        )

    smolvlm_with_expert.AutoProcessor = SimpleNamespace(from_pretrained=from_pretrained)


def create_policy(folder, family, cameras, state_size, action_size, settings):
    """Its weights are seeded noise, but for a backbone that `settings` has LeRobot load."""
    views = {IMAGES + name: PolicyFeature(FeatureType.VISUAL, (3, h, w)) for name, (w, h) in cameras.items()}
    config = make_policy_config(
        family,
        input_features=views | {STATE: PolicyFeature(FeatureType.STATE, (state_size,))},
        output_features={ACTION: PolicyFeature(FeatureType.ACTION, (action_size,))},
        device="cpu",
        **settings,
    )
    policy = get_policy_class(family)(config)
    for name, weight in policy.named_parameters():
        if settings.get("load_vlm_weights") and ".vlm." in name:
            continue
        normal = torch.randn(weight.shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))
        if weight.ndim > 1:
            weight.data.copy_(normal * GAINS.get(name.split(".")[-2], 1) / weight[0].numel() ** 0.5)
        else:
            weight.data.copy_(0.2 * normal + weight.data.float().mean().round())  # a norm starts at 1 or at 0
    statistics = {}
    for key, values in random_statistics(state_size, action_size).items():
        feature, _, name = key.rpartition(".")
        statistics.setdefault(feature, {})[name] = torch.from_numpy(values)
    for part in (policy, *make_pre_post_processors(config, dataset_stats=statistics)):
        part.save_pretrained(folder)


def load_policy(folder):
    family = PreTrainedConfig.from_pretrained(folder).type
    policy = get_policy_class(family).from_pretrained(folder, strict=True).float()
    # pi0 only prints an error in loading, and goes on with random weights.
    loaded = policy.state_dict()
    for name, stored in load_file(folder / "model.safetensors").items():
        assert torch.equal(loaded[name], stored.float()), f"LeRobot did not load {name} of {folder}"
    return policy, *make_pre_post_processors(policy.config, pretrained_path=str(folder))


def predict(folder, observation, noise):
    policy, preprocess, postprocess = load_policy(folder)
    batch = {"task": observation["task"], STATE: torch.tensor(observation["state"], dtype=torch.float32)}
    for camera, file in observation["images"].items():
        batch[IMAGES + camera] = torch.tensor(np.asarray(Image.open(file))).permute(2, 0, 1) / 255
    chunk = policy.predict_action_chunk(preprocess(batch), noise=torch.from_numpy(noise).unsqueeze(0))
    return postprocess(chunk).squeeze(0).numpy()


def main(jobs):
    shrink_pi0()
    name_image_marks()
    for job in jobs:
        folder = Path(job["policy"])
        print("predicting with", folder)
        if "create" in job:
            create_policy(folder, **job["create"])
        observation = json.loads(Path(job["observation"]).read_text())
        np.save(job["actions"], predict(folder, observation, np.load(job["noise"])))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
