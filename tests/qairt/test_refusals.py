"""Damaged copies of a bundle that runs. Each is refused by name."""

import contextlib
import json
import shutil

import pytest
from server.clients import call
from server.serving import serving
from support.programs import refusal, triga

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("simulator")]

SHARDS = ["tiny_part_1_of_2.bin", "tiny_part_2_of_2.bin"]
ONE_TOKEN = ("-p", "Hi", "--max-tokens", 1)


def assert_refused(folder, *words):
    message = refusal("infer", folder, *ONE_TOKEN)
    assert all(word in message for word in words), message


@contextlib.contextmanager
def edited(file):
    document = json.loads(file.read_text())
    yield document
    file.write_text(json.dumps(document))


def cut(file, share):
    content = file.read_bytes()
    file.write_bytes(content[: int(len(content) * share)])


@pytest.mark.parametrize("name", [*SHARDS, "metadata.json", "tokenizer.json"])
def test_a_missing_file(bundle_copy, name):
    (bundle_copy / name).unlink()
    assert_refused(bundle_copy, name, "missing")


@pytest.mark.parametrize("share", [0.0001, 0.5, 0.9999])
@pytest.mark.parametrize("shard", SHARDS)
def test_a_shard_that_is_cut_off(bundle_copy, shard, share):
    cut(bundle_copy / shard, share)
    assert_refused(bundle_copy, shard, "cut off")


def test_a_shard_that_is_cut_off_after_it_has_run(bundle_copy):
    triga("infer", bundle_copy, *ONE_TOKEN)
    cut(bundle_copy / SHARDS[1], 0.5)
    assert_refused(bundle_copy, SHARDS[1], "cut off")


def test_an_embedding_table_that_is_cut_off(embeddings_bundle, tmp_path):
    folder = shutil.copytree(embeddings_bundle.folder, tmp_path / "bundle")
    cut(folder / "embedding_weights.raw", 0.5)
    assert_refused(folder, "embedding_weights.raw", "cut off")


def test_a_shard_of_another_bundle(bundle_copy, embeddings_bundle):
    shutil.copy(embeddings_bundle.folder / SHARDS[1], bundle_copy)
    assert_refused(bundle_copy, SHARDS[1], "has no graph named")


@pytest.mark.parametrize(
    ("side", "tensor", "shape"),
    [
        ("inputs", "past_key_1_in", [2, 1, 32, 87]),
        ("inputs", "position_ids_sin", [1, 1, 8, 8]),
        ("inputs", "/model/layers.0/Add_1_output_0", [1, 8, 32]),
        ("outputs", "past_value_1_out", [2, 1, 1, 32]),
        ("outputs", "logits", [1, 8, 7]),
    ],
)
def test_a_shape_that_disagrees_with_the_others(bundle_copy, side, tensor, shape):
    with edited(bundle_copy / "metadata.json") as metadata:
        name, graph = list(metadata["model_files"].items())[-1]
        graph[side][tensor]["shape"] = shape
    assert_refused(bundle_copy, "metadata.json", name, tensor.replace("/", "_").replace(".", "_"))


def test_a_graph_that_only_one_shard_has(bundle_copy):
    with edited(bundle_copy / "metadata.json") as metadata:
        metadata["model_files"].popitem()
    assert_refused(bundle_copy, "metadata.json", SHARDS[1], "8 tokens in a context of 96")


def test_a_context_length_that_no_graph_has(bundle_copy):
    with edited(bundle_copy / "metadata.json") as metadata:
        metadata["genie"]["context_lengths"].append(4096)
    assert_refused(bundle_copy, "metadata.json", "context_lengths", "4096")


def test_logits_without_their_scale(bundle_copy):
    with edited(bundle_copy / "metadata.json") as metadata:
        for graph in metadata["model_files"].values():
            graph["outputs"].get("logits", {}).pop("quantization_parameters", None)
    assert_refused(bundle_copy, "metadata.json", "logits", "quantization_parameters")


@pytest.mark.parametrize("graph", [0, -1], ids=["bound by order", "bound by name"])
def test_tensors_in_another_order_are_never_mixed_up(bundle_copy, graph):
    """cos and sin have one shape, so only their names tell them apart."""
    greedy = ("-p", "Hi " * 24, "--raw", "--temperature", 0, "--max-tokens", 4)
    expected = triga("infer", bundle_copy, *greedy)["token_ids"]
    with edited(bundle_copy / "metadata.json") as metadata:
        entry = list(metadata["model_files"].values())[graph]
        swapped = {"position_ids_cos": "position_ids_sin", "position_ids_sin": "position_ids_cos"}
        entry["inputs"] = {swapped.get(name, name): tensor for name, tensor in entry["inputs"].items()}
    if graph == 0:
        assert_refused(bundle_copy, SHARDS[0], "position_ids_cos")
    else:
        assert triga("infer", bundle_copy, *greedy)["token_ids"] == expected


def test_shards_in_the_wrong_order(bundle_copy):
    with edited(bundle_copy / "genie_config.json") as config:
        config["dialog"]["engine"]["model"]["binary"]["ctx-bins"].reverse()
    assert_refused(bundle_copy, "genie_config.json", SHARDS[1])


def test_a_vocabulary_that_is_not_that_of_the_logits(bundle_copy):
    with edited(bundle_copy / "genie_config.json") as config:
        config["dialog"]["context"]["n-vocab"] = 151936
    assert_refused(bundle_copy, "genie_config.json", "n-vocab", "151936")


@pytest.mark.parametrize("absolute", [False, True])
def test_a_path_that_leaves_the_bundle(bundle_copy, absolute):
    outside = (bundle_copy / SHARDS[1]).rename(bundle_copy.parent / SHARDS[1])
    with edited(bundle_copy / "genie_config.json") as config:
        path = str(outside) if absolute else f"../{SHARDS[1]}"
        config["dialog"]["engine"]["model"]["binary"]["ctx-bins"][1] = path
    assert_refused(bundle_copy, "genie_config.json", path[:40], "not a file inside the model's folder")


def test_a_link_that_leaves_the_bundle(bundle_copy):
    shard = bundle_copy / SHARDS[1]
    shard.symlink_to(shard.rename(bundle_copy.parent / SHARDS[1]))
    assert_refused(bundle_copy, SHARDS[1], "leaves the bundle")


def test_a_server_outlives_a_bundle_that_does_not_load(tiny_bundle, bundle_copy):
    cut(bundle_copy / SHARDS[1], 0.5)
    for name, folder in (("local/whole", tiny_bundle.folder), ("local/cut", bundle_copy)):
        triga("pull", name, "--model-hub", "localfs", "--local-path", folder)
    with serving() as server:
        refused, answered = (
            call(server, "/v1/completions", {"model": name, "prompt": "Hi", "max_tokens": 2})
            for name in ("local/cut", "local/whole")
        )
    assert SHARDS[1] in refused.error(500)["message"]
    assert answered.json()["usage"]["completion_tokens"] == 2
