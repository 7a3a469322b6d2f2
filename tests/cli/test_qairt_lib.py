"""--qairt-lib, as far as it needs none of Qualcomm's libraries."""

import os

import pytest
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
