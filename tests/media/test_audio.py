"""Decoding and resampling recordings, against soundfile and exact sines."""

import io
import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from media.media_files import CODECS, audio_bytes, audio_samples, image_bytes, picture, tones
from numpy.testing import assert_allclose, assert_array_equal
from support.programs import helper

HISS = np.random.default_rng(0).uniform(-0.3, 0.3, (48000, 2))
ID3 = b"ID3\4\0\0\0\0\1\0" + bytes(128)


def assert_as_soundfile(probe, content, atol=1e-7):
    samples, rate = soundfile.read(io.BytesIO(content), frames=10**6, always_2d=True)
    assert_allclose(probe.audio(content, rate), samples.mean(1), rtol=0, atol=atol)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("channels", [1, 2])
def test_codecs(probe, codec, channels):
    # Two builds of a lossy decoder agree to about 16 bits.
    atol = 1e-7 if codec in ("wav", "flac") else 2**-15
    assert_as_soundfile(probe, audio_bytes(tones(30001, 24000, channels), 24000, codec), atol)


@pytest.mark.parametrize(
    "options",
    [
        *({"subtype": name} for name in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")),
        *({"subtype": name} for name in ("IMA_ADPCM", "MS_ADPCM", "GSM610")),
        *({"format": name} for name in ("WAVEX", "RF64")),
        {"endian": "BIG"},
        {"format": "FLAC", "subtype": "PCM_24"},
    ],
    ids=str,
)
def test_sample_types(probe, options):
    assert_as_soundfile(probe, audio_bytes(HISS[:5001, 0], 8000, **options))


@pytest.mark.parametrize(("codec", "channels"), [("wav", 64), ("flac", 6)])
def test_channels_are_averaged(probe, codec, channels):
    assert_as_soundfile(probe, audio_bytes(tones(5000, 48000, channels), 48000, codec))


@pytest.mark.parametrize("rate", [1000, 8000, 11025, 16001, 22050, 44100, 48000, 384000])
def test_resampling_keeps_a_tone_and_its_time(probe, rate):
    samples = probe.audio(audio_bytes(tones(rate, rate), rate, subtype="FLOAT"), 16000)
    assert len(samples) == 16000
    # The filter's noise is 120 dB down. Its ringing at the abrupt ends is left out.
    assert_allclose(samples[1000:-1000], tones(16000, 16000)[1000:-1000, 0], rtol=0, atol=1e-5)


@pytest.mark.parametrize(("hertz", "least", "most"), [(6500, 0.99, 1.01), (8300, 0, 1e-5), (20000, 0, 1e-5)])
def test_resampling_passes_speech_and_stops_aliases(probe, hertz, least, most):
    content = audio_bytes(np.sin(2 * np.pi * hertz * np.arange(44100) / 44100), 44100, subtype="FLOAT")
    assert least <= np.abs(probe.audio(content, 16000)[1000:-1000]).max() <= most


@pytest.mark.parametrize("codec", CODECS)
def test_the_size_of_a_read_does_not_matter(probe, codec):
    content = audio_bytes(HISS[:20000], 48000, codec)
    assert_array_equal(probe.audio(content, 16000, 7), probe.audio(content, 16000, 100000))


def test_one_sample(probe):
    assert len(probe.audio(audio_bytes([0.5], 48000), 16000)) == 1
    assert len(probe.audio(audio_bytes([0.5], 8000), 16000)) == 2


@pytest.mark.parametrize("size", [0, 0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe(probe, size):
    whole = audio_bytes(HISS, 16000)
    piped = bytearray(whole)
    struct.pack_into("<I", piped, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", piped, piped.index(b"data") + 4, size)
    assert_array_equal(probe.audio(piped, 16000), probe.audio(whole, 16000))


def test_a_wav_that_outgrew_its_size_field(probe):
    probe.file.write_bytes(audio_bytes([], 48000)[:-4] + b"\xff" * 4)
    os.truncate(probe.file, 5 * 2**30)  # a hole, which takes no room
    done = subprocess.run([helper("media_probe"), "audio", probe.file, "16000"], capture_output=True)
    assert b"is past the 4 GiB that a WAV can hold" in done.stderr


def with_flac_length(content, frames):
    """The count is the last 36 bits before the checksum."""
    fields = int.from_bytes(content[18:26], "big") >> 36 << 36 | frames
    return content[:18] + fields.to_bytes(8, "big") + content[26:]


def test_a_flac_written_to_a_pipe(probe):
    whole = audio_bytes(HISS, 16000, "flac")
    assert_array_equal(probe.audio(with_flac_length(whole, 0), 16000), probe.audio(whole, 16000))


@pytest.mark.parametrize("codec", CODECS)
def test_tags_around_a_recording(probe, codec):
    content = audio_bytes(HISS, 16000, codec)
    tagged = ID3 + bytes(5) + content + b"TAG" + b"a title".ljust(125, b"\0")
    assert_array_equal(probe.audio(tagged, 16000), probe.audio(content, 16000))


def test_an_mp3_that_does_not_state_its_length_is_read_to_its_end(probe):
    """Its first frames are its largest, so a guess from their bit rate falls far short."""
    samples = np.concatenate([HISS[:4000, 0], np.zeros(60000), HISS[:4000, 0]])
    content = audio_bytes(samples, 16000, "mp3", bitrate_mode="VARIABLE", compression_level=0)
    decoded = probe.audio(content.replace(b"Xing", bytes(4)), 16000)
    assert len(samples) <= len(decoded) < len(samples) + 5 * 576
    assert decoded[-4000:].std() > 0.1


def test_joined_mp3s(probe):
    first = audio_bytes(HISS, 16000, "mp3")
    assert len(probe.audio(first + ID3 + first + bytes(5000), 16000)) >= 2 * len(HISS)
    refusal = probe.refusal("audio", first + audio_bytes(HISS, 44100, "mp3"), 16000)
    assert refusal == "changes its sample rate midway"


@pytest.mark.parametrize("codec", ["vorbis", "opus"])
def test_joined_oggs_are_refused(probe, codec):
    first, second = (audio_bytes(HISS[:999], 16000, codec) for _ in range(2))
    for content in (first + second, first + first):
        assert probe.refusal("audio", content, 16000).startswith("holds several streams")


@pytest.mark.parametrize("options", [*CODECS.values(), {"format": "RF64"}, {"endian": "BIG"}], ids=str)
def test_cut_off_files_are_refused_before_any_sample(probe, options):
    content = audio_bytes(HISS, 16000, **options)
    for size in (len(content) // 2, len(content) - 1):
        assert probe.refusal("audio", content[:size], 16000) == f"is cut off: it ends after {size} bytes"
        assert probe.run("audio", content[:size], 16000, 1).stdout == b""
    assert re.match("is cut off|cannot be decoded", probe.refusal("audio", content[:30], 16000))


@pytest.mark.parametrize("codec", ["flac", "vorbis", "opus"])
def test_damage_that_a_checksum_shows_is_refused(probe, codec):
    content = bytearray(audio_bytes(np.tile(HISS, (2, 1)), 16000, codec))
    content[len(content) // 2] ^= 0x10
    assert probe.refusal("audio", content, 16000).startswith("is damaged")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_samples_must_be_numbers(probe, value):
    samples = HISS.copy()
    samples[5000, 1] = value
    content = audio_bytes(samples, 48000, subtype="FLOAT")
    assert probe.refusal("audio", content, 16000).startswith("is damaged: sample 5000 is ")


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"", "is empty"),
        (audio_bytes(HISS[:0], 16000), "is empty: it has no samples"),
        (b"Dear listener, this is no sound.\n", "is not a WAV, FLAC, Ogg or MP3 recording"),
        (b"\xff\xfeU\0T\0F\0", "is not a WAV"),
        (ID3, "is cut off"),
        *((audio_bytes(HISS[:9], 8000, format=name), f"is an {name} recording") for name in ("AIFF", "AU")),
        (audio_bytes(HISS[:9], 8000, format="CAF"), "is a CAF recording"),
        (audio_bytes(HISS[:9], 8000, format="W64"), "is a Wave64 recording"),
        (audio_bytes(HISS[:9], 8000, format="VOC"), "is not a WAV"),
        (b"\0\0\0\x18ftypM4A \0\0\0\0M4A isom", "is an M4A recording"),
        (
            audio_bytes(HISS[:9], 8000, "opus").replace(b"OpusHead", b"Speex   "),
            "is an Ogg file that holds neither",
        ),
        (
            audio_bytes(HISS[:9], 8000).replace(b"\x10\0\0\0\1", b"\x10\0\0\0\x55"),
            "is a WAV file that holds MP3",
        ),
        (b"\xff\xf1\x50\x80\0\x1f\xfc", "is an AAC recording"),
        (b"\x1a\x45\xdf\xa3\x9f", "is a WebM"),
        (image_bytes(picture(), "PNG"), "is a PNG image, not a WAV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(probe, content, what):
    assert probe.refusal("audio", content, 16000).startswith(what)


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (audio_bytes(HISS[:9], 999), "has a sample rate of 999 Hz"),
        (audio_bytes(HISS[:9], 384001), "has a sample rate of 384001 Hz"),
        (audio_bytes(np.zeros((9, 65)), 8000), "has 65 channels. The limit is 64"),
        (with_flac_length(audio_bytes(HISS[:9], 8000, "flac"), 8000 * 3600 * 13), "lasts 13.0 hours"),
        (with_flac_length(audio_bytes(HISS[:9], 96000, "flac"), 2**31 + 1), "has 4294967298 samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_come_from_the_header(probe, content, what):
    assert probe.refusal("audio", content, 16000).startswith(what)


def test_the_fuzzers_seeds_are_valid(probe):
    for content in audio_samples().values():
        assert np.abs(probe.audio(content, 16000)).max() > 0.2


@pytest.mark.unsanitized
def test_an_hour_takes_the_memory_of_a_minute(tmp_path):
    def peak_kib(minutes):
        header = bytearray(audio_bytes([], 16000))
        struct.pack_into("<I", header, 40, minutes * 60 * 16000 * 2)
        with open(tmp_path / "silence.wav", "wb") as file:
            file.write(header)
            file.truncate(44 + minutes * 60 * 16000 * 2)
        with subprocess.Popen([helper("media_probe"), "audio", file.name, "16000"], stdout=-1) as child:
            for _ in range(minutes * 60 - 30):  # it then waits on the full pipe
                assert len(child.stdout.read(16000 * 4)) == 16000 * 4
            status = Path(f"/proc/{child.pid}/status").read_text()
            child.communicate()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1])

    assert peak_kib(60) < peak_kib(1) + 6 * 1024
