"""set_qairt_runtime_path. Each test has a process to itself, as the choice is locked for good."""

import pytest
from bindings.child import python
from capi.inert_bundle import names_runtime, write_inert_bundle

pytestmark = pytest.mark.unsanitized


def test_it_can_be_set_until_triga_is_configured(triga):
    source = """
import pathlib
triga.list_models()
triga.set_qairt_runtime_path(pathlib.Path("/absent/runtime"))
triga.set_qairt_runtime_path("")
triga.configure()
try:
    triga.set_qairt_runtime_path("/absent/other")
except triga.Error as error:
    print(error.kind, error)
"""
    printed, errors = python(source).communicate()
    assert printed.startswith("already_initialised Triga is already initialised"), errors


def test_a_pulled_bundle_loads_with_it(triga, tmp_path):
    source = """
triga.set_qairt_runtime_path("/absent/runtime")
print(triga.pull("local/npu", local_path=sys.argv[1]).runtime)
try:
    triga.LLM("local/npu")
except triga.Error as error:
    print(error.kind, error)
"""
    printed, errors = python(source, write_inert_bundle(tmp_path / "bundle")).communicate()
    assert printed.startswith("qairt\nnot_found "), errors
    assert names_runtime(printed, "triga_set_qairt_runtime_path", "/absent/runtime"), printed
