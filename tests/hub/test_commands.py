"""Usage errors, and what the store's commands print."""

import os
import pty
import re
import subprocess
import termios
import threading

import pytest
from hub.mock_hub import cut, hold
from hub.samples import NAME, WEIGHTS
from support.programs import TRIGA, refusal, run


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "no command"),
        (["pul", NAME], '"pul" is not a command'),
        (["pull"], "NAME"),
        (["list", "--loud"], "--loud"),
        (["remove", NAME, "list"], "list"),
        (["list", "--log", "chatty"], "chatty"),
        (["pull", NAME, "--model-hub", "attic"], "attic"),
        (["pull", NAME, "--model-hub", "localfs"], "--local-path"),
        (["pull", NAME, "--model-hub", "hf", "--local-path", "."], "localfs"),
        (["pull", NAME, "--local-path", ""], "--local-path"),
    ],
)
def test_wrong_usage(args, cause):
    assert cause in refusal(*args, status=2)


@pytest.mark.parametrize(("name", "cause"), [("tiny", "no owner"), ("a/b/c", "not a model name")])
def test_a_bad_name(hub, name, cause):
    assert cause in refusal("pull", name)
    assert not hub.requests


def test_help_and_version():
    assert re.fullmatch(rb"triga \d+\.\d+\.\d+\n", run("--version").stdout)
    done = run("pull", "--help")
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"--local-path" in done.stdout


def test_log_levels():
    assert "TRIGA_LOG" in refusal("list", env={"TRIGA_LOG": "chatty"}, status=2)
    assert run("pull", NAME, env={"TRIGA_LOG": "off"}).stderr == b""
    assert b"debug: " in run("pull", NAME, "--log", "DEBUG", env={"TRIGA_LOG": "off"}).stderr
    assert "no model named" in refusal("--log", "off", "remove", "a/b", "--verbose", "--skip-update")


def test_a_failed_write_is_a_failure():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([TRIGA, "list", "--json"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr.startswith(b"error: cannot write to standard output")


def test_plain_lines_when_there_is_no_terminal():
    assert run("pull", NAME).stderr.decode().startswith(f"pulling {NAME} (300.0 kB)\n")
    _, row = run("list").stdout.decode().splitlines()
    assert re.fullmatch(rf"{NAME} +300\.0 kB +hf +\d+-\d\d-\d\d +ready +triga", row)


@pytest.mark.parametrize("columns", [20, 80])
def test_the_bar_fits_its_terminal(hub, columns):
    release = threading.Event()
    hub.spoil(WEIGHTS, cut(1000), hold(1000, release))  # the wait before the retry outlasts a frame
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([TRIGA, "pull", NAME], stdout=terminal, stderr=terminal, env=env) as pull:
        os.close(terminal)
        shown = b""
        while b" is in " not in shown:
            shown += os.read(screen, 4096)
            if b"%" in shown:
                release.set()
        assert pull.wait(30) == 0
    os.close(screen)
    *frames, result = shown.split(b"\r\x1b[K")
    bars = [frame.split(b"\n")[-1] for frame in frames if b"% of" in frame]
    assert bars
    assert all(len(bar) < columns and bar.startswith(b"[") == (columns == 80) for bar in bars)
    assert result.startswith(NAME.encode())
