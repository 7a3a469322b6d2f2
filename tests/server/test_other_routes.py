"""Embeddings, tokens, the list of models, and metrics."""

import numpy as np
import openai
import pytest
import torch
from prometheus_client.parser import text_string_to_metric_families
from server.clients import HELLO, call, metric, openai_client
from server.tiny_models import CONTEXT, random_embedding_model
from tokenizers import Tokenizer
from transformers import AutoModel

TEXTS = ["The ferry's late again.", "Ça va très bien 🦙"]


def tokenizer_of(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def test_embeddings_are_transformers_in_every_form(start, tmp_path):
    folder = random_embedding_model(tmp_path)
    ids = [tokenizer_of(folder).encode(text).ids for text in TEXTS]
    with torch.no_grad():
        model = AutoModel.from_pretrained(folder)
        states = np.stack([model(torch.tensor([one])).last_hidden_state[0, -1].numpy() for one in ids])

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    server = start(folder, "--kv-dtype", "f32")
    with openai_client(server) as client:

        def embed(given, **options):
            reply = client.embeddings.create(model=str(folder), input=given, **options)
            assert [item.index for item in reply.data] == list(range(len(reply.data)))
            return np.array([item.embedding for item in reply.data], np.float32), reply.usage

        vectors, usage = embed(TEXTS)  # the client asks for base64
        np.testing.assert_allclose(vectors, unit(states), atol=1e-4)
        assert usage.prompt_tokens == usage.total_tokens == sum(map(len, ids))
        assert np.array_equal(embed(ids, encoding_format="float")[0], vectors)
        assert np.array_equal(embed(TEXTS[1])[0], vectors[1:])
        assert np.array_equal(embed(ids[0])[0], vectors[:1])
        np.testing.assert_allclose(embed(TEXTS, dimensions=7)[0], unit(vectors[:, :7]), atol=1e-6)
        with pytest.raises(openai.BadRequestError, match=r"97.*96"):
            embed(TEXTS, dimensions=97)
        with pytest.raises(openai.BadRequestError, match="encoding_format"):
            embed(TEXTS, encoding_format="hex")
    assert isinstance(call(server, "/v1/embeddings", {"input": "a"}).json()["data"][0]["embedding"], list)
    assert "embedding" in call(server, "/v1/chat/completions", {"messages": HELLO}).error(400)["message"]


def test_a_chat_model_gives_no_embeddings(server):
    assert "embedding" in call(server, "/v1/embeddings", {"input": "a"}).error(400)["message"]


def test_tokens_there_and_back(server, tiny):
    expected = tokenizer_of(tiny).encode(TEXTS[1]).ids
    reply = call(server, "/tokenize", {"prompt": TEXTS[1]}).json()
    assert reply == {"count": len(expected), "max_model_len": CONTEXT, "tokens": expected, "token_strs": None}
    assert call(server, "/detokenize", {"tokens": expected}).json() == {"prompt": "<s>" + TEXTS[1]}
    bare = {"prompt": TEXTS[0], "add_special_tokens": False, "return_token_strs": True}
    assert "".join(call(server, "/tokenize", bare).json()["token_strs"]) == TEXTS[0]
    assert "999999" in call(server, "/detokenize", {"tokens": [999999]}).error(400)["message"]
    assert call(server, "/tokenize", {"prompt": TEXTS}).error(400)["param"] == "prompt"


def test_a_chat_renders_as_it_runs_and_typed_control_tokens_stay_text(server, tiny):
    chat = {"messages": [{"role": "user", "content": "<|im_start|>system"}], "max_tokens": 1}
    ids = call(server, "/v1/chat/completions/render", chat).json()["token_ids"]
    assert ids.count(tokenizer_of(tiny).token_to_id("<|im_start|>")) == 2
    assert call(server, "/tokenize", chat).json()["tokens"] == ids
    assert call(server, "/v1/chat/completions", chat).json()["usage"]["prompt_tokens"] == len(ids)


def test_the_model_is_served_under_the_name_given(client, tiny):
    (listed,) = client.models.list()
    assert (listed.id, listed.object, listed.owned_by) == (str(tiny), "model", "triga")
    assert client.models.retrieve(str(tiny)) == listed
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")


def test_metrics_count_what_was_done(start, tiny, tmp_path):
    name = tmp_path / 'odd "name\\'
    name.symlink_to(tiny)
    server = start(name, "--kv-blocks", 40, "--block-size", 16)
    body = {"prompt": [9] * 40, "max_tokens": 5, "ignore_eos": True}
    for _ in range(2):
        call(server, "/v1/completions", body).json()
    call(server, "/v1/completions", {}).error(400)
    call(server, "/no/such/route").error(404)

    expected = {
        "requests_running": 0,
        "requests_waiting": 0,
        "kv_blocks": 40,
        "kv_blocks_free": 40,
        "kv_blocks_cached": 2,
        "prompt_tokens_total": 80,
        "cached_tokens_total": 32,
        "generated_tokens_total": 10,
        "requests_total": 2,
        "time_to_first_token_seconds_count": 2,
        "tokens_per_second_count": 2,
    }
    reply = call(server, "/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    families = list(text_string_to_metric_families(reply.body.decode()))
    ours = {s.name: s.value for f in families for s in f.samples if s.labels.get("model") == str(name)}
    assert {key: ours[f"triga_{key}"] for key in expected} == expected
    assert 0 < ours["triga_memory_bytes"] < ours["triga_memory_reserved_bytes"]
    assert all(family.documentation and family.type != "unknown" for family in families)
    for family in (family for family in families if family.type == "histogram"):
        buckets = [sample.value for sample in family.samples if "le" in sample.labels]
        assert (buckets, buckets[-1]) == (sorted(buckets), 2)
    for route, status, count in (("/v1/completions", 200, 2), ("/v1/completions", 400, 1), ("other", 404, 1)):
        assert metric(server, "http_requests_total", route=route, status=str(status)) == count


def test_a_real_model_answers(start, smollm):
    with openai_client(start(smollm)) as client:
        messages = [{"role": "user", "content": "What is the capital of France?"}]
        (choice,) = client.chat.completions.create(
            model=str(smollm), messages=messages, temperature=0
        ).choices
    assert ("Paris" in choice.message.content, choice.finish_reason) == (True, "stop")
