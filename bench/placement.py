"""Compares `-d hybrid` with both pinned choices, on simulated boards whose runs take turns.

The simulated NPU only waits out its times, so that it can be quicker than the CPU that it runs on. Each board
is described by ratios to that CPU, which is measured first.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

Json = dict[str, Any]

DEVICES = ("cpu", "npu", "hybrid")
PHASES = {"prefill": "prefill_speeds", "decode": "decoding_speeds"}


@dataclass(frozen=True)
class Board:
    name: str
    chip: str
    submit: float  # in decode steps of the CPU
    arithmetic: float  # times the CPU's, in prefill
    bandwidth: float  # times the CPU's, in decode


BOARDS = (
    Board("slow submits, quick matmuls", "HTP", submit=2, arithmetic=8, bandwidth=1.5),
    Board("the same, matmuls only", "ORK", submit=0.05, arithmetic=8, bandwidth=1.5),
    Board("slow at everything", "HTP", submit=0.5, arithmetic=0.4, bandwidth=0.4),
    Board("quick at everything", "HTP", submit=0.01, arithmetic=8, bandwidth=3),
)


@dataclass(frozen=True)
class Runner:
    build: Path
    workload: list[str]

    def __call__(self, command: str, *options: str, env: dict[str, str]) -> Json:
        line = [str(self.build / "triga"), command, *self.workload, *options, "--json"]
        done = subprocess.run(line, env=os.environ | env, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        result: Json = json.loads(done.stdout)
        return result


def settings_of(board: Board, cpu: Json, build: Path, home: str) -> dict[str, str]:
    prefill, decode = (cpu["phases"][phase] for phase in PHASES)
    operations = prefill["model"]["operations"] / prefill["model"]["time"]
    bandwidth = decode["model"]["bytes"] / decode["model"]["time"]
    settings = {
        "CHIP": board.chip,
        "TIMING_ONLY": 1,
        "SUBMIT_SECONDS": board.submit * decode["model"]["time"] / decode["batches"],
        "MATMUL_SPEED": board.arithmetic * operations,
        "MATMUL_BANDWIDTH": board.bandwidth * bandwidth,
        "OTHER_SPEED": board.bandwidth * bandwidth / 12,  # two floats read, and one written
        "COPY_SPEED": bandwidth / 4,
    }
    return {f"SIMULATED_NPU_{name}": str(value) for name, value in settings.items()} | {
        "GGML_BACKEND_PATH": str(build / "tests" / "lib" / "libggml-simulated-npu.so"),
        "TRIGA_GGML_BACKENDS": "none",
        "TRIGA_HOME": home,
    }


def compare(board: Board, run: Runner, env: dict[str, str], rounds: int) -> None:
    """Prints a line for each phase: the median speeds, and the median and range of the rounds' ratios."""
    results: dict[str, list[Json]] = {device: [] for device in DEVICES}
    for _ in range(rounds):
        for device in DEVICES:
            results[device].append(run("bench", "-d", device, "--no-device-check", "-r", "2", env=env))

    placement = results["hybrid"][-1]["placement"]
    for phase, key in PHASES.items():
        cpu, npu, hybrid = ([max(result[key]) for result in results[device]] for device in DEVICES)
        better = max(cpu, npu, key=median)
        ratios = [ours / theirs for ours, theirs in zip(hybrid, better, strict=True)]
        speeds = "".join(f"{median(speeds):9.1f}" for speeds in (cpu, npu, hybrid))
        spread = f"{median(ratios):7.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        nodes = ", ".join(f"{count} on {device}" for device, count in placement[phase]["nodes"].items())
        offloads = phase == "prefill" and placement["prefill"] != placement["decode"]
        least = f", from {placement['prefill_rows']} rows" if offloads else ""
        print(f"{board.name:<28}{phase:<8}{speeds}{spread}  {nodes}{least}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, with the tests")
    parser.add_argument("model", help="its weights are run as Q4_0")
    parser.add_argument("--prompt", type=int, default=256)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()

    build = options.build.resolve()
    run = Runner(
        build, [options.model, "--weight-dtype", "q4_0", "-p", str(options.prompt), "-n", str(options.tokens)]
    )
    cpu = run("profile", "-d", "cpu", env={})
    print(f"{'board':<28}{'phase':<8}{'cpu':>9}{'npu':>9}{'hybrid':>9}{'ratio':>7}{'':15}  hybrid's nodes")
    for board in BOARDS:
        with tempfile.TemporaryDirectory() as home:
            compare(board, run, settings_of(board, cpu, build, home), options.rounds)


if __name__ == "__main__":
    main()
