"""triga_set_qairt_runtime_path. Each test has a process to itself, as the choice is locked for good."""

import subprocess

import pytest
from capi.c_program import compiled
from capi.inert_bundle import names_runtime, write_inert_bundle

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


def test_a_failed_init_and_other_models_leave_it_open(calls):
    results = calls("init-wrongly", "deinit", "load=/absent/model", "set=/absent/one")
    assert [result.partition(":")[0] for result in results] == ["invalid_argument", "ok", "not_found", "ok"]


def test_a_nul_is_refused(calls):
    assert calls("set-nul") == ["invalid_argument: the QAIRT runtime's path has a NUL, at byte 1"]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIGA_QAIRT_LIB", "/absent/variable")
    return f"load={write_inert_bundle(tmp_path / 'bundle')}"


def test_the_last_path_wins_over_the_variable_and_outlives_deinit(calls, load):
    *_, failure = calls("set=/absent/one", "set=/absent/two", "init", "deinit", "set=/absent/late", load)
    assert failure.startswith("not_found: ")
    assert names_runtime(failure, "triga_set_qairt_runtime_path", "/absent/two"), failure


def test_an_empty_path_restores_the_variable(calls, load):
    *_, failure = calls("set=/absent/one", "set=", load)
    assert names_runtime(failure, "TRIGA_QAIRT_LIB", "/absent/variable"), failure


def test_loading_a_bundle_locks_it(calls, load):
    assert calls(load, "set=/absent/one")[-1].startswith("already_initialised: ")
