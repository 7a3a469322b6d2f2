"""LeRobot has a Python of its own, which `./dev test --full` installs."""

import os
import subprocess

from support.programs import ROOT

PYTHON = ROOT / ".cache/lerobot-0.7.1/bin/python"


def run_with_lerobot(script, *args, env=None):
    """What the script prints. It must succeed, and can import from tests/."""
    assert PYTHON.exists(), f"{PYTHON} is missing: ./dev test --full installs it"
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | (env or {})
    done = subprocess.run([PYTHON, script, *map(str, args)], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
