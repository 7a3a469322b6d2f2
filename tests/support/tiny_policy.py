"""Seeded tiny robot policies, in folders as LeRobot 0.7.1 saves them. It needs neither torch nor LeRobot.

As a script: tiny_policy.py smolvla|pi0 FOLDER [JSON object of keyword arguments]
"""

import json
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

IMAGES, STATE, ACTION = "observation.images.", "observation.state", "action"
STATE_FILE = "policy_{}processor_step_{}_{}.safetensors"
TASKS = ["pick up the red cube", "open the top drawer", "put the cube in the box"]
VOCABULARY = 384

# The backbone's config.json, less what never varies.
SMOLVLM = {
    "scale_factor": 2,
    "text_config": {
        "hidden_size": 128,
        "intermediate_size": 192,
        "num_hidden_layers": 6,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 64,
        "vocab_size": VOCABULARY,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100000,
    },
    "vision_config": {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "patch_size": 16,
        "image_size": 128,
    },
}
# No file of a pi0 states these. Its tower always has 16 heads, and its two stacks one KV head.
PI0_SIZES = {
    "layers": 2,
    "heads": 8,
    "head_dim": 32,
    "hidden": 128,
    "inner": 192,
    "expert_hidden": 64,
    "expert_inner": 128,
    "vision_hidden": 256,
    "vision_inner": 128,
    "vision_layers": 2,
    "patch": 14,
}
SHARED_CONFIG = {
    "n_obs_steps": 1,
    "device": "cpu",
    "use_amp": False,
    "use_peft": False,
    "pretrained_path": None,
    "chunk_size": 10,
    "n_action_steps": 4,
    "normalization_mapping": {"VISUAL": "IDENTITY", "STATE": "MEAN_STD", "ACTION": "MEAN_STD"},
    "max_state_dim": 32,
    "max_action_dim": 32,
    "empty_cameras": 0,
    "tokenizer_max_length": 48,
    "min_period": 0.004,
    "max_period": 4.0,
    "rtc_config": None,
}
SMOLVLA_CONFIG = SHARED_CONFIG | {
    "adapt_to_pi_aloha": False,
    "use_delta_joint_actions_aloha": False,
    "num_steps": 10,
    "use_cache": True,
    "load_vlm_weights": False,
    "add_image_special_tokens": False,
    "attention_mode": "cross_attn",
    "prefix_length": -1,
    "pad_language_to": "max_length",
    "num_expert_layers": -1,
    "num_vlm_layers": 4,
    "self_attn_every_n_layers": 2,
    "expert_width_multiplier": 0.75,
}
PI0_CONFIG = SHARED_CONFIG | {
    "paligemma_variant": "gemma_2b",
    "action_expert_variant": "gemma_300m",
    "dtype": "float32",
    "num_inference_steps": 10,
    "use_relative_actions": False,
    "relative_exclude_joints": ["gripper"],
    "action_feature_names": None,
    "image_resolution": [56, 56],
    "text_tokenizer_name": "google/paligemma-3b-pt-224",
}
# A matrix has the deviation gain / sqrt(inputs). Sharper attention lets single tokens count.
GAINS = {"q_proj": 1.5, "state_proj": 8, "down_proj": 0.5, "action_out_proj": 0.5}


@dataclass
class Observation:
    images: dict[str, np.ndarray]  # bytes, [height, width, 3], under names such as "wrist"
    state: np.ndarray
    task: str

    def save(self, path):
        """Writes what `triga act --observation` reads, with the views beside it."""
        views = {name: str(path.with_name(f"{path.stem}-{name}.png").absolute()) for name in self.images}
        for name, view in views.items():
            Image.fromarray(self.images[name]).save(view)
        write_json(path, {"task": self.task, "state": self.state.tolist(), "images": views})
        return path


@dataclass
class TinyPolicy:
    folder: Path
    backbone: Path | None
    config: dict
    cameras: dict[str, tuple[int, int]]  # width and height
    statistics: dict[str, np.ndarray]  # under keys such as "action.mean"

    def observation(self, seed=0):
        """Views, state and task all differ from those of the next seed."""
        random = np.random.default_rng(seed)
        images = {name: random_view(random, *size) for name, size in self.cameras.items()}
        mean, deviation = self.statistics[f"{STATE}.mean"], self.statistics[f"{STATE}.std"]
        state = mean + deviation * random.standard_normal(len(mean), np.float32)
        return Observation(images, state, TASKS[seed % len(TASKS)])

    def noise(self, seed=0):
        shape = (self.config["chunk_size"], self.config["max_action_dim"])
        return np.random.default_rng([seed, 1]).standard_normal(shape, np.float32)


def random_view(random, width, height):
    """A tint, coarse blocks and fine grain, so that both a patch's place and the way of resizing matter."""
    blocks = random.integers(0, 100, (4, 4, 3))[np.arange(height) * 4 // height]
    blocks = blocks[:, np.arange(width) * 4 // width]
    return (random.integers(0, 100, 3) + blocks + random.integers(0, 56, blocks.shape)).astype(np.uint8)


def write_json(path, value):
    path.write_text(json.dumps(value, indent=2))


def save_weights(path, tensors, dtype_of):
    """By hand, as numpy has no bfloat16. `dtype_of` gives "f32", "f16" or "bf16" for a name."""
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in sorted(tensors.items(), key=lambda item: dtype_of(item[0]) != "f32"):
        dtype, floats = dtype_of(name), np.ascontiguousarray(values, "<f4")
        stored = (floats.view("<u4") >> 16).astype("<u2") if dtype == "bf16" else floats
        start = len(data)
        data += (stored.astype("<f2") if dtype == "f16" else stored).tobytes()
        header[name] = {"dtype": dtype.upper(), "shape": floats.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_tokenizer(folder, adds_bos):
    """Bytes, and a token for each word of TASKS."""
    named = {"pad_token": "<pad>", "bos_token": "<bos>", "eos_token": "<eos>"}
    extra = {
        "fake_image_token": "<fake_token_around_image>",
        "global_image_token": "<global-img>",
        "image_token": "<image>",
        "end_of_utterance_token": "<end_of_utterance>",
    }
    special = [*named.values(), *extra.values()]
    words = sorted({word for task in TASKS for word in task.replace(" ", " Ġ").split()})
    merges = list(dict.fromkeys((word[:end], word[end]) for word in words for end in range(1, len(word))))
    tokens = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
    tokenizer.add_special_tokens(special)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    if adds_bos:
        tokenizer.post_processor = processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 1)])
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "extra_special_tokens": extra}
    write_json(folder / "tokenizer_config.json", settings | named)


def linear(name, outputs, inputs, bias=True):
    return {f"{name}.weight": (outputs, inputs)} | ({f"{name}.bias": (outputs,)} if bias else {})


def siglip_shapes(name, hidden, inner, layers, patch, image_size):
    shapes = {
        f"{name}.embeddings.patch_embedding.weight": (hidden, 3, patch, patch),
        f"{name}.embeddings.patch_embedding.bias": (hidden,),
        f"{name}.embeddings.position_embedding.weight": ((image_size // patch) ** 2, hidden),
    }
    norms = [f"{name}.post_layernorm"]
    for layer in (f"{name}.encoder.layers.{index}" for index in range(layers)):
        norms += [f"{layer}.layer_norm1", f"{layer}.layer_norm2"]
        shapes |= linear(f"{layer}.mlp.fc1", inner, hidden) | linear(f"{layer}.mlp.fc2", hidden, inner)
        for part in ("q", "k", "v", "out"):
            shapes |= linear(f"{layer}.self_attn.{part}_proj", hidden, hidden)
    return shapes | {f"{norm}.{part}": (hidden,) for norm in norms for part in ("weight", "bias")}


def stack_shapes(name, layers, hidden, inner, queries, keys):
    layer = {
        "input_layernorm": (hidden,),
        "self_attn.q_proj": (queries, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, queries),
        "post_attention_layernorm": (hidden,),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
    }
    shapes = {f"{name}.layers.{i}.{part}.weight": layer[part] for i in range(layers) for part in layer}
    return shapes | {f"{name}.norm.weight": (hidden,)}


def action_shapes(config, state_width, width):
    return (
        linear("model.state_proj", state_width, config["max_state_dim"])
        | linear("model.action_in_proj", width, config["max_action_dim"])
        | linear("model.action_time_mlp_in", width, 2 * width)
        | linear("model.action_time_mlp_out", width, width)
        | linear("model.action_out_proj", config["max_action_dim"], width)
    )


def random_weights(shapes, seed):
    """No tensor depends on another, and all values are bfloat16, so "f32" and "bf16" hold the same policy."""

    def values(name, shape):
        normal = np.random.default_rng([seed, zlib.crc32(name.encode())]).standard_normal(shape, np.float32)
        if len(shape) > 1:
            return normal * GAINS.get(name.split(".")[-2], 1) / float(np.prod(shape[1:])) ** 0.5
        is_gemma = "gemma" in name and "vision_tower" not in name  # its norms hold their scale less 1
        return 0.2 * normal + ("norm" in name and name.endswith("weight") and not is_gemma)

    return {
        name: (values(name, shape).view("<u4") & 0xFFFF0000).view("<f4") for name, shape in shapes.items()
    }


def random_statistics(state_size, action_size):
    random, statistics = np.random.default_rng(0), {}
    for key, size, spread in ((STATE, state_size, 40), (ACTION, action_size, 1)):
        mean, deviation = spread * random.uniform(-1, 1, size), spread * random.uniform(0.4, 1, size)
        reach = {"mean": 0, "min": -1.9, "max": 2, "q01": -1.6, "q99": 1.5, "q10": -1.1, "q90": 1.2}
        statistics |= {f"{key}.{name}": mean + deviation * by for name, by in reach.items()}
        statistics |= {f"{key}.std": deviation, f"{key}.count": np.array([1000])}
    return {key: values.astype(np.float32) for key, values in statistics.items()}


def write_processors(folder, config, statistics, rename_map, tokenizer_name):
    def step(name, **settings):
        return {"registry_name": name, "config": settings}

    def normalizer(name, features):
        return step(name, eps=1e-8, features=features, norm_map=config["normalization_mapping"])

    tokenize = step(
        "tokenizer_processor",
        max_length=config["tokenizer_max_length"],
        task_key="task",
        padding_side="right",
        padding="max_length",
        truncation=True,
        tokenizer_name=tokenizer_name or "tokenizer",
    )
    if not tokenizer_name:
        tokenize["artifacts"] = {"tokenizer_name": "tokenizer"}
    device = step("device_processor", device="cpu", float_dtype=None)
    before = [
        step("rename_observations_processor", rename_map=rename_map),
        step("to_batch_processor"),
        step(f"{config['type']}_new_line_processor"),
        tokenize,
        device,
        normalizer("normalizer_processor", config["input_features"] | config["output_features"]),
    ]
    after = [normalizer("unnormalizer_processor", config["output_features"]), device]
    if config["type"] == "pi0":
        enabled = config["use_relative_actions"]
        joints = {
            "exclude_joints": config["relative_exclude_joints"],
            "action_names": config["action_feature_names"],
        }
        before.insert(-1, step("relative_actions_processor", enabled=enabled, **joints))
        after.insert(-1, step("absolute_actions_processor", enabled=enabled))
    for side, steps, index in (("pre", before, len(before) - 1), ("post", after, 0)):
        steps[index]["state_file"] = STATE_FILE.format(side, index, steps[index]["registry_name"])
        save_file(statistics, folder / steps[index]["state_file"])
        write_json(
            folder / f"policy_{side}processor.json", {"name": f"policy_{side}processor", "steps": steps}
        )


def write_policy(
    folder,
    config,
    shapes,
    stays_f32,
    backbone,
    *,
    cameras=None,
    state_size=6,
    action_size=7,
    dtype="bf16",
    seed=0,
    edit=None,
    rename_map=None,
    tokenizer_name=None,
    **changes,
):
    """The keywords that both families take.

    cameras         {name: (width, height)}, in the prefix's order, which by default is not alphabetical
    dtype           "f32"; or "bf16" or "f16", with those tensors in f32 that LeRobot keeps so
    edit            is called with the dict of weights before they are saved
    tokenizer_name  a repository or folder in place of tokenizer/, as in older policies
    changes         are to config.json
    """
    cameras = cameras or {"wrist": (96, 72), "front": (160, 90)}
    views = {IMAGES + name: {"type": "VISUAL", "shape": [3, h, w]} for name, (w, h) in cameras.items()}
    features = {
        "input_features": {STATE: {"type": "STATE", "shape": [state_size]}} | views,
        "output_features": {ACTION: {"type": "ACTION", "shape": [action_size]}},
    }
    config = config | features | changes
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config)

    weights = random_weights(shapes(config), seed)
    if config["type"] == "pi0":  # as in PaliGemma, which ties them
        name = "model.paligemma_with_expert.paligemma"
        weights[f"{name}.lm_head.weight"] = weights[f"{name}.model.language_model.embed_tokens.weight"]
    if edit:
        edit(weights)
    save_weights(folder / "model.safetensors", weights, lambda name: "f32" if stays_f32(name) else dtype)

    statistics = random_statistics(state_size, action_size)
    write_processors(folder, config, statistics, rename_map or {}, tokenizer_name)
    if not tokenizer_name:
        write_tokenizer(folder / "tokenizer", adds_bos=config["type"] == "pi0")
    return TinyPolicy(folder, backbone, config, cameras, statistics)


def write_smolvla(folder, text_config=None, vision_config=None, scale_factor=None, **keywords):
    """Also writes FOLDER-backbone, without weights. The named keywords change SMOLVLM; see write_policy."""
    folder = Path(folder).absolute()
    text = {"model_type": "llama", "pad_token_id": 0} | SMOLVLM["text_config"] | (text_config or {})
    vision = {"model_type": "smolvlm_vision"} | SMOLVLM["vision_config"] | (vision_config or {})
    merge = scale_factor or SMOLVLM["scale_factor"]
    backbone = folder.with_name(f"{folder.name}-backbone")
    write_tokenizer(backbone, adds_bos=False)
    whole = {"model_type": "smolvlm", "scale_factor": merge, "tie_word_embeddings": False, "pad_token_id": 0}
    write_json(backbone / "config.json", whole | {"text_config": text, "vision_config": vision})
    processor = {"processor_class": "Idefics3Processor", "image_processor_type": "Idefics3ImageProcessor"}
    write_json(backbone / "preprocessor_config.json", processor)

    vlm, expert = "model.vlm_with_expert.vlm", "model.vlm_with_expert.lm_expert"
    hidden, table = text["hidden_size"], (text["vocab_size"], text["hidden_size"])
    queries, keys = (text[f"num_{kind}_heads"] * text["head_dim"] for kind in ("attention", "key_value"))
    crossing = set()

    def shapes(config):
        layers = config["num_vlm_layers"] if config["num_vlm_layers"] > 0 else text["num_hidden_layers"]
        expert_layers = config["num_expert_layers"] if config["num_expert_layers"] > 0 else layers
        width, period = int(hidden * config["expert_width_multiplier"]), config["self_attn_every_n_layers"]
        inner = -(-4 * int(2 * width / 3) // 256) * 256
        for index in range(expert_layers):
            if "cross" in config["attention_mode"] and not (period > 0 and index % period == 0):
                crossing.update(f"{expert}.layers.{index}.self_attn.{part}_proj.weight" for part in "kv")
        tower = ("hidden_size", "intermediate_size", "num_hidden_layers", "patch_size", "image_size")
        merged = vision["hidden_size"] * merge**2
        return (
            siglip_shapes(f"{vlm}.model.vision_model", *(vision[key] for key in tower))
            | linear(f"{vlm}.model.connector.modality_projection.proj", hidden, merged, bias=False)
            | {f"{vlm}.model.text_model.embed_tokens.weight": table, f"{vlm}.lm_head.weight": table}
            | stack_shapes(
                f"{vlm}.model.text_model", layers, hidden, text["intermediate_size"], queries, keys
            )
            | stack_shapes(expert, expert_layers, width, inner, queries, keys)
            | dict.fromkeys(sorted(crossing), (keys, keys))
            | action_shapes(config, hidden, width)
        )

    def stays_f32(name):
        return name in crossing or "vlm_with_expert" not in name

    own = {"vlm_model_name": str(backbone), "resize_imgs_with_padding": [vision["image_size"]] * 2}
    config = {"type": "smolvla"} | SMOLVLA_CONFIG | own
    return write_policy(folder, config, shapes, stays_f32, backbone, **keywords)


def write_pi0(folder, sizes=None, **keywords):
    """`sizes` changes PI0_SIZES; see write_policy. LeRobot must be patched to those sizes to load it."""
    size = PI0_SIZES | (sizes or {})
    vlm, expert = "model.paligemma_with_expert.paligemma", "model.paligemma_with_expert.gemma_expert"
    hidden, width = size["hidden"], size["expert_hidden"]
    heads = (size["heads"] * size["head_dim"], size["head_dim"])
    tower = [size[key] for key in ("vision_hidden", "vision_inner", "vision_layers", "patch")]

    def shapes(config):
        return (
            siglip_shapes(f"{vlm}.model.vision_tower", *tower, config["image_resolution"][0])
            | linear(f"{vlm}.model.multi_modal_projector.linear", hidden, size["vision_hidden"])
            | {f"{vlm}.model.language_model.embed_tokens.weight": (VOCABULARY, hidden)}
            | stack_shapes(f"{vlm}.model.language_model", size["layers"], hidden, size["inner"], *heads)
            | stack_shapes(f"{expert}.model", size["layers"], width, size["expert_inner"], *heads)
            | {f"{expert}.lm_head.weight": (VOCABULARY, width)}
            | action_shapes(config, width, width)
        )

    def stays_f32(name):
        return "with_expert" not in name or any(part in name for part in ("vision", "projector", "norm"))

    config = {"type": "pi0"} | PI0_CONFIG
    return write_policy(Path(folder).absolute(), config, shapes, stays_f32, None, **keywords)


WRITERS = {"smolvla": write_smolvla, "pi0": write_pi0}

if __name__ == "__main__":
    WRITERS[sys.argv[1]](sys.argv[2], **json.loads(sys.argv[3] if len(sys.argv) > 3 else "{}"))
