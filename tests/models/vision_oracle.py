"""A chat with images, as Triga and as transformers take it."""

import base64
import json
from functools import cache
from pathlib import Path

import numpy as np
import torch
from models.random_models import EXACT
from PIL import Image
from support.programs import triga
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.models.smolvlm import processing_smolvlm

# Its processor insists on this package, which only spells the times of a video's frames.
processing_smolvlm.num2words = processing_smolvlm.num2words or str


def chat(*turns):
    """Each turn is a list of texts and of images' paths. The user and the assistant take turns."""
    return [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]


def with_parts(messages, image_part):
    def part(given):
        return image_part(given) if isinstance(given, Path) else {"type": "text", "text": given}

    return [message | {"content": list(map(part, message["content"]))} for message in messages]


def request(messages):
    """For --messages -."""

    def data_url(path):
        url = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
        return {"type": "image_url", "image_url": {"url": url}}

    return json.dumps({"messages": with_parts(messages, data_url)}).encode()


def our_ids(model, messages, *args):
    return triga("tokenize", model, "--messages", "-", *args, stdin=request(messages))["ids"]


def our_logits(model, messages, scratch, *args, precision=EXACT):
    out = scratch / "logits.npy"
    triga(
        "score",
        model,
        "--messages",
        "-",
        "--logits",
        out,
        "-t",
        1,
        *precision,
        *args,
        stdin=request(messages),
    )
    return np.load(out)


def expected_inputs(folder, messages, stretched_to=None, **options):
    """`stretched_to` is a bundle's one size, to which Qualcomm's tools first bring an image."""
    processor = AutoProcessor.from_pretrained(folder)
    prompt = processor.apply_chat_template(
        with_parts(messages, lambda _: {"type": "image"}), add_generation_prompt=True
    )
    images = [
        Image.open(part) for message in messages for part in message["content"] if isinstance(part, Path)
    ]
    if stretched_to:
        images = [image.resize(stretched_to) for image in images]
    return processor(text=prompt, images=images or None, return_tensors="pt", **options)


@cache
def oracle(folder):
    model, loading = AutoModelForImageTextToText.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not loading["missing_keys"]
    return model


def expected_logits(folder, messages, **options):
    with torch.no_grad():
        return oracle(folder)(**expected_inputs(folder, messages, **options)).logits[0].numpy()


def compiled_tower_inputs(tower, inputs):
    """For a Qwen tower and one image: what a QAIRT bundle's graph takes, read off the tower's own layers."""
    seen = []
    hooks = [
        block.register_forward_pre_hook(lambda _, args, given: seen.append(given), with_kwargs=True)
        for block in tower.blocks
    ]
    with torch.no_grad():
        tower(inputs["pixel_values"], grid_thw=inputs["image_grid_thw"])
    for hook in hooks:
        hook.remove()

    def mask(layer):
        lengths = np.diff(seen[layer]["cu_seqlens"])
        groups = np.repeat(np.arange(len(lengths)), lengths)
        return np.where(groups[:, None] == groups, 0, -1000).astype(np.float32)[None]

    cos, sin = (table.chunk(2, -1)[0].numpy() for table in seen[0]["position_embeddings"])
    return {
        "pixel_values": inputs["pixel_values"].numpy(),
        "position_ids_cos": cos,
        "position_ids_sin": sin,
        "window_attention_mask": mask(0),
        "full_attention_mask": mask(getattr(tower, "fullatt_block_indexes", [0])[0]),
    }
