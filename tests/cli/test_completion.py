"""What the program offers a shell, and what bash, zsh and fish make of it."""

import os
import re
import subprocess

import pexpect
import pytest
from support.programs import BUILD, refusal, run, triga


def offered(*words):
    done = run("__complete", *words)
    assert (done.returncode, done.stderr) == (0, b"")
    return [line.partition("\t")[0] for line in done.stdout.decode().splitlines()]


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "my weights.gguf").write_bytes(b"GGUF")
    triga("pull", "acme/tiny:Q4_0", "--local-path", tmp_path / "my weights.gguf")


def test_it_offers_what_help_lists():
    commands = re.findall(r"^  (\w+) ", run("--help").stdout.decode().partition("Subcommands:")[2], re.M)
    assert offered("") == commands
    assert "infer" in commands
    for command in ([], *([name] for name in commands)):
        listed = re.findall(r"^  (-\S+)", run(*command, "--help").stdout.decode(), re.M)
        assert sorted(offered(*command, "-")) == sorted(",".join(listed).split(","))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--log", "off", "se"], ["serve"]),
        (["infer", "acme"], ["acme/tiny:Q4_0"]),
        (["infer", "-p", "--kv-dtype", "-t", "2", ""], ["acme/tiny:Q4_0"]),
        (["infer", "./"], [":files"]),
        (["infer", "model", "--messages", ""], [":files"]),
        (["run", "model", "--image", "a.png", "--audio", ""], [":files"]),
        (["serve", "--mmproj", ""], [":files"]),
        (["serve", "--qairt-lib", ""], [":files"]),
        (["bench", "model", "--stage-device", "vision=g"], ["vision=gpu"]),
        (["act", "model", "--stage-device", "expert=n"], ["expert=npu"]),
        (["act", "model", "--observation", ""], [":files"]),
        (["act", "model", "--backbone", "acme"], ["acme/tiny:Q4_0"]),
        (["act", "model", "--max-"], []),
        (["infer", "model", "-p", ""], []),
        (["infer", "model", "--raw", "--kv-dt"], ["--kv-dtype"]),
        (["infer", "model", "-d", "h"], ["hybrid"]),
        (["infer", "--kv-dtype=q"], ["--kv-dtype=q8_0"]),
        (["pull", "--model-hub", ""], ["hf", "localfs"]),
        (["remove", "./"], []),
        (["completion", ""], ["bash", "zsh", "fish"]),
        (["nonsense", "--no=", "--no="], []),
        ([], []),
    ],
)
def test_it_knows_where_the_cursor_is(words, expected, stored):
    assert offered(*words) == expected


@pytest.mark.parametrize("option", ["--weight-dtype", "--kv-dtype", "--power-mode", "--log"])
def test_every_value_that_it_offers_is_taken(option):
    values = offered("infer", option, "")
    assert len(values) >= 3
    for value in values:
        assert "absent.gguf" in refusal("infer", "absent.gguf", "-p", "Hi", option, value)


def test_an_unknown_shell_is_refused():
    assert "bash,zsh,fish" in refusal("completion", "csh", status=2)


# What is typed before the tab, and the last word after it.
TYPED = {
    "tok": "tokenize",
    "infer acme/tiny:": "acme/tiny:Q4_0",
    "infer m -p 'a b' --kv-dtype=q": "--kv-dtype=q8_0",
    "infer m --kv-dtype q": "q8_0",
    "infer ./my": "./my weights.gguf",
    "infer m --messages=my": "--messages=my weights.gguf",
}


@pytest.fixture
def shell_options(stored, tmp_path):
    path = f"{BUILD}:{os.environ['PATH']}"
    return {"cwd": tmp_path, "env": os.environ | {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb"}}


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", "source <(triga completion bash)"),
        pytest.param(
            "zsh -f",
            "autoload compinit; compinit -uD; source <(triga completion zsh)",
            marks=pytest.mark.full,
        ),
        pytest.param(
            "zsh -f",
            "triga completion zsh >_triga; fpath=($PWD $fpath); autoload compinit; compinit -uD",
            marks=pytest.mark.full,
        ),
    ],
    ids=["bash", "zsh", "zsh's fpath"],
)
def test_a_tab_completes(shell, setup, shell_options):
    with pexpect.spawn(shell, encoding="utf-8", **shell_options) as terminal:
        terminal.sendline(f"set -o emacs; {setup}; last() {{ printf '<%s>\\n' \"${{@: -1}}\"; }}; last ready")
        terminal.expect_exact("<ready>")
        for typed, expected in TYPED.items():
            terminal.sendline(f"triga {typed}\t\x01last ")  # Ctrl-A goes to the start of the line
            terminal.expect(r"<([^<>\r]*)>\r\n")
            assert terminal.match[1] == expected


@pytest.mark.full
def test_fish_completes(shell_options):
    for typed, expected in TYPED.items():
        script = f'triga completion fish | source; complete -C "triga {typed}"'
        lines = subprocess.check_output(["fish", "--no-config", "-c", script], text=True, **shell_options)
        assert [line.partition("\t")[0] for line in lines.splitlines()] == [expected]
