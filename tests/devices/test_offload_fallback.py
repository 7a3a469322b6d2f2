"""What a device refuses, or is kept from, runs on the CPU, and the report says what that costs."""

import numpy as np
import pytest
from devices.offloading import (
    F16_ERROR,
    IN_FORTIES,
    LAYERS,
    PROJECTIONS,
    fallback_groups,
    in_layers,
    save_model,
)
from models.random_models import IDS, worst_error
from server.tiny_models import random_chat_model
from support.programs import triga
from support.simulated_npu import board


@pytest.mark.parametrize(
    ("refuse", "nodes"),
    [
        (["ROPE"], in_layers("attn.q_rope", "attn.k_rope")),
        (["GLU"], in_layers("mlp.act")),
        (["ADD"], in_layers("attn.add", "mlp.add")),
        (["SET_ROWS"], in_layers("attn.attend")),
        (["FLASH_ATTN_EXT", "SOFT_MAX"], in_layers("attn.attend")),
        (["MUL_MAT"], in_layers(*PROJECTIONS) | {"lm_head"}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_a_refused_op_runs_on_the_cpu(refuse, nodes, score):
    scored = score("-d", "npu", refuse=refuse)
    assert scored.fallback("refused") == nodes
    assert scored.result["ran_on"].keys() == {"HTP0", "CPU"}
    assert "on CPU, refused: " in scored.said
    assert worst_error(scored.logits, score("-d", "cpu").logits) < F16_ERROR


def test_a_matrix_with_too_many_rows_runs_on_the_cpu(score, tmp_path):
    model = save_model(tmp_path, vocab_size=32769, num_hidden_layers=1)
    args = ("--weight-dtype", "q8_0")
    scored = score("-d", "npu", *args, model=model, ids=IDS[:4])
    assert "lm_head" in scored.fallback("refused")
    assert scored.linears() == in_layers(*PROJECTIONS, layers=[0])


def test_the_phases_fall_back_apart(score):
    """The device refuses few rows. Decode then attends on the CPU to what the device has cached."""
    args = ("--max-batch-tokens", 36)  # four whole steps, and one of 6
    scored = score("-d", "npu", *args, refuse=["FLASH_ATTN_EXT:1-7", "SOFT_MAX", "GLU:1-7"])
    assert scored.result["placement"]["prefill_rows"] == 8
    assert scored.fallback("refused", "decode") >= in_layers("attn.attend", "mlp.act")
    assert not scored.fallback("refused") & in_layers("attn.attend")
    assert {node["rows"] for node in scored.ops("FLASH_ATTN_EXT")} == {36}
    assert worst_error(scored.logits, score("-d", "cpu").logits) < F16_ERROR


@pytest.mark.parametrize(
    "refuse", [["GLU:30-30"], ["FLASH_ATTN_EXT:30-30", "SOFT_MAX"]], ids=["GLU", "attention"]
)
def test_a_shape_that_is_refused_only_at_run_time(refuse, score):
    scored = score("-d", "npu", *IN_FORTIES, refuse=refuse)
    assert {node["rows"] for node in scored.ops(refuse[0].partition(":")[0])} == {40}
    assert "in a step of 30 tokens" in scored.said
    planned = scored.result["placement"]["prefill"]
    assert planned["detour"]["nodes"]["CPU"] == planned["nodes"]["CPU"] + LAYERS
    assert worst_error(scored.logits, score("-d", "cpu").logits) < F16_ERROR


@pytest.mark.parametrize("settings", [{}, {"refuse": ["ROPE", "GLU"]}, {"chip": "ORK"}], ids=str)
def test_the_report_is_what_the_device_saw(settings, score):
    """Two runs differ by one step, so what is copied at load cancels."""
    tokens = 16
    one, two = (
        score("-d", "npu", "--max-batch-tokens", tokens, ids=IDS[: n * tokens], **settings) for n in (1, 2)
    )

    def value_bytes(scored):
        copies = scored.events("upload") + scored.events("download")
        return sum(copy["bytes"] for copy in copies if copy["type"] == "f32")

    report = two.result["placement"]["prefill"]
    assert len(two.events("submit")) == 2 * len(one.events("submit")) == 2 * report["round_trips"]
    assert value_bytes(two) - value_bytes(one) == tokens * (
        report["bytes_per_token"] + report["bytes_per_output"]
    )
    assert f"{report['round_trips']} round trip" in two.said
    total = sum(report["nodes"].values())
    assert two.result["ran_on"] == pytest.approx({name: n / total for name, n in report["nodes"].items()})


def test_infer_and_bench_have_the_report(tmp_path):
    model = random_chat_model(tmp_path)
    for command in (("infer", "-p", "Hi", "--max-tokens", 3), ("bench", "-p", 8, "-n", 2, "-r", 1)):
        result = triga(*command, model, "-d", "npu", "--no-device-check", env=board(refuse=["GLU"]))
        assert result["ran_on"].keys() == {"HTP0", "CPU"}
        for phase in ("prefill", "decode"):
            (group,) = fallback_groups(result, phase)
            assert (group["op"], group["reason"], len(group["nodes"])) == ("swiglu", "refused", 3)
            assert result["placement"][phase]["round_trips"] == 4


@pytest.mark.parametrize("weights", ["auto", "q4_0"])
@pytest.mark.parametrize("held_back", [("--op-filter", ".*"), ("--ngl", 0)], ids=str)
def test_with_nothing_offloaded_it_is_the_cpu_bit_for_bit(held_back, weights, score):
    args = ("--weight-dtype", weights, *IN_FORTIES)
    scored = score("-d", "npu", *held_back, *args, ids=IDS[:41])
    assert np.array_equal(scored.logits, score("-d", "cpu", *args, ids=IDS[:41]).logits)
    assert scored.result["ran_on"] == {"CPU": 1}
    assert scored.events("submit") == scored.events("upload") == []


@pytest.mark.parametrize(
    ("pattern", "nodes"),
    [
        ("swiglu", in_layers("mlp.act")),
        (r"layers\.[12]\.attn\.(q|o)_proj", in_layers("attn.q_proj", "attn.o_proj", layers=[1, 2])),
        ("q_proj", set()),
    ],
)
def test_the_op_filter_matches_an_op_or_a_name_in_full(pattern, nodes, score):
    scored = score("-d", "npu", "--op-filter", pattern)
    assert scored.fallback("filtered") == nodes
    assert not scored.linears() & nodes
    assert ("the op filter matches no op" in scored.said) == (not nodes)
    assert worst_error(scored.logits, score("-d", "cpu").logits) < F16_ERROR


def test_a_bad_op_filter_is_refused(score):
    assert "no regular expression" in score.refusal("-d", "npu", "--op-filter", "(rope", status=2)


@pytest.mark.parametrize("count", [1, 3, LAYERS, LAYERS + 1, -1])
def test_ngl_offloads_the_last_layers(count, score):
    scored = score("-d", "npu", "--ngl", count)
    whole = count not in range(LAYERS + 1)
    layers = range(LAYERS) if whole else range(LAYERS - count, LAYERS)
    assert scored.linears() == in_layers(*PROJECTIONS, layers=layers) | ({"lm_head"} if whole else set())
    assert scored.result["placement"]["prefill"]["round_trips"] == 1
    assert worst_error(scored.logits, score("-d", "cpu").logits) < F16_ERROR


def test_steps_with_too_few_rows_stay_on_the_cpu(score):
    scored = score("-d", "npu", "--min-offload-rows", 31, *IN_FORTIES)
    assert {node["rows"] for node in scored.ops("MUL_MAT")} == {40}
    assert scored.fallback("few_rows", "decode") >= in_layers(*PROJECTIONS)
    assert worst_error(scored.logits, score("-d", "cpu").logits) < F16_ERROR
