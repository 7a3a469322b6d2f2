"""quantize and dequantize give the very bits that the gguf package gives."""

import subprocess

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from support.programs import helper

WRITTEN = [Type.F32, Type.F16, Type.BF16, Type.Q8_0, Type.Q4_0]
READ = [*WRITTEN, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.IQ4_NL, Type.IQ4_XS]
READ += [Type[f"Q{bits}_K"] for bits in range(2, 7)]


def convert(direction, kind, array):
    command = [helper("quantize_probe"), direction, kind.name]
    return subprocess.run(command, input=array.tobytes(), capture_output=True, timeout=60)


def hard_blocks():
    """[blocks, 32]: every scale, values that fall half way between codes, and extremes of equal size."""
    generator = np.random.default_rng(0)
    normal = generator.standard_normal((4000, 32)) * 10.0 ** generator.uniform(-12, 4, (4000, 1))
    halves = [generator.integers(-2 * top, 2 * top + 1, (500, 32)) / 2 for top in (8, 127)]
    for blocks, top in zip(halves, (8, 127), strict=True):
        blocks[:, 5] = top * generator.choice([-1, 1], len(blocks))
    near_halves = np.nextafter(np.concatenate(halves).astype(np.float32), np.float32(0))
    flat = [np.full((1, 32), value) for value in (0, 1, -1, 65504)]
    return np.concatenate([normal, *halves, near_halves, *flat]).astype(np.float32)


@pytest.mark.parametrize("kind", WRITTEN, ids=lambda kind: kind.name)
def test_quantize(kind):
    values = hard_blocks()
    got = np.frombuffer(convert("to", kind, values).stdout, np.uint8).reshape(len(values), -1)
    np.testing.assert_array_equal(got, gguf.quantize(values, kind).view(np.uint8))


@pytest.mark.parametrize("kind", READ, ids=lambda kind: kind.name)
def test_dequantize(kind):
    stored = np.random.default_rng(0).integers(0, 256, (20000, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
    with np.errstate(invalid="ignore"):
        expected = gguf.dequantize(stored, kind).ravel()
    got = np.frombuffer(convert("from", kind, stored).stdout, np.float32)
    numbers = ~np.isnan(expected)
    assert np.isnan(got[~numbers]).all()
    np.testing.assert_array_equal(got[numbers].view(np.uint32), expected[numbers].view(np.uint32))


@pytest.mark.parametrize("kind", WRITTEN, ids=lambda kind: kind.name)
def test_quantize_refuses_what_would_not_be_finite(kind):
    too_large = {Type.F16: 65520, Type.BF16: 3.4e38, Type.Q8_0: 65520 * 127, Type.Q4_0: 65520 * 8}
    for value in (np.nan, np.inf, -too_large.get(kind, np.inf)):
        assert convert("to", kind, np.array([*[1] * 31, value], np.float32)).returncode == 1


@pytest.mark.parametrize("kind", [Type.Q8_0, Type.Q4_0], ids=lambda kind: kind.name)
def test_a_scale_too_small_to_invert_gives_zeros(kind):
    stored = convert("to", kind, np.full(32, 1e-39, np.float32)).stdout
    assert not gguf.dequantize(np.frombuffer(stored, np.uint8), kind).any()
