"""Starts `triga serve` on a free port of loopback."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.programs import TRIGA

PATIENCE = 120  # seconds; no test waits this long unless it fails


def eventually(condition):
    """What `condition` returns, once that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came to be so"
        time.sleep(0.02)
    return result


@dataclass
class Server:
    process: subprocess.Popen
    log_file: Path
    url: str = ""

    @property
    def log(self):
        """Its standard error so far."""
        return self.log_file.read_text(errors="replace")

    @property
    def address(self):
        return "127.0.0.1", int(self.url.rpartition(":")[2])


@contextlib.contextmanager
def serving(*args, env=None):
    """Unless the test has ended it, the server must then exit with 0 on SIGTERM, as it does not after a
    sanitizer's report."""
    command = [TRIGA, "serve", *map(str, args), "--port", "0"]
    inherited = {name: value for name, value in os.environ.items() if name != "TRIGA_API_KEY"}
    environment = inherited | {name: str(value) for name, value in (env or {}).items()}
    with tempfile.NamedTemporaryFile("ab") as log:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=log)
        server = Server(process, Path(log.name))

        def announcement():
            assert process.poll() is None, server.log
            return re.search(r"^listening on (\S+)\n", server.log, re.MULTILINE)

        try:
            server.url = eventually(announcement)[1]
            yield server
            if process.returncode is None:
                process.terminate()
                assert process.wait(PATIENCE) == 0, server.log
        finally:
            process.kill()
            process.wait()
