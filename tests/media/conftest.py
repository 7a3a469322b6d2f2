import pytest
from media.media_files import Probe


@pytest.fixture
def probe(tmp_path):
    return Probe(tmp_path)
