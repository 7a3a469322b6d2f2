"""What the tests hold the answers of a tiny bundle to. It needs nothing of Qualcomm's."""

import numpy as np
from models.random_models import expected_logits

ON_SIMULATOR = {"HTP-simulator": 1}
CONTEXT = 96
# Of the worst position's logits, as a share of their norm. The simulator is 0.014 and 0.018 from the CPU
# provider on the two bundles, and 0.034 and 0.049 from the float model. The CPU provider is 0.032 and 0.044
# from that.
CPU_PROVIDER_ERROR = 0.025
FLOAT_ERROR = 0.06


def assert_greedy(bundle, prompt, answer):
    """Each token of `answer` is the float model's likeliest, to within the error of two logits."""
    logits = expected_logits(bundle.model, [*prompt, *answer[:-1]])[len(prompt) - 1 :]
    shortfalls = logits.max(axis=1) - logits[np.arange(len(answer)), answer]
    assert np.all(shortfalls <= 2 * FLOAT_ERROR * logits.std(axis=1)), shortfalls
