"""SmolLM2's real weights, whose activations reach tens of thousands in a few channels."""

from pathlib import Path

import pytest
from devices.offloading import in_layers
from support.programs import BUILD
from support.simulated_npu import board
from verify.verifying import assert_clean, the_fault, verify

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

LAYERS = range(30)


@pytest.mark.parametrize(
    "formats", [(), ("--weight-dtype", "q4_0", "--kv-dtype", "q8_0")], ids=["bf16", "q4_0"]
)
def test_no_false_alarm_on_the_cpu(formats, smollm):
    assert_clean(verify(smollm, "-d", "cpu", *formats))


@pytest.mark.parametrize(("chip", "weights"), [("HTP", "q4_0"), ("ORK", "auto")])
def test_no_false_alarm_on_an_honest_npu(chip, weights, smollm):
    assert_clean(verify(smollm, "-d", "npu", "--weight-dtype", weights, env=board(chip=chip)))


def test_no_false_alarm_on_lavapipe(smollm):
    if not (BUILD / "lib/triga/libtriga-ggml.so").exists():
        pytest.skip("built without ggml")
    manifests = ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")))
    lavapipe = {
        "TRIGA_GGML_BACKENDS": "vulkan",
        "VK_ICD_FILENAMES": manifests,
        "GGML_VK_VISIBLE_DEVICES": "0",
    }
    result = verify(smollm, "-d", "gpu", env=lavapipe, timeout=1200)
    assert_clean(result)
    assert result["devices"][0]["nodes_tried"] > 0.8 * result["nodes"]


@pytest.mark.parametrize("weights", ["auto", "q4_0"])
def test_the_short_check_finds_a_fusion_that_is_one_percent_off(weights, smollm):
    options = ("-d", "npu", "--short", "--weight-dtype", weights)
    fault = the_fault(verify(smollm, *options, env=board(fault="fused_matmul_add")))
    assert (fault["op"], fault["condition"]) == ("linear+add", "fusion")
    assert set(fault["quarantined"]) == in_layers("attn.add", "mlp.add", layers=LAYERS)


@pytest.mark.parametrize("depth", [["--short"], []], ids=["short", "full"])
def test_a_fault_that_only_the_largest_activations_show(depth, smollm):
    fault = the_fault(verify(smollm, "-d", "npu", *depth, env=board(fault="outlier")))
    assert (fault["op"], fault["condition"]) == ("linear", "values")
    projections = in_layers("mlp.down_proj", layers=LAYERS)
    assert set(fault["quarantined"]) <= projections
    assert len(fault["quarantined"]) == (30 if depth else 2)
