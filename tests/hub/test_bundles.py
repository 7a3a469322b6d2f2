"""Which files of a QAIRT bundle a pull takes, and what it refuses. Nothing here reads a shard."""

import json
import random
import re

import pytest
from hub.samples import MODEL, NAME, files_in, fill_cache, ggufs, listed, pulled, resolve, write_files
from support.programs import refusal, run

BUNDLE = "acme/npu"
SHARDS = ["part_1_of_2.bin", "part_2_of_2.bin"]
WEIGHTS = {
    name: random.Random(name).randbytes(2000)
    for name in (*SHARDS, "vision_encoder.bin", "embedding_weights.raw", "embed_tokens.npy")
}
UNNEEDED = dict.fromkeys(["README.md", "bundle.zip", "sample_inputs/pixel_values.raw", "old/part.bin"], b"x")


def genie_config(shards=SHARDS, table="embedding_weights.raw", extensions="htp_backend_ext_config.json"):
    engine = {"backend": {"extensions": extensions}, "model": {"binary": {"ctx-bins": shards}}}
    dialog = {"engine": engine, "embedding": {"lut-path": table}}
    return {"genie_config.json": json.dumps({"dialog": dialog}).encode()}


CONFIGS = genie_config() | {
    "metadata.json": b'{"model_id": "tiny", "model_files": {}}',
    "htp_backend_ext_config.json": b"{}",
    "img-enc-htp.json": b"{}",
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b"{}",
    "chat_template.jinja": b"{{ messages }}",
}
FILES = CONFIGS | WEIGHTS


def record(name, size, downloaded=True):
    return {"Name": name, "Downloaded": downloaded, "Size": size}


def geniex(files, *more):
    """As GenieX writes it: the first shard's record has the size of the whole bundle."""
    extras = [record(name, len(content)) for name, content in files.items() if name != SHARDS[0]]
    manifest = {
        "Name": "qualcomm/tiny",
        "ModelType": "llm",
        "PluginId": "qairt",
        "ModelFile": {"N/A": record(SHARDS[0], sum(map(len, files.values())))},
        "MMProjFile": record("", 0, False),
        "TokenizerFile": record("", 0, False),
        "ExtraFiles": [*extras, *more],
    }
    return {"geniex.json": json.dumps(manifest).encode()}


def without(files, name):
    return {path: content for path, content in files.items() if path != name}


@pytest.fixture(params=["hf", "localfs"])
def offer(request, hub, tmp_path):
    """Gives the arguments by which `pull` gets these files."""

    def arguments(files):
        if request.param == "hf":
            hub.publish(BUNDLE, files)
            return [BUNDLE]
        return [BUNDLE, "--model-hub", "localfs", "--local-path", write_files(tmp_path / "bundle", files)]

    return arguments


@pytest.mark.parametrize("manifest", [{}, geniex(FILES)], ids=["bare", "with geniex.json"])
def test_a_bundle_comes_whole(offer, manifest):
    folder = pulled(*offer(FILES | manifest | UNNEEDED))
    assert files_in(folder) == FILES | manifest
    assert resolve(BUNDLE) == folder


def test_list_shows_each_runtime(hub, offer):
    hub.publish("acme/gguf", ggufs("tiny-Q4_0.gguf"))
    for arguments in (offer(FILES), [NAME], ["acme/gguf"]):
        pulled(*arguments)
    runtimes = {BUNDLE: "qairt", NAME: "triga", "acme/gguf:Q4_0": "triga"}
    assert {name: model["runtime"] for name, model in listed().items()} == runtimes
    rows = [line.split() for line in run("list").stdout.decode().splitlines()]
    assert {row[0]: row[-1] for row in rows} == {"NAME": "RUNTIME"} | runtimes


def test_named_files_come_from_wherever_they_lie(offer):
    named = dict.fromkeys(["shards/one.ctx", "tables/rows", "htp/config.json", "prompt.txt"], b"x")
    files = FILES | named | genie_config(["./shards/one.ctx"], "tables/rows", "htp/config.json")
    files |= geniex(FILES, record("prompt.txt", 1))
    assert files_in(pulled(*offer(files))) == files


def test_geniex_json_may_name_what_the_bundle_does_not_need(offer):
    files = FILES | geniex(FILES, record("README.md", 9), record("w8a16.bin", 9, False))
    assert files_in(pulled(*offer(files))) == files


def test_geniex_json_may_give_the_first_shards_own_size(offer):
    manifest = {"ModelFile": {"w4a16": record(SHARDS[0], 2000)}, "ExtraFiles": [record(SHARDS[1], 2000)]}
    files = FILES | {"geniex.json": json.dumps(manifest).encode()}
    assert files_in(pulled(*offer(files))) == files


LEAVES = "a path that leaves the bundle"
REFUSALS = {
    "no shard": (without(FILES, SHARDS[1]), ["genie_config.json of", SHARDS[1], "missing"]),
    "no encoder": (
        without(FILES, "vision_encoder.bin") | geniex(FILES),
        ["geniex.json of", "vision_encoder.bin", "missing"],
    ),
    "empty shard": (FILES | {SHARDS[1]: b""}, [SHARDS[1], "empty"]),
    "cut first shard": (FILES | geniex(FILES) | {SHARDS[0]: b"x" * 1999}, [SHARDS[0], "1999 bytes", "2000"]),
    "cut later shard": (FILES | geniex(FILES) | {SHARDS[1]: b"x" * 1999}, [SHARDS[1], "1999 bytes", "2000"]),
    "shard above": (FILES | genie_config(["../outside.bin"]), ["../outside.bin", LEAVES]),
    "absolute shard": (FILES | genie_config(["/absent/part.bin"]), ["/absent/part.bin", LEAVES]),
    "backslashes": (FILES | genie_config(["a\\..\\..\\outside.bin"]), ["outside.bin", LEAVES]),
    "table above": (FILES | genie_config(table="./../outside.bin"), ["./../outside.bin", LEAVES]),
    "extra above": (
        FILES | geniex(FILES, record("../notes.txt", 1)),
        ["geniex.json", "../notes.txt", LEAVES],
    ),
    "no tokenizer": (without(FILES, "tokenizer.json"), ["no tokenizer.json"]),
    "no metadata": (without(FILES, "metadata.json"), ["no metadata.json"]),
    "no config": (without(FILES, "genie_config.json"), ["no genie_config.json"]),
    "damaged config": (FILES | {"genie_config.json": b"{"}, ["genie_config.json of"]),
    "damaged manifest": (FILES | {"geniex.json": b"{"}, ["geniex.json of"]),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_come_before_any_copy(hub, offer, tmp_path, store, case):
    files, words = REFUSALS[case]
    (tmp_path / "outside.bin").write_bytes(b"x")
    message = refusal("pull", *offer(files))
    assert all(word in message for word in words), message
    assert not hub.fetched() & set(WEIGHTS)
    assert not (store / "models").exists()


def test_a_link_may_not_leave_the_bundle(tmp_path):
    folder = write_files(tmp_path / "bundle", FILES)
    (folder / SHARDS[0]).rename(folder / "kept")
    (folder / SHARDS[0]).symlink_to("kept")
    assert files_in(pulled("local/npu", "--local-path", folder)) == FILES
    (folder / SHARDS[1]).rename(tmp_path / "outside.bin")
    (folder / SHARDS[1]).symlink_to("../outside.bin")
    assert f"{SHARDS[1]} is a link that leaves the bundle" in refusal(
        "pull", "local/npu", "--local-path", folder
    )


def test_a_snapshot_in_the_cache_can_be_imported(cache):
    assert files_in(pulled("local/npu", "--local-path", fill_cache(cache, BUNDLE, FILES))) == FILES


def test_what_only_the_reader_can_tell_gets_a_warning(offer):
    done = run("pull", *offer(FILES))
    assert done.returncode == 0
    assert re.search(rb"warning: .* cannot run as it is: .*metadata\.json", done.stderr), done.stderr


def mutated(value, chance):
    """`value`, with a few of its parts replaced by JSON of other types."""
    if chance.random() < 0.08:
        return chance.choice(
            [None, True, -1, 2**64 - 1, 0.5, "", "./", "..", "a.bin", [], [[]], {}, {"Name": 1}]
        )
    if isinstance(value, dict):
        return {key: mutated(member, chance) for key, member in value.items()}
    return [mutated(item, chance) for item in value] if isinstance(value, list) else value


def test_odd_configs_are_taken_or_refused_by_name(tmp_path):
    chance, configs, statuses = random.Random(1), genie_config() | geniex(FILES), set()
    folder = write_files(tmp_path / "bundle", FILES)
    for _ in range(40):
        for name, content in configs.items():
            (folder / name).write_text(json.dumps(mutated(json.loads(content), chance)))
        done = run("pull", "local/odd", "--local-path", folder)
        statuses.add(done.returncode)
        assert done.returncode == 0 or any(name.encode() in done.stderr for name in configs), done.stderr
    assert statuses == {0, 1}


def test_the_weights_follow_the_tokenizer(hub):
    hub.publish(BUNDLE, FILES | UNNEEDED)
    assert files_in(resolve(BUNDLE, "--no-weights")) == CONFIGS
    assert hub.fetched() == set(CONFIGS)
    assert (listed()[BUNDLE]["state"], listed()[BUNDLE]["runtime"]) == ("tokenizer-only", "qairt")
    assert files_in(resolve(BUNDLE)) == FILES


def test_shards_are_shared_with_the_cache(hub, cache):
    hub.publish(BUNDLE, FILES)
    snapshot, folder = fill_cache(cache, BUNDLE, FILES), pulled(BUNDLE)
    assert {name for name in FILES if (folder / name).samefile(snapshot / name)} == set(WEIGHTS)


def test_safetensors_win_over_a_bundle_beside_them(offer):
    assert not set(WEIGHTS) & set(files_in(pulled(*offer(FILES | MODEL))))
    assert listed()[BUNDLE]["runtime"] == "triga"


def test_a_pickle_with_metadata_is_no_bundle(offer):
    files = without(MODEL, "model.safetensors") | {"metadata.json": b"{}", "pytorch_model.bin": b"x"}
    assert "pickle" in refusal("pull", *offer(files))


def test_an_absent_device_stops_the_pull_only_if_no_bundle_could_run(hub, tmp_path):
    hub.publish(BUNDLE, FILES)
    command = ("infer", BUNDLE, "-p", "Hi", "-d", "HTP7")
    assert "there is no device" in refusal(*command)
    assert not listed()

    # These files get as far as their reader.
    printed = run(*command, "--qairt-lib", tmp_path).stderr.decode()
    assert "runs on the NPU alone" in printed
    assert "metadata.json" in printed.partition("error: ")[2]
