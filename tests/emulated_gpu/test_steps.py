"""Generating on the emulated GPU: what a step asks of the card, serving, and what can go wrong."""

import re

import pytest
from devices.offloading import save_model
from devices.test_offload_serving import LIMITS, PREFIX, PROMPTS, complete
from emulated_gpu.families import WITH_STEPS_OF_THEIR_OWN, model_with_tokenizer
from server.clients import metric, wait_until_idle
from server.serving import serving
from server.tiny_models import random_chat_model
from support.emulated_gpu import card, counts
from support.programs import refusal, triga

pytestmark = pytest.mark.full

ON_THE_GPU = ("-d", "gpu", "--no-device-check")
# Five deviations of a logit, which is about 1 and goes through some twenty roundings to F16.
LOGPROB_ERROR = 5 * 20**0.5 * 2**-11


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    return random_chat_model(tmp_path_factory.mktemp("chat"))


def infer(chat_model, *args, tokens=12, env=None):
    command = ("infer", chat_model, "-p", "Hello", "--max-model-len", 256, "--max-tokens", tokens)
    result = triga(*command, *args, env=env)
    assert len(result["token_ids"]) == tokens
    return result


def test_auto_checks_it_takes_it_and_says_what_the_cpu_does(warp_size, chat_model):
    greedy = ("--temperature", 0, "--max-batch-tokens", 64)
    result = infer(chat_model, *greedy, env=card(warp_size))
    assert result["ran_on"]["EMU0"] > 0.99
    assert result["token_ids"] == infer(chat_model, *greedy, "-d", "cpu")["token_ids"]


def assert_steps_are_replayed(model, *args, warp_size, log, uploads=False):
    def counted(tokens):
        infer(model, *ON_THE_GPU, *args, tokens=tokens, env=card(warp_size, counts=log))
        return counts(log)[-1]

    few, more = counted(4), counted(14)
    added = {name: more[name] - few[name] for name in few.keys() - {"card", "kernels"}}
    assert (added.pop("uploaded") > 0) == uploads
    assert added == dict.fromkeys(added, 0) | {"replays": 10, "waits": 10}


@pytest.mark.parametrize(
    "sampling", [("--temperature", 0), ("--temperature", 1, "--top-p", 0.9, "--seed", 1)], ids=str
)
def test_a_decode_step_is_one_replay_and_one_wait(sampling, warp_size, chat_model, tmp_path):
    assert_steps_are_replayed(chat_model, *sampling, warp_size=warp_size, log=tmp_path / "counts")


@pytest.mark.parametrize("family", WITH_STEPS_OF_THEIR_OWN)
def test_windows_experts_and_state_are_replayed_too(family, tmp_path):
    model = model_with_tokenizer(tmp_path, family)
    assert_steps_are_replayed(model, "--temperature", 0, warp_size=32, log=tmp_path / "counts")


def choices(server, prompts, **fields):
    return [
        choice["logprobs"] for choice in complete(server, prompts, logprobs=3, **fields).json()["choices"]
    ]


def assert_follows(ours, expected):
    """Each token is the expected one, up to any tie that is within the error. There the two texts part."""
    steps = zip(
        ours["tokens"], ours["token_logprobs"], expected["tokens"], expected["top_logprobs"], strict=True
    )
    for token, logprob, best, top in steps:
        assert abs(logprob - top[token]) < LOGPROB_ERROR
        if token != best:
            assert top[best] - top[token] < LOGPROB_ERROR
            return


def assert_serves_under_pressure(model, warp_size):
    with serving(model, "-d", "cpu") as server:
        expected = choices(server, PROMPTS)
    with serving(model, *ON_THE_GPU, *LIMITS, env=card(warp_size)) as server:
        for _ in range(2):
            for ours, on_cpu in zip(choices(server, PROMPTS), expected, strict=True):
                assert_follows(ours, on_cpu)
        assert metric(server, "cached_tokens_total") > 0
        assert metric(server, "preemptions_total") > 0
        wait_until_idle(server)


def test_batched_cached_and_preempted_sequences(warp_size, chat_model):
    assert_serves_under_pressure(chat_model, warp_size)


@pytest.mark.parametrize("family", ["gemma3_text", "lfm2", "qwen3_5_text"])
def test_windows_and_state_are_batched_cached_and_preempted_too(family, tmp_path):
    assert_serves_under_pressure(model_with_tokenizer(tmp_path, family), 32)


@pytest.mark.parametrize("weights", ["f16", "q4_0"])
def test_a_long_prompt_goes_through_the_matrix_library(weights, chat_model, tmp_path):
    args, log = (chat_model, "--weight-dtype", weights, "--max-model-len", 512), tmp_path / "counts"
    with serving(*args, "-d", "reference") as server:
        (expected,) = choices(server, PREFIX * 6, max_tokens=4)
    with serving(*args, *ON_THE_GPU, env=card(32, blas=True, counts=log)) as server:
        assert_follows(choices(server, PREFIX * 6, max_tokens=4)[0], expected)
    assert counts(log)[-1]["products"] > 0


@pytest.mark.parametrize("mode", [(), ("--batch-invariant",)], ids=str)
def test_decode_splits_a_long_context(mode, warp_size, chat_model):
    args, prompts = (chat_model, "--max-model-len", 512), [PREFIX * 6, PREFIX[:5], PREFIX[::-1] * 3]
    with serving(*args, "-d", "cpu") as server:
        expected = choices(server, prompts, max_tokens=6)
    with serving(*args, *ON_THE_GPU, *mode, env=card(warp_size, multiprocessors=40)) as server:
        for ours, on_cpu in zip(choices(server, prompts, max_tokens=6), expected, strict=True):
            assert_follows(ours, on_cpu)


def test_batch_invariant_answers_do_not_move_with_their_company(warp_size, chat_model):
    args = (*ON_THE_GPU, "--batch-invariant", "--max-model-len", 160)
    with serving(chat_model, *args, env=card(warp_size)) as server:
        together = choices(server, PROMPTS, max_tokens=8)
    with serving(chat_model, *args, env=card(warp_size, seed=2)) as server:
        assert [choices(server, prompt, max_tokens=8)[0] for prompt in PROMPTS] == together


def test_a_model_that_does_not_fit_is_told_what_would(tmp_path):
    model = save_model(tmp_path, num_hidden_layers=8, intermediate_size=2048)
    command = ("bench", model, *ON_THE_GPU, "-p", 4, "-n", 0, "-r", 1, "--max-batch-tokens", 16)
    log = tmp_path / "counts"
    triga(*command, env=card(32, counts=log))
    cramped = card(32, memory=counts(log)[-1]["peak_bytes"] - 6_000_000)

    message = refusal(*command, env=cramped)
    assert re.search(r"need [\d.]+ \w+.* EMU0 .* [\d.]+ \w+ is free", message), message
    assert "--ngl" in message, message
    layers = int(re.search(r"--ngl (\d+)", message)[1])
    assert triga(*command, "--ngl", layers, env=cramped)["ran_on"]["EMU0"] > 0
    assert "--ngl" in refusal(*command, "--ngl", layers + 1, env=cramped)


@pytest.mark.parametrize("failure", ["launch", "wait"])
def test_a_device_error_ends_its_requests(failure, chat_model, tmp_path):
    args, log = (chat_model, *ON_THE_GPU, "--max-model-len", 160), tmp_path / "counts"
    with serving(*args, env=card(32, counts=log)) as server:
        assert complete(server, PREFIX, max_tokens=2).status == 200
    so_far = counts(log)[-1]["kernels" if failure == "launch" else "waits"]

    with serving(*args, env=card(32, **{f"fail_{failure}": so_far + 3})) as server:
        assert complete(server, PREFIX, max_tokens=2).status == 200
        for _ in range(2):  # it was named, so the CPU does not take over
            reply = complete(server, PROMPTS)
            assert reply.status >= 500
            assert "EMU0" in reply.error(reply.status)["message"]
        wait_until_idle(server)


def test_an_error_while_loading_names_the_card(chat_model):
    assert "EMU0" in refusal("infer", chat_model, "-p", "Hi", *ON_THE_GPU, env=card(32, fail_launch=1))
