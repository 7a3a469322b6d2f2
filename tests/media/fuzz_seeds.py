"""Writes a corpus for each fuzz target here: PYTHONPATH=tests python -m media.fuzz_seeds FOLDER"""

import sys
from pathlib import Path

from media.media_files import audio_samples, image_samples

if __name__ == "__main__":
    for target, samples in [("image", image_samples()), ("audio", audio_samples())]:
        corpus = Path(sys.argv[1], target)
        corpus.mkdir(parents=True, exist_ok=True)
        for name, content in samples.items():
            (corpus / name).write_bytes(content)
