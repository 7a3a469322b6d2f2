"""The logits of a tiny bundle on the HTP simulator.

Its prefill graphs take 8 tokens, and have room for a past of 40 and 88. Those for decode have 47 and 95.
"""

import json

import numpy as np
import pytest
from models.random_models import IDS, expected_logits, our_logits, worst_error
from server.clients import call
from server.serving import serving
from support.programs import refusal, triga
from support.tiny_bundle_checks import (
    CONTEXT,
    CPU_PROVIDER_ERROR,
    FLOAT_ERROR,
    ON_SIMULATOR,
    assert_greedy,
)

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("simulator")]

WHOLE = IDS[:CONTEXT]


@pytest.fixture(params=["tiny_bundle", "embeddings_bundle"])
def bundle(request):
    return request.getfixturevalue(request.param)


def assert_matches_oracles(bundle, logits, ids):
    assert worst_error(logits, bundle.sequence().prefill(ids)) < CPU_PROVIDER_ERROR
    assert worst_error(logits, expected_logits(bundle.model, ids)) < FLOAT_ERROR


def infer(bundle, ids, *args):
    return triga(
        "infer", bundle.folder, "--ids", "-", "--temperature", 0, *args, stdin=json.dumps(ids).encode()
    )


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(CONTEXT, id="prefill"),
        pytest.param(1, id="decode"),
        pytest.param(7, id="padded chunks, the last of them past the prefill graphs"),
        pytest.param(9, id="prefill and decode by turns"),
    ],
)
def test_logits_to_the_end_of_the_context(bundle, step, tmp_path):
    logits = our_logits(bundle.folder, tmp_path, "--max-batch-tokens", step, ids=WHOLE)
    assert_matches_oracles(bundle, logits, WHOLE)


@pytest.mark.parametrize("tokens", [2, 8, 9, 47, 48, 49, 50])
def test_logits_of_prompts_that_end_near_a_boundary(tiny_bundle, tokens, tmp_path):
    ids = IDS[-tokens:]
    assert_matches_oracles(tiny_bundle, our_logits(tiny_bundle.folder, tmp_path, ids=ids), ids)


def test_logits_are_those_of_the_same_binaries_run_from_python(tiny_bundle, tmp_path):
    expected = tiny_bundle.simulated_sequence().prefill(WHOLE)
    assert worst_error(our_logits(tiny_bundle.folder, tmp_path, ids=WHOLE), expected) < 1e-6


def test_the_oracle_uses_every_graph(tiny_bundle):
    prefill, decode = tiny_bundle.sequence(), tiny_bundle.sequence()
    assert worst_error(prefill.prefill(WHOLE), decode.decode(WHOLE)) < CPU_PROVIDER_ERROR
    assert prefill.sizes_used == [(8, 48)] * 6 + [(8, 96)] * 6
    assert decode.sizes_used == [(1, 48)] * 48 + [(1, 96)] * 48


@pytest.mark.parametrize("at", [8, 48, 88])
@pytest.mark.parametrize("fault", ["shifted positions", "a lost entry"])
def test_the_tolerances_catch_a_fault_of_the_host(bundle, fault, at):
    sequence = bundle.sequence()
    chunks = [sequence.prefill(WHOLE[:at])]
    shift = int(fault == "shifted positions")
    if fault == "a lost entry":
        for entries in sequence.cache.values():
            entries[:, :, -1] = 0
    for start in range(at, CONTEXT, 8):
        chunks.append(sequence.step(WHOLE[start : start + 8], 8, start + shift + np.arange(8)))
    logits = np.concatenate(chunks)
    assert worst_error(logits, bundle.sequence().prefill(WHOLE)) > 2 * CPU_PROVIDER_ERROR
    assert worst_error(logits, expected_logits(bundle.model, WHOLE)) > FLOAT_ERROR


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.mark.parametrize("prompt_tokens", [13, 91])
def test_decode_after_prefill_goes_on_to_the_end_of_the_context(bundle, prompt_tokens):
    prompt = IDS[:prompt_tokens]
    answer = infer(bundle, prompt)
    ids = answer["token_ids"]
    assert (len(ids), answer["finish_reason"]) == (CONTEXT - prompt_tokens, "length")
    assert answer["ran_on"] == ON_SIMULATOR
    assert_greedy(bundle, prompt, ids)

    with serving(bundle.folder) as server:
        body = {"prompt": prompt, "temperature": 0, "max_tokens": len(ids), "logprobs": 0}
        (choice,) = call(server, "/v1/completions", body).json()["choices"]
    assert choice["text"] == answer["text"]
    whole = prompt + ids[:-1]
    for logits, error in (
        (bundle.sequence().prefill(whole), CPU_PROVIDER_ERROR),
        (expected_logits(bundle.model, whole), FLOAT_ERROR),
    ):
        expected = log_softmax(logits[prompt_tokens - 1 :])[np.arange(len(ids)), ids]
        # One value strays further than the root mean square of a position's logits does.
        assert np.abs(choice["logprobs"]["token_logprobs"] - expected).max() < 2 * error * logits.std()


def test_a_prompt_that_is_longer_than_the_context_is_refused(tiny_bundle):
    stdin = json.dumps(IDS[: CONTEXT + 1]).encode()
    for command in ("infer", "score"):
        message = refusal(command, tiny_bundle.folder, "--ids", "-", stdin=stdin)
        assert str(CONTEXT + 1) in message
        assert str(CONTEXT) in message
