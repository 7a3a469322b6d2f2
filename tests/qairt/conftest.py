"""Bundles that are compiled once for a session. No test may change them: `bundle_copy` is for that.

Qualcomm's compiler is installed only for the full tests, so nothing here imports it before a test runs.
"""

import shutil

import pytest
from support.qairt_runtime import runtime_folder


@pytest.fixture(scope="module")
def simulator():
    """Triga finds Qualcomm's runtime, in a whole file of tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIGA_QAIRT_LIB", str(runtime_folder()))
        yield


@pytest.fixture(scope="session")
def tiny_bundle(tmp_path_factory):
    from support.tiny_bundle import write_tiny_bundle

    return write_tiny_bundle(tmp_path_factory.mktemp("tiny_bundle"))


@pytest.fixture(scope="session")
def embeddings_bundle(tmp_path_factory):
    """Another model, whose embedding table is the host's."""
    from support.tiny_bundle import write_tiny_bundle

    return write_tiny_bundle(tmp_path_factory.mktemp("embeddings_bundle"), takes_embeddings=True, seed=1)


@pytest.fixture
def bundle_copy(tiny_bundle, tmp_path):
    """The folder of a copy of `tiny_bundle`."""
    return shutil.copytree(tiny_bundle.folder, tmp_path / "bundle")
