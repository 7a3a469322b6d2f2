"""Drives a made-up arm at 30 Hz: python control_loop.py POLICY TASK"""

import sys
import time

import numpy as np
import triga

model, task = sys.argv[1:]
policy = triga.Policy(model, device_map="auto")
info = policy.info()


def read_robot():
    """Yours reads its cameras, as RGB bytes, and its joints."""
    views = {
        f"observation.images.{camera.name}": np.zeros((camera.height, camera.width, 3), np.uint8)
        for camera in info.cameras
    }
    return {**views, "observation.state": np.zeros(info.state_size), "task": task}


policy.reset()
for _ in range(2 * policy.config.n_action_steps):
    tick = time.monotonic()
    (action,) = policy.select_action(read_robot())
    print(*action.round(3))  # yours goes to the motors
    time.sleep(max(0, tick + 1 / 30 - time.monotonic()))
print(f"{policy.profile.latency * 1000:.0f} ms a chunk on {', '.join(policy.ran_on)}", file=sys.stderr)
