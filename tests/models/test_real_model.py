"""SmolLM2-135M-Instruct's real weights, against transformers."""

from pydoc_data.topics import topics

import gguf
import numpy as np
import pytest
import torch
from models.random_models import EXACT, expected_logits, our_logits
from support.programs import triga
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast


@pytest.fixture(scope="module")
def tokenizer(smollm):
    return PreTrainedTokenizerFast.from_pretrained(smollm)


@pytest.fixture
def oracle(smollm):
    return AutoModelForCausalLM.from_pretrained(smollm, dtype=torch.float32)


def test_a_greedy_answer_is_that_of_transformers(smollm, tokenizer, oracle):
    question = "Which planet is the largest?"
    chat = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"]
    ids = oracle.generate(torch.tensor([prompt]), max_new_tokens=24, do_sample=False)[0, len(prompt) :]

    result = triga("infer", smollm, "-p", question, "--temperature", 0, "--max-tokens", 24, *EXACT)
    assert (result["prompt_token_ids"], result["token_ids"]) == (prompt, ids.tolist())
    assert result["text"] == tokenizer.decode(ids, skip_special_tokens=True)


# Mean KL divergence, in nats, from f32 arithmetic on the same weights. Applied in PyTorch, an f16 cache costs
# 7e-7 here, and rounding each linear's input to bf16 1.2e-4. Rounding it to int8 costs about 3e-3.
@pytest.mark.parametrize(("weights", "limit"), [("bf16", 1e-5), ("q4_0", 5e-3)])
def test_the_fast_path_is_faithful(weights, limit, smollm, tokenizer, oracle, tmp_path):
    if weights == "bf16" and "avx512bf16" in triga("devices")["devices"][0]["description"]:
        limit = 2e-4
    if weights == "q4_0":
        kind = gguf.GGMLQuantizationType.Q4_0
        for matrix in (p for p in oracle.parameters() if p.dim() == 2):
            matrix.data = torch.from_numpy(gguf.dequantize(gguf.quantize(matrix.data.numpy(), kind), kind))
    ids = tokenizer(topics["calls"]).input_ids[:200]
    expected = torch.from_numpy(expected_logits(oracle, ids)).double().log_softmax(-1)
    ours = our_logits(smollm, tmp_path, "--weight-dtype", weights, ids=ids)
    assert (expected.exp() * (expected - torch.from_numpy(ours).double().log_softmax(-1))).sum(
        -1
    ).mean() < limit
    rechunked = our_logits(
        smollm, tmp_path, "--weight-dtype", weights, "--max-batch-tokens", 7, "-t", 3, ids=ids
    )
    assert np.array_equal(ours, rechunked)
