import subprocess

import pytest
from capi.c_program import compiled

pytestmark = pytest.mark.unsanitized


def test_an_exit_handler_may_call_the_library(tmp_path):
    program = compiled("exit_handler", tmp_path)
    assert subprocess.check_output([program], text=True).splitlines() == [
        "there is no file or folder /absent/model",
        "the stream was never opened",
        "ok",
    ]
