"""Changes the files of tiny policies, and opens them through policy_probe."""

import json
import subprocess
from contextlib import contextmanager

from safetensors.numpy import save_file
from support.programs import helper

PRE, POST = "policy_preprocessor.json", "policy_postprocessor.json"


def run_policy_probe(folder, statistics="", state=None, action=None):
    values = [] if state is None else [json.dumps([float(x) for x in each]) for each in (state, action)]
    command = [helper("policy_probe"), folder, statistics, *values]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def read_policy(*args):
    done = run_policy_probe(*args)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def policy_refusal(folder, *args):
    """With the folder left out, as a test's name is in it."""
    done = run_policy_probe(folder, *args)
    assert done.returncode == 1, (done.returncode, done.stderr)
    return done.stderr.replace(str(folder.parent), "")


@contextmanager
def editing(path):
    value = json.loads(path.read_text())
    yield value
    path.write_text(json.dumps(value))


def step_of(processor, name):
    return next(step for step in processor["steps"] if step["registry_name"].startswith(name))


def replace_statistics(folder, statistics):
    for path in folder.glob("policy_*.safetensors"):
        save_file(statistics, path)


def normalised(state, action):
    return {"normalization_mapping": {"VISUAL": "IDENTITY", "STATE": state, "ACTION": action}}
