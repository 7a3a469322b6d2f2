import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_accelerators(tmp_path_factory):
    """Whatever this machine has, a test sees only the accelerators that it plugs in."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                (
                    "GGML_BACKEND_PATH",
                    "GGML_HEXAGON_",
                    "ADSP_",
                    "SIMULATED_NPU_",
                    "EMULATED_",
                    "TRIGA_QAIRT_LIB",
                )
            ):
                patch.delenv(name)
        patch.setenv("TRIGA_GGML_BACKENDS", "none")
        patch.setenv("CUDA_VISIBLE_DEVICES", "-1")
        patch.setenv("HIP_VISIBLE_DEVICES", "-1")
        patch.setenv("TRIGA_HOME", str(tmp_path_factory.mktemp("store")))  # for fixtures that tests share
        yield


@pytest.fixture(autouse=True)
def private_store(tmp_path_factory, monkeypatch):
    """No test sees or changes the developer's own models."""
    monkeypatch.setenv("TRIGA_HOME", str(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="session")
def smollm():
    """The folder of a small real model, from the Hugging Face cache."""
    from huggingface_hub import snapshot_download

    files = ["*.json", "*.jinja", "model.safetensors"]
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["*/*"]))
