"""Which files of a repository a pull fetches."""

import json

import pytest
from hub.samples import MODEL, NAME, WEIGHTS, files_in, ggufs, listed, pulled, write_files
from support.programs import refusal, run, triga

INDEX = "model.safetensors.index.json"
SMALL = {path: content for path, content in MODEL.items() if path != WEIGHTS}


def index_of(*shards):
    return json.dumps({"weight_map": {f"tensor{i}": shard for i, shard in enumerate(shards)}}).encode()


def test_only_the_files_that_a_model_needs(hub):
    needed = MODEL | {
        "generation_config.json": b"{}",
        "tokenizer_config.json": b"{}",
        "chat_template.jinja": b"",
        "modules.json": b"[]",
        "1_Pooling/config.json": b"{}",
        "additional_chat_templates/tool use #1.jinja": b"{{ tools }}",
    }
    others = ["README.md", "pytorch_model.bin", "onnx/config.json", "consolidated.safetensors", "m-Q4_0.gguf"]
    commit = hub.publish(NAME, needed | dict.fromkeys(others, b"x"))
    model = triga("pull", NAME)
    assert files_in(model["path"]) == needed
    assert hub.fetched() <= set(needed)
    assert (model["name"], model["commit"], model["state"]) == (NAME, commit, "ready")
    assert model["size"] == sum(map(len, needed.values()))


def test_shards_are_those_that_the_index_names(hub):
    needed = SMALL | {INDEX: index_of("a.safetensors", "b.safetensors", "a.safetensors")}
    needed |= {"a.safetensors": b"same", "b.safetensors": b"same"}
    hub.publish(NAME, needed | {"consolidated.safetensors": b"x"})
    assert files_in(pulled(NAME)) == needed


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (SMALL | {"pytorch_model.bin": b"x"}, "only as pytorch_model.bin"),
        (SMALL | {INDEX: index_of("a.safetensors", "b.safetensors"), "a.safetensors": b"x"}, "b.safetensors"),
        (SMALL | {INDEX: index_of("../a.safetensors")}, "../a.safetensors"),
        (SMALL | {"model-00001-of-00002.safetensors": b"x"}, f"no {INDEX}"),
        (SMALL | {INDEX: b"{}"}, "no weight_map"),
        (SMALL | {INDEX: b"<html>"}, "not valid JSON"),
        ({"adapter_model.safetensors": b"x"}, "no config.json"),
        (ggufs("mmproj-Q8_0.gguf"), "holds no model"),
        (ggufs("m-Q4_0-00001-of-00003.gguf", "m-Q4_0-00003-of-00003.gguf"), "m-Q4_0-00002-of-00003.gguf"),
        (ggufs("m-Q5_K_M.gguf", "m-f16.gguf"), "Q5_K_M, F16"),
        (ggufs("big-Q4_0.gguf", "small-Q4_0.gguf", "big-Q8_0.gguf"), "big-Q4_0, small-Q4_0"),
        ({}, "holds no model"),
    ],
)
def test_refused_before_any_download(hub, store, files, cause):
    hub.publish(NAME, files)
    assert cause in refusal("pull", NAME)
    assert hub.fetched() <= {INDEX}
    assert not list(store.iterdir())


@pytest.mark.parametrize(
    ("paths", "tag"),
    [
        (["m-Q4_0.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf", "m-Q4_0_4_4.gguf"], "Q4_0"),
        (["m.q4_k_m.gguf", "m.q8_0.gguf", "m-UD-Q4_K_M.gguf"], "Q4_K_M"),
        (["m-Q8_0.gguf", "m-F16.gguf", "mmproj-m-Q4_0.gguf"], "Q8_0"),
        (["m-bf16.gguf", "m.mmproj-f16.gguf", "imatrix.gguf"], "BF16"),
        (["my model.gguf"], "my_model"),
    ],
)
def test_the_default_gguf_is_named(hub, paths, tag):
    hub.publish(NAME, SMALL | ggufs(*paths))
    assert f"using {NAME}:{tag}\n" in run("pull", NAME).stderr.decode()
    assert hub.fetched() == {paths[0], *(path for path in paths if "mmproj" in path)}
    assert listed()[f"{NAME}:{tag}"]["path"].endswith(paths[0])


@pytest.mark.parametrize(
    ("tag", "path"),
    [("q8_0", "big-Q8_0.gguf"), ("big-Q8_0", "big-Q8_0.gguf"), ("small-q4_0", "small-Q4_0.gguf")],
)
def test_a_tag_is_a_format_or_a_file_name(hub, tag, path):
    hub.publish(NAME, MODEL | ggufs("big-Q4_0.gguf", "small-Q4_0.gguf", "big-Q8_0.gguf"))
    assert pulled(f"{NAME}:{tag}").name == path
    assert hub.fetched() == {path}


def test_an_unknown_tag_lists_those_on_offer(hub):
    assert "no GGUF files, so no tag Q4_0" in refusal("pull", f"{NAME}:Q4_0")
    hub.publish(NAME, ggufs("m-Q4_0.gguf", "m-Q8_0.gguf", "mmproj-F16.gguf"))
    assert refusal("pull", f"{NAME}:F16").endswith("no tag F16. It offers: Q4_0, Q8_0\n")


@pytest.mark.parametrize(
    ("taken", "others"),
    [
        (["m-Q4_0.gguf", "mmproj-F16.gguf"], ["mmproj-BF16.gguf", "mmproj-F32.gguf", "m-Q8_0.gguf"]),
        (["m-Q4_0.gguf", "mmproj-m-Q8_0.gguf"], ["n-Q8_0.gguf", "mmproj-n-f16.gguf"]),
        (["m-Q4_0.gguf", "mmproj-model-f16-4B.gguf"], ["draft-Q8_0.gguf"]),
        (["Q4_0/m-Q4_0.gguf", "mmproj-F16.gguf"], ["old/mmproj-m-F16.gguf"]),
        (["m-Q4_0.gguf"], ["n-Q8_0.gguf", "mmproj-n-f16.gguf"]),
        (["m-Q4_0.gguf"], ["mmproj-a.gguf", "mmproj-b.gguf"]),
    ],
)
def test_a_gguf_comes_with_its_mmproj(hub, taken, others):
    hub.publish(NAME, ggufs(*taken, *others))
    assert str(pulled(NAME)).endswith(taken[0])
    assert hub.fetched() == set(taken)


def test_pulling_again_adds_the_mmproj(hub):
    hub.publish(NAME, ggufs("m-Q4_0.gguf"))
    first = pulled(NAME).stat()
    both = ggufs("m-Q4_0.gguf", "mmproj-m-F16.gguf")
    hub.publish(NAME, both)
    model = pulled(NAME)
    assert files_in(model.parent) == both
    assert model.stat().st_ino == first.st_ino


@pytest.mark.parametrize("source", [".", "m-Q4_0.gguf"])
def test_a_local_import_guesses_no_mmproj(tmp_path, source):
    folder = write_files(tmp_path / "downloads", ggufs("m-Q4_0.gguf", "mmproj-F16.gguf"))
    pull = ["mine", "--model-hub", "localfs", "--local-path", folder / source]
    assert files_in(pulled(*pull).parent) == ggufs("m-Q4_0.gguf", "mmproj-F16.gguf")
    write_files(folder, ggufs("n-Q8_0.gguf"))
    assert 'leaving out "mmproj-F16.gguf"' in run("pull", *pull).stderr.decode()
    assert files_in(pulled(*pull).parent) == ggufs("m-Q4_0.gguf")


def test_a_split_gguf_comes_whole(hub):
    parts = ggufs(*(f"Q4_0/m-0000{i}-of-00003.gguf" for i in (3, 1, 2)))
    hub.publish(NAME, parts | ggufs("Q8_0/m-00001-of-00001.gguf"))
    first = pulled(NAME)
    assert first.name == "m-00001-of-00003.gguf"
    assert files_in(first.parents[1]) == parts


@pytest.mark.parametrize(
    "path", ["../m-Q4_0.gguf", "a/../../m-Q4_0.gguf", "..\\m-Q4_0.gguf", "{}/m-Q4_0.gguf"]
)
def test_a_path_that_leaves_the_folder(hub, tmp_path, path):
    hub.publish(NAME, ggufs(path.format(tmp_path)))
    assert "outside the model's folder" in refusal("pull", NAME)
    assert not hub.fetched()
