"""set_qairt_runtime_path. Each test has a process to itself, as the choice is locked for good."""

import pytest
from bindings.child import python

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
