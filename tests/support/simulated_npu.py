"""Plugs in the simulated NPU of tests/simulated_npu: `triga("infer", ..., "-d", "npu", env=board())`."""

import json

import pytest
from support.programs import BUILD

LIBRARY = BUILD / "tests" / "lib" / "libggml-simulated-npu.so"

# Each is the variable SIMULATED_NPU_<NAME>. Ops have ggml's names, such as "MUL_MAT", "ROPE" or "GLU".
# A "UNARY" also answers to its function: "GELU" is the tanh form, and "GELU_ERF" the exact one, which Hexagon
# has in ggml 1.0 and lacks in 0.12.
SETTINGS = {
    "chip": '"HTP" (the default), like Hexagon; or "ORK", like an RK3588: matmul only, in W8A8',
    "sessions": "how many HTP devices, unless GGML_HEXAGON_DEVICES says; 1",
    "memory": "bytes for each session; 3.5e9",
    "tells_memory": "False reports none, as the real Hexagon does",
    "repack": "False has no buffer type for repacking, as Hexagon in ggml 1.0",
    "driver": "a version, which shows in the description",
    "api_version": "the back-end API version that it claims",
    "log": "a file to which each process appends its events; see events()",
    # Refusals, beside the chip's own.
    "refuse": 'a list of "OP", or of "OP:FIRST-LAST" for that range of rows only',
    # What a call takes at least. 0, the default, is no limit.
    "submit_seconds": "for a submit, whatever is in it",
    "copy_speed": "bytes a second, to or from the host",
    "matmul_bandwidth": "bytes of weights a second",
    "matmul_speed": "operations a second, in matmuls and attention; a multiply-add is two",
    "other_speed": "values a second, in every other op",
    "timing_only": "computes nothing and gives finite results, so that it can be quicker than this CPU",
    # Failures.
    "lost_after": "every submit of a process after this many fails",
    "fault": "one of FAULTS, or a list of them",
    "fault_op": "the op that has the fault, where FAULTS names a default",
    "fault_above": "the fault's threshold, where FAULTS names a default",
    "fault_node": "for one_node",
}

# Two ops are fused when one submit has them as neighbours, and the second reads the first.
FAULTS = {
    "activation": "SiLU and both GELUs are x * sigmoid(1.702 x), the quick form of GELU",
    "broadcast_add": "a linear's or a norm's bias is added to the first fault_above (1) rows only",
    "broadcast_mul": "a norm's scale is applied to the first fault_above (1) rows or heads only",
    "patch": "the patch embedding's matmul strides wrongly: the last third of each patch is the next one's",
    "rope_geometry": "RoPE takes the wrong position in a tensor of more than fault_above (2) heads",
    "attention_geometry": "with more than fault_above (1) rows, query heads read the wrong KV head",
    "long_attention": "an encoder's flash attention (no mask) sees the first fault_above (32) keys only",
    "host_read": "the result of fault_op (GLU) is right on the device, and wrong when the host reads it",
    "fused_matmul_add": "off by about 1e-2, only when fused",
    "fused_norm_mul": "off by about 1e-2, only when fused",
    "batched_matmul": "a weight times more than fault_above (1) rows is off by about 0.16",
    "outlier": "a matmul clamps its input to fault_above (1000), which few layers of a real model pass",
    "one_node": "off by about 0.16 in the matmul whose own or whose weight's name contains fault_node",
    "far_experts": "every expert past number fault_above (3) has the weights of that one",
    "stale_state": "the delta rule's results are right, and it leaves its state as it was",
    "abort_large": "fault_op (GLU) aborts if its result has more than fault_above (4096) bytes",
    "crash": "fault_op (ROPE) dies of SIGSEGV",
    "hang": "fault_op (ROPE) never returns",
    "crash_at_registration": "loading the plug-in dies of SIGSEGV",
    "hang_at_registration": "loading the plug-in never returns",
}


def board(**settings):
    """The environment of a machine that has the NPU. Skips the test if the build has no ggml."""
    if not LIBRARY.exists():
        pytest.skip("built without ggml")
    assert settings.keys() <= SETTINGS.keys(), settings.keys() - SETTINGS.keys()
    named = {f"SIMULATED_NPU_{name.upper()}": as_text(value) for name, value in settings.items()}
    return {"GGML_BACKEND_PATH": str(LIBRARY), **named}


def as_text(value):
    if isinstance(value, list | tuple):
        return ",".join(value)
    return str(int(value) if isinstance(value, bool) else value)


def events(log, kind, program=None):
    """The events of one kind in a log. Each has `program` ("triga" or "triga-probe") and `pid`, and:

    register          power_mode, adsp_library_path
    open              device
    allocate, free    device, bytes, repack, in_use (the session's bytes afterwards)
    out_of_memory     as allocate, for one that failed
    wrap              device, bytes: host memory that ORK uses in place
    upload, download  device, bytes, name, type, shape, repack, digest (of an upload's bytes)
    submit            device, ops: each with op, name, rows, and sources: each with name, type, shape, repack
    """
    logged = map(json.loads, log.read_text().splitlines()) if log.exists() else []
    return [event for event in logged if event["event"] == kind and program in (None, event["program"])]
