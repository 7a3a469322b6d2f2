"""Each fault of the simulated NPU is named exactly, and later runs are right in spite of it."""

import pytest
from devices.offloading import F16_ERROR, PROJECTIONS, in_layers
from models.random_models import worst_error
from support.simulated_npu import board
from verify.verifying import the_fault, verify

LINEARS = in_layers(*PROJECTIONS) | {"lm_head"}
NORMS = in_layers("attn.norm", "attn.q_norm", "attn.k_norm", "mlp.norm") | {"norm"}
ROPES = in_layers("attn.q_rope", "attn.k_rope")
ADDS = in_layers("attn.add", "mlp.add")
ACTS = in_layers("mlp.act")

# The board's settings; then the op, the first node, the condition, some of the detail, and the quarantine.
FAULTS = {
    "activation": ({}, "swiglu", "mlp.act", "always", "any number of rows", ACTS),
    "broadcast_add": (
        {},
        "linear",
        "attn.q_proj",
        "shape",
        "with 2 rows or more",
        in_layers("attn.q_proj", "attn.k_proj", "attn.v_proj"),
    ),
    "broadcast_mul": ({}, "rms_norm", "attn.norm", "shape", "with 2 rows or more", NORMS),
    "rope_geometry": ({}, "rope", "attn.q_rope", "shape", "seen for 4 heads", in_layers("attn.q_rope")),
    "attention_geometry": ({}, "paged_attention", "attn.attend", "shape", "2 rows", in_layers("attn.attend")),
    "host_read": ({}, "swiglu", "mlp.act", "host_copy", "the host reads", ACTS),
    "fused_matmul_add": ({}, "linear+add", "attn.add", "fusion", "only when they are fused", ADDS),
    "fused_norm_mul": ({}, "rms_norm", "attn.norm", "fusion", "its own operations are fused", NORMS),
    "batched_matmul": (
        {"fault_above": 11},
        "linear",
        "attn.q_proj",
        "shape",
        "with 12 rows or more",
        LINEARS,
    ),
    "abort_large": ({}, "swiglu", "mlp.act", "shape", "SIGABRT", ACTS),
    "crash": ({}, "rope", "attn.q_rope", "always", "SIGSEGV", ROPES),
}
KINDS = {"abort_large": "crash", "crash": "crash"}


@pytest.mark.parametrize("depth", [["--short"], []], ids=["short", "full"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_and_avoided(name, depth, small_model, biased_model, score):
    settings, op, node, condition, detail, quarantined = FAULTS[name]
    model = biased_model if name == "broadcast_add" else small_model
    fault = the_fault(verify(model, "-d", "npu", *depth, env=board(fault=name, **settings)))
    assert (fault["op"], fault["node"], fault["condition"]) == (op, f"layers.0.{node}", condition), fault
    assert fault["kind"] == KINDS.get(name, "wrong_result")
    assert detail in fault["detail"]
    assert set(fault["quarantined"]) == quarantined
    assert name in KINDS or fault["error"] > fault["tolerance"] > 0

    later = score("-d", "npu", model=model, check=True, fault=name, **settings)
    assert later.fallback("quarantined") == quarantined
    assert fault["node"] in later.said
    assert worst_error(later.logits, score("-d", "cpu", model=model).logits) < F16_ERROR


def test_a_hang_is_a_finding(small_model):
    environment = board(fault="hang", fault_op="GLU") | {"TRIGA_PROBE_TIMEOUT": 5}
    fault = the_fault(verify(small_model, "-d", "npu", "--short", env=environment))
    assert (fault["kind"], fault["node"], set(fault["quarantined"])) == ("hang", "layers.0.mlp.act", ACTS)


@pytest.mark.parametrize(("op", "ours"), [("MUL_MAT", "linear"), ("ROPE", "rope"), ("ADD", "add")])
def test_a_bad_copy_is_found_in_any_op(op, ours, small_model):
    fault = the_fault(verify(small_model, "-d", "npu", env=board(fault="host_read", fault_op=op)))
    assert (fault["op"], fault["condition"]) == (ours, "host_copy")


@pytest.mark.parametrize("chip", ["HTP", "ORK"])
def test_one_wrong_node_costs_only_itself(chip, small_model):
    node = "layers.2.mlp.up_proj"
    fault = the_fault(
        verify(small_model, "-d", "npu", env=board(chip=chip, fault="one_node", fault_node=node))
    )
    assert (fault["node"], fault["quarantined"]) == (node, [node])


def test_a_fault_shows_through_w8a8(small_model):
    fault = the_fault(
        verify(small_model, "-d", "npu", "--short", env=board(chip="ORK", fault="batched_matmul"))
    )
    assert (fault["op"], fault["detail"]) == ("linear", "with 2 rows or more")


def test_a_fusion_fault_shows_through_int8_activations(small_model):
    options = ("-d", "npu", "--short", "--weight-dtype", "q4_0")
    fault = the_fault(verify(small_model, *options, env=board(fault="fused_matmul_add")))
    assert (fault["op"], set(fault["quarantined"])) == ("linear+add", ADDS)


def test_several_faults_are_told_apart(small_model):
    result = verify(small_model, "-d", "npu", env=board(fault=["crash", "fused_matmul_add", "activation"]))
    assert [fault["op"] for fault in result["faults"]] == ["rope", "linear+add", "swiglu"]
    assert result["devices"][0]["unusable"] is None
