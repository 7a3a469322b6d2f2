"""Compares the CPU's image and audio encoders with PyTorch and llama.cpp's mtmd, and prints a table.

The programs take turns, and each one's best run counts, as noise only ever slows a run. Triga's time is the
`media_time` of a fresh process, over five tiles or windows; PyTorch's is of one, by a model that has already
run. Both include what Triga's encoder stage does after the transformer: SmolVLM's connector, and the keys and
values for Whisper's decoder.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from families import run_json
from PIL import Image

MODELS = {
    "smolvlm": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "whisper-tiny": "openai/whisper-tiny",
    "whisper-base": "openai/whisper-base",
}
AVX2_ALONE = {
    "TRIGA_CPU_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
TILE = 512
TILE_TOKENS = 64
WINDOW_SAMPLES = 30 * 16000
WINDOW_TOKENS = 1500
PIECES = 5  # windows of the recording; and tiles of the picture, one of which is a small copy of the whole

Timer = Callable[[], float]  # runs an encoder, and gives its seconds for one tile or one window of audio


def noisy_picture() -> Image.Image:
    return Image.fromarray(
        np.random.default_rng(0).integers(0, 256, (TILE, (PIECES - 1) * TILE, 3), np.uint8)
    )


def noisy_window() -> Any:
    return np.random.default_rng(0).integers(-3000, 3000, WINDOW_SAMPLES, np.int16)


def write_picture(path: Path) -> Path:
    noisy_picture().save(path)
    return path


def write_noise(path: Path) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(noisy_window().tobytes() * PIECES)
    return path


def torch_timer(folder: Path, is_image: bool, dtype: str, threads: int) -> Timer:
    # They read the instruction set from the environment as they load. By name, they cost mypy no minutes.
    torch, transformers = import_module("torch"), import_module("transformers")
    torch.set_num_threads(threads)
    model = transformers.AutoModel.from_pretrained(folder, dtype=dtype, attn_implementation="sdpa")
    loader = transformers.AutoImageProcessor if is_image else transformers.AutoFeatureExtractor
    prepare = partial(loader.from_pretrained(folder), return_tensors="pt")
    if is_image:
        x = prepare(noisy_picture()).pixel_values[0, :1].to(model.dtype)
    else:
        x = prepare(noisy_window() / 32768, sampling_rate=16000).input_features.to(model.dtype)

    def encode() -> object:
        if is_image:
            return model.connector(model.vision_model(x).last_hidden_state)
        rows = model.encoder(x).last_hidden_state
        readers = [layer.encoder_attn for layer in model.decoder.layers]
        return [(reader.k_proj(rows), reader.v_proj(rows)) for reader in readers]

    def seconds() -> float:
        with torch.inference_mode():
            start = time.perf_counter()
            encode()
            return time.perf_counter() - start

    seconds()
    return seconds


@dataclass(frozen=True)
class Programs:
    triga: Path
    mtmd: list[Path] | None  # llama-mtmd-cli, a model and its mmproj
    threads: int
    picture: Path
    recording: Path

    def time_triga(self, folder: Path, is_image: bool, *options: str) -> float:
        image = ("--image", self.picture, "-p", "What is this?", "--max-tokens", 1)
        media = image if is_image else ("--audio", self.recording, "--language", "en")
        setup = ("--temperature", 0, "-t", self.threads, "-d", "cpu", "--json")
        profile = run_json(self.triga, "infer", folder, *media, *setup, *options)["profile"]
        computed = profile["prompt_tokens"] - profile["cached_tokens"]
        pieces = computed // (TILE_TOKENS if is_image else WINDOW_TOKENS)
        if pieces != PIECES:
            sys.exit(f"Triga read {pieces} tiles or windows, and should have read {PIECES}")
        return float(profile["media_time"]) / PIECES

    def time_mtmd(self, flash: str) -> float:
        assert self.mtmd
        program, model, mmproj = self.mtmd
        files = ("-m", model, "--mmproj", mmproj, "--image", self.picture)
        options = (
            "-p",
            "What is this?",
            "-n",
            1,
            "-t",
            self.threads,
            "-fa",
            flash,
            "--no-mmproj-offload",
            "-v",
        )
        command = [str(word) for word in (program, *files, *options)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        times = re.findall(r"(?:slice encoded|batch encoding done) in (\d+) ms", done.stdout + done.stderr)
        if done.returncode != 0 or len(times) != PIECES:
            sys.exit(f"{done.stderr[-2000:]}\n{program} timed {len(times)} tiles of {PIECES}")
        return sum(map(int, times)) / 1000 / PIECES


def compare(programs: Programs, name: str, rounds: int, with_bf16: bool) -> None:
    patterns = ["*.json", "*.txt", "*.jinja", "model*.safetensors"]
    download = import_module("huggingface_hub").snapshot_download
    folder = Path(download(MODELS[name], allow_patterns=patterns, ignore_patterns=["*/*"]))
    is_image = name == "smolvlm"
    time_triga = partial(programs.time_triga, folder, is_image)
    ours: dict[str, Timer] = {name: time_triga}
    if with_bf16 and not is_image:  # Whisper is stored in F32
        ours[f"{name}, `--weight-dtype bf16`"] = partial(time_triga, "--weight-dtype", "bf16")
    dtypes = ["float32", "bfloat16"] if with_bf16 else ["float32"]
    theirs = {dtype: torch_timer(folder, is_image, dtype, programs.threads) for dtype in dtypes}
    if programs.mtmd and is_image:
        theirs["mtmd"] = lambda: min(programs.time_mtmd(flash) for flash in ("on", "off"))

    runs = [{label: timer() for label, timer in (ours | theirs).items()} for _ in range(rounds)]
    best = {label: 1000 * min(run[label] for run in runs) for label in runs[0]}
    for label in ours:
        cells = [
            f"{best[peer]:.0f} | {best[peer] / best[label]:.2f}" if peer in best else "|"
            for peer in ("float32", "bfloat16", "mtmd")
        ]
        print(f"| {label} | {best[label]:.0f} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("triga", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--avx2", action="store_true", help="hold Triga and PyTorch to AVX2, and leave out bf16"
    )
    parser.add_argument(
        "--mtmd",
        nargs=3,
        type=Path,
        metavar=("PROGRAM", "MODEL", "MMPROJ"),
        help="llama-mtmd-cli, built with GGML_NATIVE=ON, and SmolVLM-256M's two GGUF files",
    )
    args = parser.parse_args()
    if args.avx2:
        os.environ.update(AVX2_ALONE)
    peers = " | ratio | ".join(("PyTorch, float32", "PyTorch, bfloat16", "llama.cpp"))
    print(f"| encoder | Triga, ms a tile or window | {peers} | ratio |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        files = write_picture(Path(folder, "picture.png")), write_noise(Path(folder, "noise.wav"))
        programs = Programs(args.triga.resolve(), args.mtmd, args.threads, *files)
        for name in args.models:
            compare(programs, name, args.rounds, not args.avx2)


if __name__ == "__main__":
    main()
