"""Resizing and log-mel features, against transformers."""

import numpy as np
import pytest
import torch
from media.media_files import audio_bytes, image_bytes, noise, tones
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from transformers import WhisperFeatureExtractor
from transformers.image_processing_backends import TorchvisionBackend
from transformers.image_utils import SizeDict

SIZES = [
    ((1, 1), (64, 64)),
    ((257, 27), (512, 54)),
    ((257, 27), (1, 1)),
    ((640, 480), (224, 224)),
    ((100, 70), (100, 33)),
    ((100, 70), (131, 70)),
    ((100, 70), (100, 70)),
    ((3000, 2), (5, 40)),
    *np.random.default_rng(0).integers(1, 200, (25, 2, 2)).tolist(),
]


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos"])
def test_resizing_gives_the_processors_bytes(probe, name):
    for before, (width, height) in SIZES:
        pixels = noise(*before)
        channels = torch.from_numpy(pixels).permute(2, 0, 1)
        size = SizeDict(height=height, width=width)
        expected = TorchvisionBackend().resize(channels, size, Image.Resampling[name.upper()])
        actual = probe.image(
            image_bytes(Image.fromarray(pixels), "PNG", compress_level=0), width, height, name
        )
        assert_array_equal(actual, expected.permute(1, 2, 0), f"{before} to {width} x {height}")


def assert_as_whisper(probe, samples, bands=80, frames=3000, window=400, hop=160):
    samples = samples.astype(np.float32)
    extractor = WhisperFeatureExtractor(bands, hop_length=hop, n_fft=window)
    padding = {"max_length": max(frames * hop, len(samples)), "sampling_rate": 16000}
    expected = extractor(samples, **padding).input_features[0].T
    output = probe.output("mel", audio_bytes(samples, 16000, subtype="FLOAT"), bands, frames, window, hop)
    # At the floor, an amplitude is 1e-4 of the loudest, so each side's rounding of 1e-7 is 1e-3 of it.
    # That is 2e-4 of a feature, which is half its logarithm.
    assert_allclose(np.frombuffer(output, np.float32).reshape(-1, bands), expected, rtol=0, atol=4e-4)


def voice(count):
    fading = np.geomspace(1, 1e-4, count)
    return tones(count, 16000, 5).mean(1) + fading * np.random.default_rng(0).uniform(-0.3, 0.3, count)


@pytest.mark.parametrize("bands", [80, 128])
@pytest.mark.parametrize("count", [1, 20011, 480000])
def test_log_mel(probe, bands, count):
    assert_as_whisper(probe, voice(count), bands)


def test_log_mel_of_silence(probe):
    assert_as_whisper(probe, np.zeros(100))


@pytest.mark.parametrize(("frames", "window", "hop"), [(13, 400, 160), (21, 512, 100), (7, 2 * 7 * 23, 300)])
def test_log_mel_of_other_shapes(probe, frames, window, hop):
    assert_as_whisper(probe, voice(2111), 40, frames, window, hop)
