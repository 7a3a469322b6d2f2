import contextlib

import pytest
from server.clients import openai_client
from server.serving import serving


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a chat model with random weights."""
    from server.tiny_models import random_chat_model

    return random_chat_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def server(tiny, tmp_path_factory):
    """Serves `tiny` to a whole file of tests."""
    with serving(tiny, "-t", 1, env={"TRIGA_HOME": tmp_path_factory.mktemp("store")}) as running:
        yield running


@pytest.fixture
def client(server):
    with openai_client(server) as opened:
        yield opened


@pytest.fixture
def start():
    """Starts servers that last until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, env=None: stack.enter_context(serving(*args, "-t", 1, env=env))


@pytest.fixture(scope="session")
def policy(tmp_path_factory):
    from support.tiny_policy import write_smolvla

    return write_smolvla(tmp_path_factory.mktemp("policy") / "smolvla")


@pytest.fixture(scope="module")
def policy_server(policy, tmp_path_factory):
    """Serves `policy` to a whole file of tests."""
    with serving(policy.folder, "-t", 1, env={"TRIGA_HOME": tmp_path_factory.mktemp("store")}) as running:
        yield running
