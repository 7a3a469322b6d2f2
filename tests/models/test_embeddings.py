"""Embedding models in sentence-transformers' layout, against transformers' hidden states."""

import json
import shutil
import urllib.request

import numpy as np
import pytest
import torch
from models.random_models import EXACT, IDS, random_model
from server.serving import serving
from support.programs import refusal, triga

POOLINGS = {
    "lasttoken": ({"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": False}, lambda rows: rows[-1]),
    "mean": ({"pooling_mode": "mean"}, lambda rows: rows.mean(0)),
    "cls": ({"pooling_mode_cls_token": True}, lambda rows: rows[0]),
}


def write_model(folder, pooling, *modules):
    """As Qwen3-Embedding is stored: with no head, and no "model." before its tensors' names."""
    model = random_model("qwen3", head_dim=16).model
    model.save_pretrained(folder)
    kinds = ["Transformer", "Pooling", *modules, "Normalize"]
    listed = [
        {"path": f"{i}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for i, kind in enumerate(kinds)
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    return model


def embed(server, inputs):
    body = json.dumps({"input": inputs}).encode()
    request = urllib.request.Request(
        f"{server.url}/v1/embeddings", body, {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as reply:
        return [item["embedding"] for item in json.load(reply)["data"]]


def test_the_message_modality_puts_a_text_through_the_template(smollm, tmp_path):
    write_model(tmp_path, {"pooling_mode": "mean"})
    shutil.copy(smollm / "tokenizer.json", tmp_path)
    template = "[{{ messages[0].content }}]{% if add_generation_prompt %}!{% endif %}"
    (tmp_path / "chat_template.jinja").write_text(template)
    modalities = {"modality_config": {"message": {"format": "flat"}}}
    (tmp_path / "sentence_bert_config.json").write_text(json.dumps(modalities))
    with serving(tmp_path) as server:
        assert embed(server, ["7"]) == embed(server, [triga("tokenize", tmp_path, "-p", "[7]")["ids"]])


@pytest.mark.parametrize("name", POOLINGS)
def test_the_declared_pooling_is_applied(name, smollm, tmp_path):
    config, pool = POOLINGS[name]
    model = write_model(tmp_path, config)
    shutil.copy(smollm / "tokenizer.json", tmp_path)
    inputs = [IDS, IDS[:1], IDS[:70]]
    with serving(tmp_path, *EXACT) as server:
        ours = embed(server, inputs)
    with torch.no_grad():
        pooled = [pool(model(torch.tensor([ids])).last_hidden_state[0]) for ids in inputs]
    np.testing.assert_allclose(ours, [vector / vector.norm() for vector in pooled], atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "modules", "cause"),
    [
        ({"pooling_mode_max_tokens": True}, [], "pooling_mode_max_tokens"),
        ({"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": True}, [], "2 pooling modes"),
        ({"pooling_mode": "mean"}, ["Dense"], "Dense"),
        ({"pooling_mode": "mean"}, [], "only gives embeddings"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(pooling, modules, cause, tmp_path):
    write_model(tmp_path, pooling, *modules)
    assert cause in refusal("score", tmp_path, "--ids", "-", stdin=b"[1, 2]")
