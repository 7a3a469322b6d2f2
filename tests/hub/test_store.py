"""Updates, imports, listing and removal, the Hugging Face cache, and the format on disk."""

import shutil
from pathlib import Path

import pytest
from hub.mock_hub import answer, cut
from hub.samples import (
    MODEL,
    NAME,
    REVISED,
    WEIGHTS,
    files_in,
    fill_cache,
    ggufs,
    listed,
    pulled,
    write_files,
)
from support.programs import refusal, run, triga

OFFLINE = {"HF_HUB_OFFLINE": "1"}

# Users have such stores. Add to this, but never change it.
VERSION_1_STORE = {
    "store.json": b'{"version": 1}\n',
    "models/acme--tiny/model.json": b"""{
        "name": "acme/Tiny", "source": "hf", "commit": "0123456789abcdef0123456789abcdef01234567",
        "pulled_at": "2026-01-02T03:04:05Z", "default": true, "weights": true, "generation": 3, "gguf": "",
        "files": [{"path": "config.json", "size": 2}, {"path": "model.safetensors", "size": 7}]}""",
    "models/acme--tiny/3/config.json": b"{}",
    "models/acme--tiny/3/model.safetensors": b"weights",
    "models/mine@q4_0/model.json": b"""{
        "name": "mine:Q4_0", "source": "localfs", "commit": "", "pulled_at": "2026-01-02T03:04:05Z",
        "default": false, "weights": true, "generation": 1, "gguf": "m.gguf", "from a later release": 1,
        "files": [{"path": "m.gguf", "size": 4}]}""",
    "models/mine@q4_0/1/m.gguf": b"GGUF",
}


def pull_local(name, path):
    return pulled(name, "--model-hub", "localfs", "--local-path", path)


def test_a_version_1_store_opens(hub, store):
    write_files(store, VERSION_1_STORE)
    assert [(name, model["state"], model["size"], model["path"]) for name, model in listed().items()] == [
        ("acme/Tiny", "ready", 9, f"{store}/models/acme--tiny/3"),
        ("mine:Q4_0", "ready", 4, f"{store}/models/mine@q4_0/1/m.gguf"),
    ]
    assert files_in(store) == VERSION_1_STORE
    assert files_in(pulled(NAME)) == MODEL
    assert triga("remove", "mine") == {"removed": "mine:Q4_0", "size": 4}


@pytest.mark.parametrize("command", [["list"], ["pull", NAME], ["remove", NAME]])
def test_a_newer_store_is_refused_untouched(store, command):
    files = VERSION_1_STORE | {"store.json": b'{"version": 2}'}
    write_files(store, files)
    assert "format version 2" in refusal(*command)
    assert files_in(store) == files


def test_the_default_place(tmp_path):
    env = {"TRIGA_HOME": "", "HOME": tmp_path}
    assert triga("list", env=env)["models"] == []
    assert not (tmp_path / ".local").exists()
    assert pulled(NAME, env=env).is_relative_to(tmp_path / ".local/share/triga")
    assert pulled(NAME, env=env | {"XDG_DATA_HOME": tmp_path / "data"}).is_relative_to(
        tmp_path / "data/triga"
    )
    assert pulled(NAME, env=env | {"TRIGA_HOME": "~/my models/"}).is_relative_to(tmp_path / "my models")


def test_a_second_pull_fetches_only_what_changed(hub):
    old = pulled(NAME)
    hub.requests.clear()
    commit = hub.publish(NAME, MODEL | {"README.md": b"new"})
    assert pulled(NAME.upper()) == old
    assert (hub.fetched(), listed()[NAME.upper()]["commit"]) == (set(), commit)

    changed = MODEL | {"config.json": b"{}"}
    hub.publish(NAME, changed)
    assert files_in(pulled(NAME)) == changed
    assert hub.fetched() == {"config.json"}
    assert not old.exists()


def test_a_failed_update_leaves_the_old_copy(hub):
    pulled(NAME)
    before = listed()
    hub.publish(NAME, REVISED | {"config.json": b"{}"})
    hub.spoil(WEIGHTS, cut(1000), answer(404))
    refusal("pull", NAME)
    assert listed() == before
    assert files_in(before[NAME]["path"]) == MODEL


def test_a_pull_repairs_a_changed_byte():
    (pulled(NAME) / WEIGHTS).write_bytes(REVISED[WEIGHTS])
    assert files_in(pulled(NAME)) == MODEL


def edit_manifest(old, new):
    def edit(files):
        manifest = files.parent / "model.json"
        manifest.write_text(manifest.read_text().replace(old, new))

    return edit


DAMAGE = {
    "manifest cut off": lambda files: (files.parent / "model.json").write_text('{"name'),
    "manifest missing": lambda files: (files.parent / "model.json").unlink(),
    "wrong type": edit_manifest('"generation": 1', '"generation": "1"'),
    "path outside": edit_manifest('"config.json"', '"../1/config.json"'),
    "file cut off": lambda files: (files / WEIGHTS).write_bytes(b"x"),
    "files missing": shutil.rmtree,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_damaged_entry(hub, store, damage):
    hub.publish("acme/other", MODEL)
    pulled("acme/other")
    DAMAGE[damage](pulled(NAME))
    other, damaged = listed().values()
    assert (other["state"], damaged["state"], damaged["path"]) == ("ready", "damaged", None)
    assert (other["runtime"], damaged["runtime"]) == ("triga", None)
    assert damaged["problem"] in run("list").stdout.decode()
    triga("remove", NAME)
    assert [path.name for path in (store / "models").iterdir()] == ["acme--other"]

    DAMAGE[damage](pulled(NAME))
    assert files_in(pulled(NAME)) == MODEL


def test_remove_needs_a_tag_only_to_choose(hub):
    hub.publish(NAME, ggufs("m-Q4_0.gguf", "m-Q8_0.gguf"))
    pulled(NAME)
    pulled(f"{NAME}:Q8_0")
    assert f"{NAME}:Q4_0, {NAME}:Q8_0" in refusal("remove", NAME)
    triga("remove", f"{NAME}:q4_0")
    assert f"no model named {NAME}:Q4_0" in refusal("remove", f"{NAME}:Q4_0")
    triga("remove", NAME)
    assert not listed()


def test_remove_frees_an_unfinished_pull(hub, store):
    hub.spoil(WEIGHTS, cut(1000), answer(404))
    refusal("pull", NAME)
    triga("remove", NAME)
    assert not list(store.glob("models/*"))


def test_a_users_own_files_are_never_removed(store, tmp_path):
    own = write_files(store / "models/llama", MODEL)
    assert "is not a model store" in refusal("pull", NAME)
    assert "no model named" in refusal("remove", "llama")

    write_files(store, {"store.json": b'{"version": 1}'})
    notes = write_files(pulled(NAME).parent, {"notes.txt": b"mine"})
    assert list(listed()) == [NAME]
    for name in ["llama", str(own), "..", "../models", ""]:
        refusal("remove", name)
    triga("remove", NAME)
    assert (files_in(own), files_in(notes), listed()) == (MODEL, {"notes.txt": b"mine"}, {})


def test_a_local_folder_is_copied(hub, tmp_path):
    files = MODEL | {"notes.txt": b"mine", ".git/config": b""}
    folder = write_files(tmp_path / "my modèl", files)
    copy = pull_local("mine", f"{folder}/")
    assert (files_in(copy), listed()["mine"]["source"]) == (MODEL, "localfs")
    triga("remove", "mine")
    assert files_in(folder) == files

    copy = pull_local("mine", folder)
    write_files(folder, REVISED)
    assert files_in(copy) == MODEL
    assert files_in(pull_local("mine", pull_local("mine", folder))) == REVISED
    assert not hub.requests


def test_local_ggufs(tmp_path):
    parts = ggufs("m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf")
    folder = write_files(tmp_path / "ggufs", parts | ggufs("m-Q4_0.gguf"))
    assert pull_local("a", folder).name == "m-Q4_0.gguf"
    assert files_in(pull_local("b:Q8_0", folder).parent) == parts
    assert pull_local("c:v2", folder / "m-Q8_0-00002-of-00002.gguf").name == "m-Q8_0-00001-of-00002.gguf"
    assert list(listed()) == ["a", "b:Q8_0", "c:v2"]


@pytest.mark.parametrize(
    ("path", "cause"), [("absent", "no file or folder"), ("m/config.json", "neither"), ("m", "git lfs pull")]
)
def test_a_bad_local_path(tmp_path, path, cause):
    write_files(tmp_path / "m", MODEL | {WEIGHTS: b"version https://git-lfs.github.com/spec/v1\n"})
    assert cause in refusal("pull", "mine", "--model-hub", "localfs", "--local-path", path)
    assert not listed()


@pytest.mark.parametrize("env", [{}, OFFLINE])
def test_the_hugging_face_cache_is_reused_and_left_alone(hub, cache, env):
    fill_cache(cache, NAME, MODEL)
    before = files_in(cache)
    folder = pulled(NAME, env=env)
    assert (files_in(folder), hub.fetched(), bool(hub.requests)) == (MODEL, set(), not env)

    (folder / "config.json").write_text("edited")
    hub.publish(NAME, REVISED)
    pulled(NAME)
    triga("remove", NAME)
    assert files_in(cache) == before


def test_a_model_outlives_the_cache(hub, tmp_path):
    fill_cache(tmp_path / "elsewhere", NAME, MODEL)
    folder = pulled(NAME, env={"HF_HUB_CACHE": tmp_path / "elsewhere"})
    shutil.rmtree(tmp_path / "elsewhere")
    assert (files_in(folder), hub.fetched()) == (MODEL, set())


def test_a_damaged_file_in_the_cache_is_not_used(hub, cache):
    (fill_cache(cache, NAME, MODEL) / WEIGHTS).write_bytes(REVISED[WEIGHTS])
    assert "is damaged" in refusal("pull", NAME, env=OFFLINE)
    assert files_in(pulled(NAME)) == MODEL
    assert hub.fetched() == {WEIGHTS}


def test_offline_makes_no_request_and_no_downgrade(hub, cache):
    assert "HF_HUB_OFFLINE" in refusal("pull", NAME, env={"HF_HUB_OFFLINE": "True"})
    assert not hub.requests
    hub.publish(NAME, REVISED)
    folder = pulled(NAME, env={"HF_HUB_OFFLINE": "0"})
    hub.requests.clear()
    fill_cache(cache, NAME, MODEL)
    assert Path(triga("pull", NAME, env=OFFLINE)["path"]) == folder
    assert (files_in(folder), hub.requests) == (REVISED, [])
