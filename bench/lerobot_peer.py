"""LeRobot's side of policy.py, which runs it with LeRobot's own Python.

If FOLDER has no policy yet, it saves one of smolvla_base's shape there, with LeRobot's initial random weights
in the published dtypes. Then, for each line that it reads, it predicts a chunk in float32 and prints a line
of JSON with the seconds and the actions.
"""

import json
import shutil
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SHAPE = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
TOKENIZER = "HuggingFaceTB/SmolVLM-256M-Instruct"  # the same vocabulary

torch = import_module("torch")  # by name, these cost mypy no minutes
factory = import_module("lerobot.policies.factory")
smolvla = import_module("lerobot.policies.smolvla.modeling_smolvla")

# LeRobot reads two ids that only SmolVLM2's tokenizer names, and that this policy does not use.
tokenizer_class = import_module("transformers").PreTrainedTokenizerBase
tokenizer_class.fake_image_token_id = tokenizer_class.global_image_token_id = 0


def write_backbone(folder: Path) -> None:
    hub = import_module("huggingface_hub")
    files = hub.snapshot_download(TOKENIZER, allow_patterns=["*.json", "*.txt"], ignore_patterns=["*/*"])
    folder.mkdir(exist_ok=True)
    for file in Path(files).glob("*.json"):
        shutil.copyfile(file, folder / file.name)
    shutil.copyfile(hub.hf_hub_download(SHAPE, "config.json"), folder / "config.json")


def write_policy(folder: Path, backbone: Path, observation: dict[str, Any]) -> None:
    configs = import_module("lerobot.configs")
    feature, kinds = configs.PolicyFeature, configs.FeatureType
    size = len(observation["state"])
    cameras = {
        f"observation.images.{name}": feature(kinds.VISUAL, (3, 480, 640)) for name in observation["images"]
    }
    config = smolvla.SmolVLAConfig(
        input_features={"observation.state": feature(kinds.STATE, (size,)), **cameras},
        output_features={"action": feature(kinds.ACTION, (size,))},
        vlm_model_name=str(backbone),
        load_vlm_weights=False,
        pad_language_to="max_length",
        device="cpu",
    )
    torch.manual_seed(0)
    policy = smolvla.SmolVLAPolicy(config)
    policy.model.vlm_with_expert.vlm.bfloat16()  # as loading its weights would leave it
    unit = {"mean": torch.zeros(size), "std": torch.ones(size)}
    statistics = {"observation.state": unit, "action": unit}
    for part in (*factory.make_pre_post_processors(config, dataset_stats=statistics), policy):
        part.save_pretrained(folder)


def main(folder: Path, threads: int) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # LeRobot prints
    torch.set_num_threads(threads)
    observation = json.loads((folder / "observation.json").read_text())
    saved = folder / "policy"
    if not (saved / "model.safetensors").exists():
        write_backbone(folder / "backbone")
        write_policy(saved, folder / "backbone", observation)
    policy = smolvla.SmolVLAPolicy.from_pretrained(saved, strict=True).float()
    before, after = factory.make_pre_post_processors(policy.config, pretrained_path=str(saved))

    batch = {"task": observation["task"], "observation.state": torch.tensor(observation["state"])}
    for camera, file in observation["images"].items():
        pixels = torch.from_numpy(np.array(Image.open(file)))
        batch[f"observation.images.{camera}"] = pixels.permute(2, 0, 1) / 255
    noise = torch.from_numpy(np.load(folder / "noise.npy"))[None]
    for _ in sys.stdin:
        with torch.inference_mode():
            start = time.perf_counter()
            actions = after(policy.predict_action_chunk(before(dict(batch)), noise=noise.clone()))
            seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "actions": actions[0].tolist()}), file=answers, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
