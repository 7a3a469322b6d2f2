"""Runs clang-tidy on what a build compiles, skipping what passed before and has not changed.

It takes the files in the batches in which the build compiles them.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = ROOT / ".cache" / "tidy"
TIDY = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
IN_A_BATCH = ["--checks=-bugprone-suspicious-include"]


@dataclass(frozen=True)
class Unit:
    """One source file, or a batch of them."""

    path: Path
    command: str  # the compiler and its flags
    stamp: Path
    files: int


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_by_object(build: Path) -> dict[str, list[Path]]:
    """Every file that each object was compiled from, as Ninja recorded it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    records = (record.splitlines() for record in listing.split("\n\n") if record.strip())
    return {head.partition(": ")[0]: [build / line.strip() for line in rest] for head, *rest in records}


def object_of(entry: dict[str, str]) -> str:
    return entry["command"].partition(" -o ")[2].split()[0]


def is_batch(path: Path) -> bool:
    return path.parent.name == "Unity"


def sources_of(entry: dict[str, str]) -> list[Path]:
    path = Path(entry["file"])
    if not is_batch(path):
        return [path]
    return [Path(name) for name in re.findall(r'#include "(.+)"', path.read_text())]


def chosen_entries(build: Path, paths: list[Path]) -> list[dict[str, str]]:
    """Enough to cover each source. What is built only on request is checked only if its path is given."""
    commands = subprocess.check_output(["ninja", "-C", build, "-t", "commands", "all"], text=True)
    usual = set(re.findall(r" -o (\S+)", commands))
    entries = json.loads((build / "compile_commands.json").read_text())
    chosen = {
        source: entry
        for entry in sorted(entries, key=lambda entry: object_of(entry) in usual)
        for source in sources_of(entry)
        if any(source.is_relative_to(path.resolve()) for path in paths or [ROOT])
        and (paths or object_of(entry) in usual)
    }
    return list({object_of(entry): entry for entry in chosen.values()}.values())


def describe(entry: dict[str, str], inputs: dict[str, list[Path]]) -> Unit:
    path = Path(entry["file"])
    command = entry["command"].partition(" -o ")[0]
    compiled_from = inputs.get(object_of(entry))
    if compiled_from is None:
        sys.exit(f"{path} has not been built")
    key = hashlib.sha256(command.encode() + b"".join(map(digest, [ROOT / ".clang-tidy", *compiled_from])))
    return Unit(path, command, PASSED / key.hexdigest(), len(sources_of(entry)))


def is_clean(build: Path, unit: Unit) -> bool:
    # A database of its own, as the build's may have several commands for one file.
    with tempfile.TemporaryDirectory() as folder:
        arguments = [*shlex.split(unit.command), str(unit.path)]
        entry = {"directory": str(build), "file": str(unit.path), "arguments": arguments}
        (Path(folder) / "compile_commands.json").write_text(json.dumps([entry]))
        command = [*TIDY, "-p", folder, "--extra-arg=-Wno-unknown-warning-option", str(unit.path)]
        if is_batch(unit.path):
            command += IN_A_BATCH
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    unit.stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a Ninja build folder, already built")
    parser.add_argument("paths", type=Path, nargs="*", help="check only what is under these")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    build = options.build.resolve()
    inputs = inputs_by_object(build)
    units = [describe(entry, inputs) for entry in chosen_entries(build, options.paths)]
    waiting = sorted((unit for unit in units if not unit.stamp.exists()), key=lambda unit: -unit.files)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(lambda unit: is_clean(build, unit), waiting)).count(False)
    print(f"clang-tidy: {len(units) - failures} of {len(units)} units are clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
