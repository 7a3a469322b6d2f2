"""--qairt-lib, as far as it needs none of Qualcomm's libraries."""

import os

import pytest
from capi.inert_bundle import names_runtime, write_inert_bundle
from server.tiny_models import random_chat_model
from support.programs import refusal, run, triga


@pytest.mark.parametrize("command", ["infer", "run", "serve", "score", "act", "bench", "profile", "verify"])
def test_each_command_that_loads_a_model_has_it(command):
    assert b"--qairt-lib FOLDER" in run(command, "--help").stdout


def test_other_models_do_not_look_at_it(tmp_path):
    model = random_chat_model(tmp_path / "tiny")
    result = triga("infer", model, "-p", "Hi", "--max-tokens", 1, "-t", 1, "--qairt-lib", tmp_path / "absent")
    assert result["ran_on"] == {"CPU": 1}


def test_it_must_be_utf8():
    assert "not valid UTF-8" in refusal("bench", "absent", "--qairt-lib", os.fsdecode(b"caf\xe9"), status=2)


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIGA_QAIRT_LIB", "/absent/variable")
    return write_inert_bundle(tmp_path / "bundle")


@pytest.mark.parametrize("command", ["infer --raw -p a", "score -p aa", "bench -p 4 -n 4", "serve --port 0"])
def test_it_wins_over_the_variable(bundle, command):
    message = refusal(*command.split(), bundle, "--qairt-lib", "/absent/flag")
    assert names_runtime(message, "--qairt-lib", "/absent/flag"), message


def test_an_empty_one_leaves_the_variable(bundle):
    message = refusal("infer", bundle, "--qairt-lib", "", "--raw", "-p", "a")
    assert names_runtime(message, "TRIGA_QAIRT_LIB", "/absent/variable"), message
