"""Writes a folder of vision_models as a GGUF and its mmproj file, in the form of llama.cpp's converter."""

import json
import re
from types import SimpleNamespace

import gguf
import numpy as np
from formats.model_files import GGUF_KEYS, write_gguf
from models.converted import converted
from models.vision_models import BYTES, DEPTH, END, HIDDEN, PATCH, PIXELS, SIGLIP, TILE, WIDTH
from safetensors.numpy import load_file

NAMES = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, DEPTH)
QWEN_MERGER = {"norm": "v.post_ln", "linear_fc1": "mm.0", "linear_fc2": "mm.2"}


def vocabulary_keys(folder, without):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    plain = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    assert plain[: len(BYTES)] == BYTES
    special = [
        "<unused>" if token["content"] == without else token["content"] for token in tokenizer["added_tokens"]
    ]
    kinds = [gguf.TokenType.NORMAL] * len(plain) + [gguf.TokenType.CONTROL] * len(special)
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": plain + special,
        "tokenizer.ggml.token_type": list(map(int, kinds)),
        "tokenizer.ggml.merges": [" ".join(pair) for pair in tokenizer["model"]["merges"]],
        "tokenizer.ggml.eos_token_id": (plain + special).index(END),
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": (folder / "chat_template.jinja").read_text(),
    }


def write_text_gguf(folder, whole, path, keys=None, without_token=None):
    """`whole` is the folder as transformers loads it."""
    decoder = whole.get_decoder()
    parameters = {f"model.{name}": tensor for name, tensor in decoder.named_parameters()}
    parameters["lm_head.weight"] = whole.lm_head.weight
    tensors, architecture, own = converted(
        SimpleNamespace(config=decoder.config, model=decoder, named_parameters=parameters.items)
    )
    if architecture == "gemma3":
        own["attention.sliding_window_pattern"] = [
            kind != "full_attention" for kind in decoder.config.layer_types
        ]
    if architecture.startswith("qwen3vl"):
        own["n_deepstack_layers"] = len(whole.config.vision_config.deepstack_visual_indexes)
    return write_gguf(
        path, tensors, architecture, own | vocabulary_keys(folder, without_token) | (keys or {})
    )


def siglip_tensors(stored):
    for name, tensor in stored.items():
        if re.search("vision_model|connector|projector", name):
            is_offset = "soft_emb_norm" in name
            yield NAMES.get_name(name.replace("_weight", ".weight"), (".weight", ".bias")), tensor + is_offset


def qwen_tensors(stored, deep):
    for name, tensor in stored.items():
        match name.split("."):
            case ["model", "visual", "merger", module, kind]:
                yield f"{QWEN_MERGER[module]}.{kind}", tensor
            case ["model", "visual", "deepstack_merger_list", index, module, kind]:
                yield f"v.deepstack.{deep[int(index)]}.{module.removeprefix('linear_')}.{kind}", tensor
            case ["model", "visual", "patch_embed", "proj", "weight"]:
                yield "v.patch_embd.weight", np.ascontiguousarray(tensor[:, :, 0])
                yield "v.patch_embd.weight.1", np.ascontiguousarray(tensor[:, :, 1])
            case ["model", "visual", *_]:
                yield NAMES.get_name(name.removeprefix("model."), (".weight", ".bias")), tensor


def mmproj_parts(folder):
    """Its tensors, and its keys under "clip"."""
    config, stored = json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")
    size = json.loads((folder / "preprocessor_config.json").read_text())["size"]
    vision = PIXELS | {
        "projection_dim": HIDDEN,
        "image_size": TILE,
        "patch_size": PATCH,
        "embedding_length": WIDTH,
        "feed_forward_length": SIGLIP["intermediate_size"],
        "block_count": DEPTH,
        "attention.head_count": SIGLIP["num_attention_heads"],
        "attention.layer_norm_epsilon": config["vision_config"].get("layer_norm_eps", 1e-6),
    }
    if config["model_type"].startswith("qwen"):
        deep = config["vision_config"]["deepstack_visual_indexes"]
        projector, tensors = gguf.VisionProjectorType.QWEN3VL, qwen_tensors(stored, deep)
        vision |= {"image_size": 6 * PATCH, "spatial_merge_size": 2}
        vision |= {"is_deepstack_layers": [layer in deep for layer in range(DEPTH)]}
        vision |= {"image_min_pixels": size["shortest_edge"], "image_max_pixels": size["longest_edge"]}
    else:
        projector, tensors = (
            "gemma3" if config["model_type"] == "gemma3" else "idefics3",
            siglip_tensors(stored),
        )
        vision |= {"projector.scale_factor": 2, "preproc_image_size": size.get("longest_edge")}
    keys = {
        "general.type": "mmproj",
        "has_vision_encoder": True,
        "projector_type": projector,
        "use_gelu": True,
    }
    return dict(tensors), keys | {f"vision.{key}": value for key, value in vision.items()}


def write_mmproj(folder, path, keys=None, change=dict):
    """`keys` are changes to those under "clip", where None removes one. `change` is given the tensors."""
    tensors, own = mmproj_parts(folder)
    return write_gguf(path, change(tensors), "clip", dict.fromkeys(GGUF_KEYS) | own | (keys or {}))
