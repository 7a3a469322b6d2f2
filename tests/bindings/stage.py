"""What the Go and Java tests run on. They learn of it through the environment, as TEST_* variables."""

import contextlib
import os
import shutil
import subprocess

import pytest
from capi.inert_bundle import write_inert_bundle
from hub.mock_hub import MockHub
from hub.samples import files_in
from support.programs import ROOT, triga
from support.simulated_npu import board

PATH_WITH_GO = f"{ROOT / '.cache/go/bin'}{os.pathsep}{os.environ['PATH']}"
QUESTION = "What is the capital of France?"
PIECES = (
    *("<think>", "I will ask.", "</think>", "One moment \N{ROCKET}."),
    *('<tool_call>\n{"name": "weather", ', '"arguments": {"town": "Troms', 'ø"}}\n</tool_call>'),
    '\n<tool_call>\n{"name": "weather", "arguments": {"town": "Rome"}}\n</tool_call>',
)
# The simulated NPU, for the tests that have these names. Each has a process to itself.
BOARDS = {"PowerMode": {}, "WrongNpu": {"fault": "activation"}, "RefusingNpu": {"refuse": ["GLU:5-5"]}}


def succeed(*command, env=None, cwd=None):
    done = subprocess.run(
        list(map(str, command)), env=os.environ | (env or {}), cwd=cwd, capture_output=True, timeout=900
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done


def need_go():
    if not shutil.which("go", path=PATH_WITH_GO):
        pytest.skip("no Go is installed: see docs/go.md")


def command_lines_answer(model):
    return triga("infer", model, "-p", QUESTION, "--temperature", 0, "--max-tokens", 200)["text"]


def npu(name):
    return board(**BOARDS[name])


def media_values(folder):
    from models.speech_models import write_sound, write_whisper
    from models.vision_models import write_picture, write_vision_model

    seer, picture = write_vision_model(folder / "seer"), write_picture(folder / "picture.png")
    whisper, sound = write_whisper(folder / "whisper"), write_sound(folder / "sound.wav", 2)
    seen = triga("infer", seer, "--image", picture, "-p", QUESTION, "--temperature", 0, "--max-tokens", 8)
    options = ("--language", "de", "-p", "Troms", "--translate", "--timestamps", "--temperature", 0)
    heard = triga("infer", whisper, "--audio", sound, *options)
    return {
        "TEST_SEER": seer,
        "TEST_PICTURE": picture,
        "TEST_PICTURE_IDS": seen["token_ids"],
        "TEST_WHISPER": whisper,
        "TEST_SOUND": sound,
        "TEST_SOUND_IDS": heard["token_ids"],
        **{f"TEST_SEGMENT_{name.upper()}": heard["segments"][0][name] for name in ("start", "end", "text")},
    }


@contextlib.contextmanager
def staged(folder, real_model):
    from server.tiny_models import random_chat_model, random_embedding_model, scripted_model

    tiny = random_chat_model(folder / "tiny")
    with MockHub() as hub:
        hub.publish("acme/tiny", files_in(tiny))
        hub.token = "a-token"
        values = {
            "TEST_REAL": real_model,
            "TEST_QUESTION": QUESTION,
            "TEST_ANSWER": command_lines_answer(real_model),
            "TEST_TINY": tiny,
            "TEST_EMBEDDER": random_embedding_model(folder / "embedder"),
            "TEST_CALLER": scripted_model(folder / "caller", PIECES),
            "TEST_BROKEN": scripted_model(folder / "broken", ("Fine", " until", " now"), breaks=True),
            "TEST_BUNDLE": write_inert_bundle(folder / "bundle"),
            **media_values(folder),
            "TEST_HUB": hub.url,
            "TEST_HUB_TOKEN": hub.token,
            # A test that fails to set the hub must still reach no other.
            "HF_ENDPOINT": f"{hub.url}/unset",
            "HF_HOME": folder / "hf",
            "NO_PROXY": "127.0.0.1",
            # Freed blocks in a thread's cache would count as being in use.
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
        }
        yield {name: str(value) for name, value in values.items()}
