"""Compares a robot policy on the CPU with LeRobot in float32, and times its pipeline on two simulated NPUs.

The policy has smolvla_base's shape, random weights and two views. The programs take turns, and each one's
best run counts, as noise only ever slows a run. Both have predicted a chunk before they are timed, and both
times include resizing the views. The status is 1 if a figure misses its target.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from encoders import AVX2_ALONE
from families import run_json
from PIL import Image

Json = dict[str, Any]

STAGES = ("vision", "prefix", "expert")
MIB = 2**20
MOST_DIFFERENCE = 2.9e-3
# They compute nothing, and only wait out these times, so that they do not compete for the cores.
NPUS = {"SESSIONS": 2, "TIMING_ONLY": 1, "SUBMIT_SECONDS": 0.002, "MATMUL_SPEED": 2e12}
STAGE_DEVICES = ("vision=HTP0", "prefix=HTP1", "expert=HTP1")


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""
    is_met: bool = True


def write_observation(folder: Path) -> None:
    random = np.random.default_rng(0)
    images = {camera: str(folder / f"{camera}.png") for camera in ("front", "wrist")}
    for file in images.values():
        coarse = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
        coarse.resize((640, 480)).save(file)
    task = "Pick up the red cube and put it in the box."
    observation = {"task": task, "state": random.standard_normal(6).tolist(), "images": images}
    (folder / "observation.json").write_text(json.dumps(observation))
    np.save(folder / "noise.npy", random.standard_normal((50, 32), np.float32))


@contextmanager
def lerobot(python: Path, folder: Path, threads: int) -> Iterator[Callable[[], Json]]:
    command = [str(word) for word in (python, Path(__file__).with_name("lerobot_peer.py"), folder, threads)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def predict() -> Json:
            assert peer.stdout
            print(file=peer.stdin, flush=True)
            answer: Json = json.loads(peer.stdout.readline() or sys.exit("LeRobot failed"))
            return answer

        yield predict


@dataclass(frozen=True)
class Triga:
    program: Path
    folder: Path
    threads: int

    def __call__(self, command: str, *options: object) -> Any:
        setup = ("--observation", self.folder / "observation.json", "-t", self.threads, "-d", "cpu", "--json")
        return run_json(self.program, command, self.folder / "policy", *setup, *options)


def on_cpu(triga: Triga, predict: Callable[[], Json], rounds: int, least_ratio: float) -> Iterator[Figure]:
    expected = np.array(predict()["actions"])
    actions = np.array(triga("act", "--noise", triga.folder / "noise.npy")["actions"])
    difference = np.abs(actions - expected).max()
    yield Figure(
        "largest difference of an action", f"{difference:.1e}", "2.9e-3", difference <= MOST_DIFFERENCE
    )

    turns = [(triga("bench", "-r", 1), predict()["seconds"]) for _ in range(rounds)]
    best = min((ours for ours, _ in turns), key=lambda ours: ours["median_latency"])
    stages = ", ".join(f"{stage} {1000 * best[f'{stage}_time']:.0f}" for stage in STAGES)
    yield Figure(f"Triga with {best['isa']}, ms a chunk", f"{1000 * best['median_latency']:.0f} ({stages})")
    best_of_theirs = min(theirs for _, theirs in turns)
    yield Figure("LeRobot, ms a chunk", f"{1000 * best_of_theirs:.0f}")
    ratio = best_of_theirs / best["median_latency"]
    ratios = [theirs / ours["median_latency"] for ours, theirs in turns]
    spread = f"{ratio:.2f} (turns: {min(ratios):.2f} to {max(ratios):.2f})"
    yield Figure("ratio", spread, str(least_ratio), ratio >= least_ratio)

    peak, weights = max(ours["peak_memory"] for ours, _ in turns) / MIB, best["weight_bytes"] / MIB
    yield Figure("peak memory, MiB", f"{peak:.0f}", f"{weights:.0f} of weights + 300", peak <= weights + 300)


def on_two_npus(triga: Triga, library: Path, chunks: int) -> Iterator[Figure]:
    os.environ.update({f"SIMULATED_NPU_{name}": str(value) for name, value in NPUS.items()})
    os.environ.update(GGML_BACKEND_PATH=str(library), TRIGA_GGML_BACKENDS="none")
    devices = [word for choice in STAGE_DEVICES for word in ("--stage-device", choice)]
    result = triga("bench", *devices, "--no-device-check", "--stream", chunks)
    stream = result["stream"]
    yield Figure("two NPUs, one chunk at a time: chunks/s", f"{1 / result['median_latency']:.2f}")
    yield Figure("two NPUs, as a pipeline: chunks/s", f"{stream['chunks_per_second']:.2f}")
    share = stream["share_of_limit"]
    yield Figure("its share of what the slower NPU allows", f"{share:.0%}", "90%", share >= 0.9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("triga", type=Path)
    parser.add_argument("python", type=Path, help="a Python that has lerobot[smolvla]")
    parser.add_argument("--folder", type=Path, help="keeps the policy here, for the next run")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--avx2", action="store_true", help="hold Triga and PyTorch to AVX2")
    parser.add_argument("--npu", type=Path, help="libggml-simulated-npu.so, to time the pipeline too")
    parser.add_argument("--chunks", type=int, default=40, help="that pass through the pipeline")
    args = parser.parse_args()
    if args.avx2:
        os.environ.update(AVX2_ALONE)
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["TRIGA_HOME"] = temporary  # so that no earlier check has put a node in quarantine
        folder = (args.folder or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        write_observation(folder)
        triga = Triga(args.triga.resolve(), folder, args.threads)
        with lerobot(args.python, folder, args.threads) as predict:
            figures = list(on_cpu(triga, predict, args.rounds, 1.3 if args.avx2 else 2))
        if args.npu:
            figures += on_two_npus(triga, args.npu.resolve(), args.chunks)
    print("| | measured | target |\n|---|---|---|")
    for figure in figures:
        print(f"| {figure.name} | {figure.value} | {figure.target}{'' if figure.is_met else ', MISSED'} |")
    sys.exit(not all(figure.is_met for figure in figures))


if __name__ == "__main__":
    main()
