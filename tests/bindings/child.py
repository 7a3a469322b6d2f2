"""Runs Python source in a process of its own, which has imported sys and triga."""

import subprocess
import sys


def python(source, *args, **options):
    # A shell's background job ignores SIGINT, and so would its children. The alarm ends one that hangs.
    setup = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); signal.alarm(400)"
    command = [sys.executable, "-c", f"{setup}\nimport sys, triga\n{source}", *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
