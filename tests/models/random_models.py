"""Small models with random weights, built and run by transformers."""

import json

import numpy as np
import torch
from support.programs import triga
from transformers import AutoConfig, AutoModelForCausalLM

EXACT = ("--weight-dtype", "f32", "--kv-dtype", "f32")
SHAPE = {
    "vocab_size": 301,
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
IDS = np.random.default_rng(0).integers(0, SHAPE["vocab_size"], 150).tolist()


def random_model(family, **changes):
    """Norms and biases are random too, so that leaving one out shows."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **(SHAPE | changes))).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=parameter.shape[-1] ** -0.5)
        if parameter.dim() == 1:
            parameter.data = 3 * parameter.data + 0.5
    return model


def expected_logits(model, ids=IDS):
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].numpy()


def our_logits(model, folder, *args, ids=IDS, env=None):
    out = folder / "logits.npy"
    triga("score", model, "--ids", "-", "--logits", out, *args, stdin=json.dumps(ids).encode(), env=env)
    return np.load(out)


def worst_error(actual, expected):
    """Of any position, as a share of its norm."""
    assert actual.shape == expected.shape
    return np.max(np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1))
