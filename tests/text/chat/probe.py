"""Talks to chat_probe, which renders chats with Triga."""

import json
import subprocess
from contextlib import contextmanager

from support.programs import helper


@contextmanager
def chat_probe(folder):
    """Gives render(request, **options), which answers as chat_probe.cpp says."""
    with subprocess.Popen([helper("chat_probe")], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def render(request, **options):
            job = {"folder": str(folder), "request": request, **options}
            process.stdin.write(json.dumps(job).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield render
    assert process.returncode == 0
