"""What a MODEL argument comes to mean."""

import socket
import subprocess

import pytest
from hub.mock_hub import answer, cut
from hub.samples import (
    MODEL,
    NAME,
    RESOLVER,
    WEIGHTS,
    files_in,
    fill_cache,
    ggufs,
    listed,
    pulled,
    resolve,
    write_files,
)


def failure(model):
    done = subprocess.run([RESOLVER, model], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_paths(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = write_files(tmp_path / NAME, MODEL | ggufs("m.gguf"))
    (tmp_path / "a link").symlink_to(folder)
    for model in [folder, f"{folder}/", f"~/{NAME}", NAME, "a link"]:
        assert resolve(model).resolve() == folder
    assert resolve(folder / "m.gguf") == folder / "m.gguf"
    assert "Name its folder" in failure(folder / WEIGHTS)
    assert not hub.requests


def test_a_split_and_a_folder_of_ggufs(tmp_path):
    folder = write_files(
        tmp_path / "m", ggufs("m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "mmproj.gguf")
    )
    assert resolve(folder / "m-00002-of-00002.gguf") == resolve(folder) == folder / "m-00001-of-00002.gguf"
    write_files(folder, ggufs("other.gguf"))
    assert "holds 2 models" in failure(folder)


@pytest.mark.parametrize(
    "model",
    ["./acme/Tiny", "acme/Tiny/", "a/b/c", "acme/tiny.gguf", "models/lama", "lama", "my models/a", "lost"],
)
def test_a_mistyped_path_is_not_downloaded(hub, tmp_path, model):
    (tmp_path / "models").mkdir()
    (tmp_path / "lost").symlink_to("nowhere")
    assert model in failure(model)
    assert not hub.requests


def test_pulled_on_first_use_and_then_without_the_network(hub):
    folder = resolve(NAME)
    assert files_in(folder) == MODEL
    hub.requests.clear()
    assert resolve(NAME.lower()) == resolve(f"https://huggingface.co/{NAME}") == folder
    assert not hub.requests


def test_no_tag_means_the_default_whatever_else_is_stored(hub, monkeypatch):
    hub.publish(NAME, ggufs("m-Q4_0.gguf", "m-Q8_0.gguf"))
    assert resolve(f"{NAME}:Q8_0").name == "m-Q8_0.gguf"
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        assert f"The store has {NAME}:Q8_0" in failure(NAME)
    assert resolve(NAME).name == "m-Q4_0.gguf"
    hub.requests.clear()
    assert resolve(NAME) == resolve(f"{NAME}:q4_0")
    assert not hub.requests


def test_a_local_model_by_its_name(hub, tmp_path):
    copy = pulled("mine", "--model-hub", "localfs", "--local-path", write_files(tmp_path / "m", MODEL))
    assert resolve("mine") == copy
    (copy / WEIGHTS).write_bytes(b"cut")
    assert f"{WEIGHTS} has 3 bytes" in failure("mine")
    assert not hub.requests


def test_a_tokenizer_needs_no_weights(hub):
    assert set(files_in(resolve(NAME, "--no-weights"))) == {"config.json", "tokenizer.json"}
    assert listed()[NAME]["state"] == "tokenizer-only"
    hub.requests.clear()
    resolve(NAME, "--no-weights")
    assert not hub.requests
    folder = resolve(NAME)
    assert (files_in(folder), hub.fetched()) == (MODEL, {WEIGHTS})
    assert resolve(NAME, "--no-weights") == folder


def test_a_tokenizer_leaves_unfinished_weights_to_resume(hub):
    hub.spoil(WEIGHTS, cut(1000), answer(404))
    failure(NAME)
    resolve(NAME, "--no-weights")
    assert files_in(resolve(NAME)) == MODEL
    assert hub.offsets(WEIGHTS) == [0, 1000, 1000]


def test_offline_the_cache_is_read_in_place(hub, cache, store, monkeypatch):
    snapshot = fill_cache(cache, NAME, MODEL)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert resolve(NAME) == snapshot
    assert (hub.requests, files_in(store)) == ([], {})


def test_the_cache_stands_in_for_a_hub_that_is_out_of_reach(cache, monkeypatch):
    snapshot = fill_cache(cache, NAME, MODEL)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert resolve(NAME) == snapshot
