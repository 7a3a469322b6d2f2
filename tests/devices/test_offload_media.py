"""Encoders, and the text models that take their rows, on the simulated NPU."""

import base64
import functools
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from models.speech_models import write_sound, write_whisper
from models.vision_models import write_picture, write_vision_model
from support.programs import refusal, run
from support.simulated_npu import board, events

# The logits pass through some forty roundings to F16, each of at most half a step.
F16_ERROR = 40 * 2**-11


@dataclass
class Ran:
    result: dict
    logits: np.ndarray | None
    said: str
    log: Path

    def nodes(self, stage):
        return self.result["placement" if stage == "text" else "encoder_placement"]["prefill"]["nodes"]

    def fallback(self, reason, report="encoder_placement"):
        groups = self.result[report]["prefill"]["fallback"]
        return {group["op"]: group["nodes"] for group in groups if group["reason"] == reason}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("media")


@pytest.fixture(scope="module")
def model_of(folder):
    return functools.cache(lambda family: write_vision_model(folder / family, family))


def run_on_board(folder, *command, check=False, **settings):
    scratch = Path(tempfile.mkdtemp(dir=folder))
    logits, log = scratch / "logits.npy", scratch / "events"
    options = ["--logits", logits] if command[0] == "score" else []
    options += [] if check else ["--no-device-check"]
    done = run(*command, *options, "-t", 1, "--json", "--log", "info", env=board(log=log, **settings))
    said = done.stderr.decode(errors="replace")
    assert done.returncode == 0, said
    return Ran(json.loads(done.stdout), np.load(logits) if logits.exists() else None, said, log)


@pytest.fixture(scope="module")
def question(folder):
    data = base64.b64encode(write_picture(folder / "picture.png").read_bytes()).decode()
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    content = [image, {"type": "text", "text": "What is this?"}]
    (folder / "question.json").write_text(json.dumps({"messages": [{"role": "user", "content": content}]}))
    return folder / "question.json"


@pytest.fixture(scope="module")
def look(folder, model_of, question):
    def score(*args, family="idefics3", **settings):
        command = ("score", model_of(family), "--messages", question)
        return run_on_board(folder, *command, *args, **settings)

    return score


def error(ran, expected):
    return np.max(
        np.linalg.norm(ran.logits - expected.logits, axis=1) / np.linalg.norm(expected.logits, axis=1)
    )


def test_a_stage_device_moves_the_encoder_alone(look):
    on_cpu, ran = look("-d", "cpu"), look("-d", "cpu", "--stage-device", "vision=npu", check=True)
    (encoder_nodes,), (text_nodes,) = on_cpu.nodes("vision").values(), on_cpu.nodes("text").values()
    assert (ran.nodes("vision"), ran.nodes("text")) == ({"HTP0": encoder_nodes}, {"CPU": text_nodes})
    assert len(events(ran.log, "submit", "triga")) == 5  # four tiles, and the whole picture
    share = encoder_nodes / (encoder_nodes + text_nodes)  # each is followed by one step of the text
    assert ran.result["ran_on"] == pytest.approx({"HTP0": share, "CPU": 1 - share})
    assert 0 < error(ran, on_cpu) < F16_ERROR
    assert "HTP0 has not run this model's encoder before" in ran.said


@pytest.mark.parametrize("family", ["idefics3", "gemma3", "qwen3_vl", "qwen3_5"])
def test_both_stages_on_one_device_give_the_cpus_logits(family, look):
    ran = look("-d", "npu", family=family)
    assert ran.result["ran_on"]["HTP0"] > 0.95
    assert error(ran, look("-d", "cpu", family=family)) < F16_ERROR


@pytest.mark.parametrize(
    ("args", "encoder", "text"),
    [
        (("-d", "npu", "--ngl", 0), {"CPU"}, {"CPU"}),
        (("-d", "npu", "--ngl", 1), {"HTP0"}, {"HTP0", "CPU"}),
        (("--ngl", 0, "--stage-device", "vision=npu"), {"HTP0"}, {"CPU"}),
        (("-d", "npu", "--stage-device", "text=cpu"), {"HTP0"}, {"CPU"}),
        (("-d", "HTP1", "--stage-device", "vision=HTP0,HTP1"), {"HTP0", "HTP1"}, {"HTP1", "CPU"}),
    ],
)
def test_which_stage_goes_where(args, encoder, text, look):
    ran = look(*args, sessions=2)
    assert (ran.nodes("vision").keys(), ran.nodes("text").keys()) == (encoder, text)
    assert error(ran, look("-d", "cpu")) < F16_ERROR


def test_a_stages_device_is_binding(model_of):
    command = ("infer", model_of("idefics3"), "-p", "Hi", "--no-device-check", "--stage-device")
    assert 'no device "gpu"' in refusal(*command, "vision=gpu", env=board())
    assert "--stage-device vision=cpu" in refusal(*command, "vision=npu", env=board(memory=100_000))


@pytest.mark.parametrize(
    ("pattern", "ops"), [("gelu_tanh", {"gelu_tanh"}), ("swiglu", set()), ("gelu", None)]
)
def test_the_op_filter_serves_both_stages(pattern, ops, look):
    ran = look("-d", "npu", "--op-filter", pattern)
    assert ran.fallback("filtered").keys() == (ops or set())
    assert ran.said.count("the op filter matches no op") == (ops is None)


@pytest.mark.parametrize(
    ("fault", "ops"),
    [
        ("activation", {"gelu_tanh"}),
        ("broadcast_mul", {"layer_norm"}),
        ("broadcast_add", {"layer_norm", "linear"}),
        ("long_attention", {"dense_attention"}),
    ],
)
def test_a_fault_in_the_encoder_is_found_at_the_first_run_and_routed_around(fault, ops, look):
    args, on_cpu = ("-d", "cpu", "--stage-device", "vision=npu"), look("-d", "cpu")
    unchecked = look(*args, fault=fault)
    ran = look(*args, fault=fault, check=True)
    assert ran.fallback("quarantined").keys() == ops
    assert "HTP0 failed its check at vision." in ran.said
    assert ran.nodes("vision")["HTP0"] > 0
    assert error(ran, on_cpu) < min(F16_ERROR, error(unchecked, on_cpu) / 4)


@pytest.mark.full
@pytest.mark.parametrize(("submit_seconds", "device"), [(1e-6, "HTP0"), (0.05, "CPU")])
def test_by_cost_an_encoder_goes_to_a_device_that_is_worth_the_call(submit_seconds, device, model_of, folder):
    command = ("bench", model_of("qwen3_vl"), "-p", 4, "-n", 0, "-r", 1, "-d", "cpu")
    settings = {"timing_only": True, "submit_seconds": submit_seconds}
    nodes = run_on_board(folder, *command, "--stage-device", "vision=hybrid", **settings).nodes("vision")
    assert max(nodes, key=nodes.get) == device


@pytest.mark.parametrize(
    ("args", "settings"),
    [
        (("-d", "npu"), {}),
        (("-d", "cpu", "--stage-device", "audio=npu"), {}),
        # The prompt attends on the device, and each later token on the CPU.
        (("-d", "npu", "--min-offload-rows", 2), {}),
        (("-d", "npu"), {"refuse": ["FLASH_ATTN_EXT:2-8", "SOFT_MAX"]}),
    ],
)
def test_a_transcription_is_the_cpus_wherever_the_memory_is_read(args, settings, folder):
    command = ("infer", write_whisper(folder / "whisper"), "--audio", write_sound(folder / "a.wav", 1.5))
    command += ("--temperature", 0, "--language", "en")
    expected = run_on_board(folder, *command, "-d", "cpu").result
    ran = run_on_board(folder, *command, *args, **settings).result
    assert ran["token_ids"] == expected["token_ids"]
    assert len(expected["token_ids"]) > 2
    assert ran["ran_on"]["HTP0"] > 0
