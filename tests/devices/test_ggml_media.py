"""Which of ggml's ops media become, as the simulated NPU sees them."""

import numpy as np
import pytest
from devices.offloading import F16_ERROR
from models.random_models import worst_error
from models.speech_models import write_sound, write_whisper
from models.vision_models import DEPTH, LAYERS, write_picture, write_vision_model
from models.vision_oracle import chat, our_logits, request
from support.programs import triga
from support.simulated_npu import board, events

ON_NPU = ("-d", "npu", "--no-device-check", "-t", 1)
GREEDY = ("--temperature", 0, "--max-tokens", 8)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "events"


def ops_by_submit(log, op):
    return [[node for node in submit["ops"] if node["op"] == op] for submit in events(log, "submit", "triga")]


def score_picture(model, picture, **settings):
    """The result, and how far the logits are from the CPU's."""
    messages, out = chat([picture, "What is it?"]), picture.with_suffix(".npy")
    command = ("score", model, "--messages", "-", "--logits", out, *ON_NPU)
    result = triga(*command, stdin=request(messages), env=board(**settings))
    return result, worst_error(np.load(out), our_logits(model, messages, picture.parent, "-d", "cpu"))


def test_without_flash_attention_the_scores_of_all_patches_are_never_held(tmp_path, log):
    patches, heads = 36 * 36, 3
    size = {"shortest_edge": 1024, "longest_edge": patches * 8 * 8}
    model = write_vision_model(tmp_path / "model", "qwen3_vl", size=size)
    picture = write_picture(tmp_path / "large.png", 36 * 8, 36 * 8)
    _, error = score_picture(model, picture, log=log, refuse=["FLASH_ATTN_EXT"])
    assert error < F16_ERROR
    assert sum(node["rows"] for node in ops_by_submit(log, "SOFT_MAX")[0]) == DEPTH * patches
    scores = heads * patches * patches * 4
    assert max(event["bytes"] for event in events(log, "allocate", "triga")) < scores / 3


def test_without_the_exact_gelu_the_cpu_computes_it(tmp_path, log):
    model = write_vision_model(tmp_path / "model", "qwen3_vl")
    result, error = score_picture(model, write_picture(tmp_path / "a.png"), log=log, refuse=["GELU_ERF"])
    assert error < F16_ERROR
    left = {group["op"] for group in result["encoder_placement"]["prefill"]["fallback"]}
    assert left & {"gelu", "gelu_tanh"} == {"gelu"}


def test_only_a_step_with_an_image_turns_once_for_each_axis(tmp_path, log):
    model = write_vision_model(tmp_path / "model", "qwen3_vl")
    picture = write_picture(tmp_path / "a.png")
    triga("infer", model, "--image", picture, "-p", "Hi", *GREEDY, *ON_NPU, env=board(log=log))
    turns = [len(nodes) // 2 for nodes in ops_by_submit(log, "ROPE")]  # of q, as of k
    assert turns[0] == 2 * DEPTH
    assert 3 * LAYERS in turns[1:]
    assert turns[-1] == LAYERS


def test_cross_attention_neither_copies_nor_stores(tmp_path, log):
    sound = write_sound(tmp_path / "a.wav", 1.5)
    command = ("infer", write_whisper(tmp_path / "model"), "--audio", sound, *GREEDY)
    result = triga(*command, *ON_NPU, env=board(log=log))
    assert result["ran_on"] == {"HTP0": 1}
    assert result["token_ids"] == triga(*command, "-d", "reference")["token_ids"]
    last = [node for node in events(log, "submit", "triga")[-1]["ops"] if "cross" in node["name"]]
    assert "FLASH_ATTN_EXT" in {node["op"] for node in last}
    assert not {"GET_ROWS", "SET_ROWS"} & {node["op"] for node in last}
