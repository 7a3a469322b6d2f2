"""A policy's config, tensors and processors. tests/models compares whole actions with LeRobot's."""

import json
import shutil

import numpy as np
import pytest
from formats.model_files import refusal
from formats.policy_files import (
    POST,
    PRE,
    editing,
    policy_refusal,
    read_policy,
    replace_statistics,
    run_policy_probe,
    step_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from support.tiny_policy import IMAGES, PI0_SIZES, VOCABULARY, WRITERS, write_pi0, write_smolvla

TEXT = "model.vlm_with_expert.vlm.model.text_model"
PALIGEMMA = "model.paligemma_with_expert.paligemma"
BASE_CAMERAS = dict.fromkeys(["camera1", "camera2", "camera3"], (256, 256))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return {family: write(tmp_path_factory.mktemp(family) / "arm") for family, write in WRITERS.items()}


def copy_of(tiny, parent):
    """With its backbone inside."""
    folder = shutil.copytree(tiny.folder, parent / "arm")
    if tiny.backbone:
        shutil.copytree(tiny.backbone, folder / "vlm")
        change_config(folder, vlm_model_name="vlm")
    return folder


@pytest.fixture
def smolvla(originals, tmp_path):
    return copy_of(originals["smolvla"], tmp_path)


def change_config(folder, **changes):
    with editing(folder / "config.json") as config:
        config.update(changes)
    return folder


def cameras_in_use(folder):
    cameras = (camera for camera in read_policy(folder)["cameras"] if not camera["is_unused"])
    return [(each["robot_key"].removeprefix(IMAGES), each["key"].removeprefix(IMAGES)) for each in cameras]


def renaming(**names):
    return {IMAGES + robot: IMAGES + policy for robot, policy in names.items()}


def test_cameras_keep_the_order_of_the_file(smolvla):
    cameras = [
        (camera["key"], camera["width"], camera["height"]) for camera in read_policy(smolvla)["cameras"]
    ]
    assert cameras == [(f"{IMAGES}wrist", 96, 72), (f"{IMAGES}front", 160, 90)]


@pytest.mark.parametrize(
    ("changes", "layers", "expert"),
    [
        ({"num_vlm_layers": 16}, 16, (720, 2048, 16)),
        ({"num_vlm_layers": 0, "expert_width_multiplier": 0.5}, 32, (480, 1280, 32)),
        ({"num_vlm_layers": 99, "num_expert_layers": 8}, 32, (720, 2048, 8)),
    ],
    ids=["base", "libero", "fewer_in_the_expert"],
)
def test_the_published_shapes(smolvla, changes, layers, expert):
    """The backbone's config has the sizes that SmolVLM2-500M's states, and no others."""
    text = {"hidden_size": 960, "intermediate_size": 2560, "num_hidden_layers": 32, "vocab_size": 49280}
    text |= {"num_attention_heads": 15, "num_key_value_heads": 5, "head_dim": 64}
    vision = {"hidden_size": 768, "image_size": 512, "num_attention_heads": 12, "patch_size": 16}
    change_config(smolvla / "vlm", text_config=text, vision_config=vision, scale_factor=4)
    got = read_policy(change_config(smolvla, resize_imgs_with_padding=[512, 512], **changes))
    assert got["backbone"]["layers"] == layers
    assert [got["expert"][key] for key in ("hidden", "inner", "layers")] == list(expert)
    assert [got["expert"][key] for key in ("heads", "kv_heads", "head_dim")] == [15, 5, 64]
    assert [got["vision"][key] for key in ("inner", "layers", "merge")] == [3072, 12, 4]


@pytest.mark.parametrize(
    ("mode", "every", "period"), [("cross_attn", 3, 3), ("cross_attn", -1, 0), ("self_attn", -1, 1)]
)
def test_which_layers_attend_to_the_actions(smolvla, mode, every, period):
    change_config(smolvla, attention_mode=mode, self_attn_every_n_layers=every)
    assert read_policy(smolvla)["family"]["self_attention_period"] == period


def test_absent_settings_have_lerobots_defaults(smolvla):
    with editing(smolvla / "config.json") as config:
        for key in set(config) - {"type", "input_features", "output_features", "vlm_model_name"}:
            del config[key]
    with editing(smolvla / "vlm/config.json") as backbone:
        backbone["vision_config"]["image_size"] = 512
        backbone["text_config"]["num_hidden_layers"] = 32
    got = read_policy(smolvla)
    usual = {"chunk_size": 50, "action_steps": 50, "flow_steps": 10, "min_period": 0.004, "max_period": 4}
    assert {key: got[key] for key in usual} == usual
    assert (got["backbone"]["layers"], got["expert"]["hidden"], got["padded_state_size"]) == (16, 96, 32)
    assert got["family"] == {"self_attention_period": 2, "marks_images": False, "empty_cameras": 0}


def test_pi0s_sizes_come_from_its_tensors(tmp_path):
    size = PI0_SIZES | {"layers": 3, "heads": 4, "vision_layers": 1}
    got = read_policy(write_pi0(tmp_path / "arm", sizes=size, num_inference_steps=5).folder)
    shared = {"layers": 3, "heads": 4, "kv_heads": 1, "head_dim": 32, "epsilon": pytest.approx(1e-6)}
    assert got["backbone"] == shared | {"hidden": size["hidden"], "inner": size["inner"]}
    assert got["expert"] == shared | {"hidden": size["expert_hidden"], "inner": size["expert_inner"]}
    tower = {"hidden": 256, "inner": 128, "layers": 1, "heads": 16, "patch": 14, "image_size": 56, "merge": 1}
    assert (got["vision"], got["vocab_size"], got["flow_steps"]) == (tower, VOCABULARY, 5)
    assert got["needs"]["backbone"] == ""


def test_pi0_as_openpi_and_older_transformers_named_it(originals, tmp_path):
    def rename(weights):
        del weights[f"{PALIGEMMA}.model.language_model.embed_tokens.weight"]
        for name in list(weights):
            old = name.removeprefix("model.").replace("vision_tower.", "vision_tower.vision_model.")
            weights[old.replace("action_time_mlp", "time_mlp")] = weights.pop(name)

    got = read_policy(write_pi0(tmp_path / "arm", edit=rename).folder)["tensors"]
    usual = read_policy(originals["pi0"].folder)["tensors"]
    assert {part: set(names) for part, names in got.items()} == {part: set(usual[part]) for part in usual}
    assert got["backbone"]["embed_tokens.weight"].endswith("paligemma.lm_head.weight")
    assert usual["backbone"]["embed_tokens.weight"].endswith("embed_tokens.weight")


def test_tensors_that_no_prediction_uses_may_be_there_or_not(originals, tmp_path):
    def edit(weights):
        del weights["model.vlm_with_expert.vlm.lm_head.weight"], weights[f"{TEXT}.norm.weight"]
        weights["normalize_inputs.buffer_observation_state.mean"] = np.zeros(6)
        weights[f"{TEXT}.rotary_emb.inv_freq"] = np.zeros(32)

    got = read_policy(write_smolvla(tmp_path / "arm", edit=edit).folder)
    assert got["tensors"] == read_policy(originals["smolvla"].folder)["tensors"]


def test_shards(tmp_path):
    folder = write_pi0(tmp_path / "arm", dtype="f32").folder
    whole, weights = read_policy(folder), load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    homes = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(weights)}
    for shard in set(homes.values()):
        save_file({name: weights[name] for name in weights if homes[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    assert read_policy(folder) == whole


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda weights: weights.update({"model.force_proj.weight": np.zeros(2)}), "model.force_proj.weight"),
        (lambda weights: weights.update({"state_proj.bias": np.zeros(2)}), "one tensor twice"),
        (
            lambda weights: weights.pop(f"{PALIGEMMA}.model.vision_tower.encoder.layers.0.mlp.fc1.weight"),
            "fc1",
        ),
        (
            lambda weights: weights.pop(f"{PALIGEMMA}.model.language_model.layers.1.self_attn.q_proj.weight"),
            "expert has 2 layers",
        ),
    ],
)
def test_wrong_tensors_are_named(tmp_path, edit, cause):
    assert cause in policy_refusal(write_pi0(tmp_path / "arm", edit=edit).folder)


def test_an_older_policy_leaves_its_tokenizer_to_a_repository(tmp_path):
    folder = write_pi0(tmp_path / "arm", tokenizer_name="acme/words").folder
    assert read_policy(folder)["needs"]["tokenizer"] == "acme/words"


def test_subfolders_are_given_as_absolute_paths(smolvla, monkeypatch):
    monkeypatch.chdir(smolvla.parent)
    assert read_policy("arm")["needs"] == {"backbone": f"{smolvla}/vlm", "tokenizer": f"{smolvla}/tokenizer"}


def test_a_revision_is_dropped_with_a_warning(tmp_path):
    done = run_policy_probe(write_pi0(tmp_path / "arm", tokenizer_name="acme/words@v2").folder)
    assert json.loads(done.stdout)["needs"]["tokenizer"] == "acme/words"
    assert "acme/words@v2" in done.stderr


def test_the_processor_decides_the_length_of_a_task(smolvla):
    with editing(smolvla / PRE) as processor:
        step_of(processor, "tokenizer")["config"]["max_length"] = 20
    assert read_policy(smolvla)["max_task_tokens"] == 20


def test_cameras_that_nothing_is_renamed_to_are_unused(tmp_path):
    tiny = write_smolvla(tmp_path / "arm", cameras=BASE_CAMERAS, rename_map=renaming(top="camera2"))
    assert cameras_in_use(tiny.folder) == [("top", "camera2")]
    replace_statistics(tiny.folder, tiny.statistics | {f"{IMAGES}camera3.mean": np.ones((3, 1, 1), "f4")})
    assert cameras_in_use(tiny.folder) == [("top", "camera2"), ("camera3", "camera3")]


def test_so_are_those_that_alone_have_no_statistics(tmp_path):
    tiny = write_smolvla(tmp_path / "arm", cameras=BASE_CAMERAS)
    assert len(cameras_in_use(tiny.folder)) == 3
    replace_statistics(tiny.folder, tiny.statistics | {f"{IMAGES}camera1.mean": np.ones((3, 1, 1), "f4")})
    assert cameras_in_use(tiny.folder) == [("camera1", "camera1")]


def test_cameras_may_be_swapped(tmp_path):
    tiny = write_smolvla(tmp_path / "arm", rename_map=renaming(front="wrist", wrist="front"))
    assert cameras_in_use(tiny.folder) == [("front", "wrist"), ("wrist", "front")]


@pytest.mark.parametrize("listed", [{}, {"empty_camera_0": (640, 480)}], ids=["implied", "listed"])
def test_empty_cameras_are_placeholders(tmp_path, listed):
    folder = write_smolvla(tmp_path / "arm", cameras={"top": (64, 48)} | listed, empty_cameras=2).folder
    got = read_policy(folder)
    assert (len(got["cameras"]), got["family"]["empty_cameras"]) == (3, 2)
    assert cameras_in_use(folder) == [("top", "top")]


def test_a_robots_camera_may_fill_a_placeholder(tmp_path):
    names = renaming(top="camera1", side="empty_camera_0")
    tiny = write_smolvla(tmp_path / "arm", cameras=BASE_CAMERAS, empty_cameras=1, rename_map=names)
    assert cameras_in_use(tiny.folder) == [("top", "camera1"), ("side", "empty_camera_0")]


def inputs(state=(6,), camera=(3, 8, 8), kind="VISUAL", count=1):
    cameras = {f"{IMAGES}top{index}": {"type": kind, "shape": camera} for index in range(count)}
    return {"input_features": {"observation.state": {"type": "STATE", "shape": state}} | cameras}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"type": "act"}, 'the type "act"'),
        ({"type": "pi05"}, 'the type "pi05"'),
        ({"use_peft": True}, "PEFT adapter"),
        ({"rtc_config": {"execution_horizon": 10}}, "real-time chunking"),
        ({"use_delta_joint_actions_aloha": True}, "use_delta_joint_actions_aloha is true"),
        ({"use_cache": False}, "use_cache is false"),
        ({"adapt_to_pi_aloha": True}, "adapt_to_pi_aloha needs 14"),
        ({"resize_imgs_with_padding": None}, "resize_imgs_with_padding is not two equal sides"),
        ({"resize_imgs_with_padding": [128, 64]}, "resize_imgs_with_padding is not two equal sides"),
        ({"resize_imgs_with_padding": [64, 64]}, "a side of 64"),
        ({"n_action_steps": 11}, "n_action_steps is 11"),
        ({"num_expert_layers": 3}, "num_expert_layers is 3"),
        ({"num_steps": 0}, "num_steps"),
        ({"chunk_size": 1025}, "1024"),
        ({"min_period": 0}, "min_period"),
        ({"expert_width_multiplier": 0.76}, "width is 97"),
        ({"max_state_dim": 5}, "max_state_dim of 5"),
        ({"output_features": {}}, "no action among its output_features"),
        (inputs(state=[2, 3]), "shape has 2 numbers"),
        (inputs(camera=[1, 8, 8]), "not [3, height, width]"),
        (inputs(kind="visual"), 'the type "visual"'),
        (inputs(count=0), "number of cameras"),
        (inputs(count=17), "number of cameras"),
        (inputs(count=0) | {"empty_cameras": 1}, "no camera"),
    ],
)
def test_a_config_that_we_would_run_wrongly_is_refused(smolvla, changes, cause):
    assert cause in policy_refusal(change_config(smolvla, **changes))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "qwen3_vl"}, '"qwen3_vl"'),
        ({"text_config": {"hidden_act": "gelu"}}, 'hidden_act is "gelu"'),
        ({"text_config": {"attention_bias": True}}, "attention_bias is true"),
        ({"text_config": {"num_key_value_heads": 3}}, "32 heads and 3 KV heads"),
        ({"scale_factor": 3}, "cannot be merged 3"),
    ],
)
def test_so_is_such_a_backbone(smolvla, changes, cause):
    change_config(smolvla / "vlm", **changes)
    assert cause in policy_refusal(smolvla)


def test_so_is_the_first_port_of_pi0(tmp_path):
    assert "first port of pi0" in policy_refusal(write_pi0(tmp_path / "arm", proj_width=1024).folder)


def test_an_unknown_setting_is_named_in_a_warning(smolvla):
    done = run_policy_probe(
        change_config(smolvla, num_step=5, optimizer_new=1, rtc_config={"enabled": False})
    )
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert '"num_step"' in done.stderr


def remove_step(name):
    return lambda processor: processor["steps"].remove(step_of(processor, name))


def add_step(**step):
    return lambda processor: processor["steps"].append(step)


def change_step(name, **settings):
    return lambda processor: step_of(processor, name)["config"].update(settings)


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        (PRE, add_step(registry_name="image_crop_resize_processor"), '"image_crop_resize_processor"'),
        (POST, add_step(registry_name="joint_affine_processor"), '"joint_affine_processor"'),
        (POST, add_step(**{"class": "lab.Clip"}), '"lab.Clip"'),
        (POST, add_step(registry_name="normalizer_processor"), '"normalizer_processor"'),
        (PRE, add_step(registry_name="normalizer_processor"), "normalizer_processor twice"),
        (PRE, add_step(registry_name="relative_actions_processor"), "relative_actions_processor after"),
        (POST, add_step(registry_name="absolute_actions_processor", config={"enabled": True}), "need both"),
        (PRE, lambda processor: processor["steps"].reverse(), "rename_observations_processor after"),
        (PRE, remove_step("smolvla_new_line"), "newline"),
        (PRE, remove_step("tokenizer"), "tokenizes the task"),
        (PRE, remove_step("normalizer"), "normalises the state"),
        (POST, remove_step("unnormalizer"), "unnormalises the actions"),
        (PRE, change_step("normalizer", norm_map={"VISUAL": "MEAN_STD"}), "VISUAL features by MEAN_STD"),
        (PRE, change_step("normalizer", norm_map={"STATE": "ROBUST"}), '"ROBUST"'),
        (POST, change_step("unnormalizer", norm_map={"action": "MEAN_STD"}), '"action"'),
        (POST, change_step("unnormalizer", norm_map={"ACTION": None}), "ACTION is null"),
        (POST, change_step("unnormalizer", norm_map={}), "no steps[0].config.norm_map"),
        (POST, lambda processor: processor["steps"][0].update(state_file="../x"), "not a file inside"),
    ],
)
def test_a_step_that_we_do_not_carry_out_is_refused(smolvla, file, edit, cause):
    with editing(smolvla / file) as processor:
        edit(processor)
    assert cause in policy_refusal(smolvla)


@pytest.mark.parametrize(
    ("path", "cause"),
    [(PRE, "migrate_policy_normalization"), (POST, POST), ("model.safetensors", "no model.safetensors")],
)
def test_a_missing_file_is_named(smolvla, path, cause):
    (smolvla / path).unlink()
    assert cause in policy_refusal(smolvla)


def test_a_missing_tokenizer_is_named(smolvla):
    shutil.rmtree(smolvla / "tokenizer")
    assert '"tokenizer" is missing' in policy_refusal(smolvla)


@pytest.mark.parametrize("kind", ["smolvla", "act"])
def test_a_policy_is_no_language_model(smolvla, kind):
    assert "`triga act`" in refusal(change_config(smolvla, type=kind))
    (smolvla / PRE).unlink()
    assert "is a robot policy" in refusal(smolvla)


def places_in(value):
    """Each container within, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        False,
        -1,
        0,
        1,
        3,
        1e-30,
        0.5,
        2**31,
        1e300,
        "",
        "x",
        "\0",
        "..",
        [],
        [0],
        [3, 3],
        {},
        {"x": 1},
    ]
)


@settings(max_examples=200)
@given(data=st.data(), family=st.sampled_from(sorted(WRITERS)))
def test_any_edit_is_refused_or_gives_sizes_that_fit(originals, data, family):
    tiny = originals[family]
    files = [tiny.folder / name for name in ("config.json", PRE, POST)]
    path = data.draw(st.sampled_from(files + ([tiny.backbone / "config.json"] if tiny.backbone else [])))
    text = path.read_text()
    try:
        with editing(path) as root:
            for _ in range(data.draw(st.integers(1, 2))):
                places = list(places_in(root))
                container, key = places[data.draw(st.integers(0, len(places) - 1))]
                container[key] = json.loads(json.dumps(data.draw(ODD_VALUES)))
        done = run_policy_probe(tiny.folder)
    finally:
        path.write_text(text)
    if done.returncode != 0:
        assert (done.returncode, bool(done.stderr.strip())) == (1, True), done.stderr
        return
    got = json.loads(done.stdout)
    assert 0 < got["action_steps"] <= got["chunk_size"]
    assert got["backbone"]["layers"] % got["expert"]["layers"] == 0
    assert all(got["units"]["state"]["scale"])
    for part in ("state", "action"):
        assert 0 < len(got["units"][part]["scale"]) <= got[f"padded_{part}_size"]
    assert got["action_size"] == len(got["units"]["action"]["scale"])
    for stack in (got["backbone"], got["expert"]):
        assert all(stack[key] > 0 for key in ("hidden", "inner", "layers", "heads", "kv_heads", "head_dim"))
