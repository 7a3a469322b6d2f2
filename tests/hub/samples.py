"""Repositories for the mock hub, and ways to look at what became of them."""

import random
import subprocess
from pathlib import Path

from hub.mock_hub import commit_of, hash_of
from support.programs import helper, triga

NAME = "acme/Tiny"
WEIGHTS = "model.safetensors"
SIZE = 300_000
MODEL = {
    "config.json": b'{"model_type": "llama"}',
    "tokenizer.json": b'{"model": {}}',
    WEIGHTS: random.Random(1).randbytes(SIZE),
}
REVISED = MODEL | {WEIGHTS: random.Random(2).randbytes(SIZE)}
RESOLVER = helper("resolve_model")


def ggufs(*paths):
    return {path: f"GGUF {path}".encode() for path in paths}


def write_files(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def pulled(*args, **options):
    """Where a pull put the model."""
    return Path(triga("pull", *args, **options)["path"])


def resolve(model, *flags):
    done = subprocess.run([RESOLVER, model, *flags], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout)


def listed():
    return {model["name"]: model for model in triga("list")["models"]}


def fill_cache(cache, repository, files):
    """Lays files out as huggingface_hub does, and returns their snapshot."""
    root = cache / f"models--{repository.replace('/', '--')}"
    snapshot = root / "snapshots" / commit_of(files)
    write_files(root, {"refs/main": commit_of(files).encode()})
    write_files(root / "blobs", {hash_of(path, content): content for path, content in files.items()})
    snapshot.mkdir(parents=True)
    for path, content in files.items():
        (snapshot / path).symlink_to(f"../../blobs/{hash_of(path, content)}")
    return snapshot
