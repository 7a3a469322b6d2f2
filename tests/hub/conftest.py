import os
import re
from pathlib import Path

import pytest
from hub.mock_hub import MockHub
from hub.samples import MODEL, NAME


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """The only hub that these tests can reach. It starts with MODEL, under NAME."""
    for name in list(os.environ):
        if re.match(r"HF_|HUGGING|TRANSFORMERS_|XDG_|TRIGA_LOG|\w+_PROXY$|\w+_CA_BUNDLE$", name.upper()):
            monkeypatch.delenv(name)
    with MockHub() as server:
        server.publish(NAME, MODEL)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.chdir(tmp_path)
        yield server


@pytest.fixture
def store():
    return Path(os.environ["TRIGA_HOME"])


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hf" / "hub"
