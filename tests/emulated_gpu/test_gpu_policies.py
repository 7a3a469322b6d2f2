"""On the emulated GPU, a robot policy runs whole, and gives the CPU's actions."""

import pytest
from devices.acting import BAR, Actor
from support.emulated_gpu import card
from support.tiny_policy import WRITERS

pytestmark = pytest.mark.full


@pytest.mark.parametrize("family", WRITERS)
def test_a_policy_runs_whole(family, warp_size, tmp_path):
    ran_on, error = Actor(family, tmp_path)("-d", "gpu", env=card(warp_size))
    assert ran_on == {"EMU0": 1}
    assert 0 < error < BAR
