"""Runs clang-tidy on a build's sources, skipping those that passed before and have not changed."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = ROOT / ".cache" / "tidy"
TIDY = "clang-tidy-19"


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_by_object(build: Path) -> dict[str, list[Path]]:
    """Every file that each object was compiled from, as Ninja recorded it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    records = (record.splitlines() for record in listing.split("\n\n") if record.strip())
    return {head.partition(": ")[0]: [build / line.strip() for line in rest] for head, *rest in records}


def check(build: Path, entry: dict[str, str], inputs: dict[str, list[Path]]) -> bool:
    flags, _, rest = entry["command"].partition(" -o ")
    sources = inputs.get(rest.split()[0])
    if sources is None:
        print(f"{entry['file']} has not been built")
        return False
    key = hashlib.sha256(flags.encode() + b"".join(map(digest, [ROOT / ".clang-tidy", *sources])))
    stamp = PASSED / key.hexdigest()
    if stamp.exists():
        return True
    command = [TIDY, "-p", str(build), "--quiet", "--extra-arg=-Wno-unknown-warning-option", entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a Ninja build folder, already built")
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT], help="check only what is under these")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    build = options.build.resolve()
    entries = {
        entry["file"]: entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(path.resolve()) for path in options.paths)
    }
    inputs = inputs_by_object(build)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda entry: check(build, entry, inputs), entries.values()))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
