"""Qualcomm's runtime, which ./dev test --full installs among the Python packages."""

from importlib.util import find_spec
from pathlib import Path


def runtime_folder():
    """For TRIGA_QAIRT_LIB. Triga finds ONNX Runtime in the package beside it."""
    package = find_spec("onnxruntime_qnn")
    assert package, "install tests/requirements-full.txt, as ./dev test --full does"
    return Path(package.origin).parent
