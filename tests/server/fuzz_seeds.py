"""Writes first inputs for observation_fuzz into FOLDER/observation."""

import sys
from pathlib import Path

import numpy as np
from openpi_client.msgpack_numpy import packb

VIEW = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
FLOAT_VIEW = VIEW.transpose(2, 0, 1)[None] / 255
NOISE = np.ones((2, 4))
OBSERVATIONS = [
    {"observation.state": np.ones((1, 3), "f4"), "observation.images.wrist": FLOAT_VIEW, "task": ["Go"]},
    {"observation/state": [1, -2, 0.5], "observation/wrist_image": VIEW, "prompt": "Go", "seed": np.int64(7)},
    {"state": list(np.ones(3, "f2")), "images": {"image": VIEW}, "prompt": b"Go", "noise": NOISE.tolist()},
    {
        "observation": {"state": np.ones(3, ">i2"), "image": FLOAT_VIEW.astype("f2")},
        "task": "",
        "noise": NOISE,
    },
]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for index, observation in enumerate(OBSERVATIONS):
        (folder / f"{index}.msgpack").write_bytes(packb(observation))


if __name__ == "__main__":
    main(Path(sys.argv[1], "observation"))
