"""Whatever is done to a file, it is decoded or refused by name, in silence. The fuzz targets check that."""

import random
import subprocess

import pytest
from media.media_files import audio_samples, image_samples
from support.programs import helper

WORDS = [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\1", b"\1\0\0\0"]


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(min(len(content), rng.choice([64, 256, 10**6])))  # headers are at the start
        match rng.randrange(4):
            case 0:
                content[at] ^= 1 << rng.randrange(8)
            case 1:
                content[at : at + 4] = rng.choice(WORDS)
            case 2:
                del content[at + 1 : at + rng.randrange(40)]
            case 3:
                content[at:at] = content[rng.randrange(len(content)) :][:40]
    return content


@pytest.mark.parametrize(("target", "samples"), [("image", image_samples), ("audio", audio_samples)])
def test_mutations_and_truncations(target, samples, tmp_path):
    rng = random.Random(0)
    for name, content in samples().items():
        cuts = [content[:size] for size in [*range(64), *range(64, len(content), len(content) // 40)]]
        variants = cuts + [mutated(content, rng) for _ in range(150)]
        files = [tmp_path / f"{name}-{number}" for number in range(len(variants))]
        for file, variant in zip(files, variants, strict=True):
            file.write_bytes(variant)
        done = subprocess.run([helper(f"{target}_fuzz"), *files], capture_output=True, timeout=300)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b""), name
