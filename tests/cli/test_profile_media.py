"""`profile` and `bench` on models with an encoder."""

import pytest
from models.speech_models import ROWS_A_SECOND, write_whisper
from models.vision_models import DEPTH, PATCH, TILE, WIDTH, write_vision_model
from support.programs import refusal, run, triga
from support.simulated_npu import board

PATCHES = (TILE // PATCH) ** 2


@pytest.mark.full
def test_the_encoder_is_a_phase_with_the_work_of_one_tile(tmp_path):
    args = ("profile", write_vision_model(tmp_path), "-p", 8, "-n", 2, "-t", 1, "--no-fusion")
    phases = triga(*args)["phases"]
    assert list(phases) == ["vision", "prefill", "decode"]
    assert (phases["vision"]["tokens"], phases["vision"]["batches"]) == (PATCHES, 1)
    assert phases["vision"]["verdict"].startswith("vision: bound by")
    (attention,) = (op for op in phases["vision"]["ops"] if op["name"] == "dense_attention")
    assert (attention["calls"], attention["operations"]) == (DEPTH, DEPTH * 4 * PATCHES**2 * WIDTH)
    assert f"\nvision: {PATCHES} rows in " in run(*args).stdout.decode()


def test_a_speech_model_is_profiled_within_its_positions(tmp_path):
    args = (
        "-p",
        100,
        "-n",
        3,
        "--depth",
        4,
        "--parallel",
        2,
        "-t",
        1,
        "-d",
        "reference",
        "--no-device-check",
    )
    phases = triga("profile", write_whisper(tmp_path), *args, "--stage-device", "audio=npu", env=board())[
        "phases"
    ]
    tokens = {name: phase["tokens"] for name, phase in phases.items()}
    assert tokens == {"audio": 2 * ROWS_A_SECOND, "prefill": 2 * 60, "decode": 2 * 3}
    devices = {name: [device["name"] for device in phase["devices"]] for name, phase in phases.items()}
    assert devices == {"audio": ["HTP0"], "prefill": ["REFERENCE"], "decode": ["REFERENCE"]}


def test_bench_times_a_speech_models_decoder(tmp_path):
    model = write_whisper(tmp_path)
    done = run("bench", model, "-n", 4, "-r", 1, "-t", 1, "--max-batch-tokens", 32)  # less than its memory
    assert done.returncode == 0
    assert "prefill has 64 tokens, not 512" in done.stderr.decode()
    assert b"max_model_len" not in done.stderr
    assert "has only 64 positions" in refusal("bench", model, "--depth", 64)
