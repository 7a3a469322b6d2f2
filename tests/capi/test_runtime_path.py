"""triga_set_qairt_runtime_path. Each test has a process to itself, as the choice is locked for good."""

import subprocess

import pytest
from capi.c_program import compiled

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    program = compiled("runtime_path", tmp_path_factory.mktemp("program"))
    return lambda *names: subprocess.check_output([program, *names], text=True).splitlines()


def test_init_locks_it_for_good(calls):
    results = calls("set=/absent/one", "set=", "init", "set=/absent/two", "deinit", "set=", "init")
    refused = results[3]
    assert refused.startswith("already_initialised: Triga is already initialised")
    assert results == ["ok", "ok", "ok", refused, "ok", refused, "ok"]


def test_nothing_else_locks_it(calls):
    results = calls("init-wrongly", "deinit", "load=/absent/model", "set=/absent/one")
    assert [result.partition(":")[0] for result in results] == ["invalid_argument", "ok", "not_found", "ok"]


def test_a_nul_is_refused(calls):
    assert calls("set-nul") == ["invalid_argument: the QAIRT runtime's path has a NUL, at byte 1"]
