"""Makes small images and recordings, and decodes files with media_probe."""

import io
import struct
import subprocess
import zlib

import numpy as np
import soundfile
from PIL import ExifTags, Image
from support.programs import helper

CODECS = {
    "wav": {"format": "WAV"},
    "flac": {"format": "FLAC"},
    "vorbis": {"format": "OGG", "subtype": "VORBIS"},
    "opus": {"format": "OGG", "subtype": "OPUS"},
    "mp3": {"format": "MP3"},
}


def noise(width, height, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def picture(width=45, height=31, mode="RGB"):
    return Image.frombytes(mode, (width, height), noise(width, height, 4).tobytes())


def image_bytes(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def exif(orientation, byte_order="<"):
    block = Image.Exif()
    block.endian = byte_order
    block[ExifTags.Base.Make] = "a camera"
    block[ExifTags.Base.Orientation] = orientation
    return block.tobytes()


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, compressed, depth=8, color_type=2, interlaced=False, before=b"", after=b""):
    """For what Pillow does not write."""
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, interlaced))
    pixels = png_chunk(b"IDAT", compressed)
    return b"\x89PNG\r\n\x1a\n" + header + before + pixels + after + png_chunk(b"IEND", b"")


def png_rows(pixels, interlaced=False):
    passes = [
        (0, 0, 8, 8),
        (4, 0, 8, 8),
        (0, 4, 4, 8),
        (2, 0, 4, 4),
        (0, 2, 2, 4),
        (1, 0, 2, 2),
        (0, 1, 1, 2),
    ]
    parts = [pixels[y::down, x::across] for x, y, across, down in passes] if interlaced else [pixels]
    return zlib.compress(b"".join(b"\0" + row.tobytes() for part in parts if part.size for row in part))


def tones(frames, rate, channels=1):
    """Channel c is a sine of 300 (c + 1) Hz."""
    return 0.5 * np.sin(2 * np.pi * np.outer(np.arange(frames) / rate, 300 * np.arange(1, channels + 1)))


def audio_bytes(samples, rate, codec="wav", **options):
    out = io.BytesIO()
    soundfile.write(out, samples, rate, **CODECS[codec] | options)
    return out.getvalue()


def image_samples():
    rgba = picture(9, 7, "RGBA")
    return {
        "jpeg": image_bytes(picture(17, 9), "JPEG", exif=exif(6), optimize=True),
        "progressive": image_bytes(picture(17, 9), "JPEG", progressive=True),
        "cmyk": image_bytes(picture(9, 7, "CMYK"), "JPEG", optimize=True),
        "png": image_bytes(rgba, "PNG", exif=exif(7, ">")),
        "palette": image_bytes(rgba.quantize(7), "PNG"),
        "interlaced": png(9, 7, png_rows(noise(9, 7, 4), True), 16, 4, True),
        "lossy": image_bytes(rgba, "WEBP", exif=exif(3)),
        "lossless": image_bytes(rgba, "WEBP", lossless=True),
    }


def audio_samples():
    stereo = tones(600, 8000, 2)
    wavs = {subtype: audio_bytes(stereo[:200], 8000, subtype=subtype) for subtype in ("FLOAT", "IMA_ADPCM")}
    others = {"rf64": audio_bytes(stereo[:200], 16000, format="RF64")}
    return {codec: audio_bytes(stereo, 8000, codec) for codec in CODECS} | wavs | others


class Probe:
    """The file's name never tells its format."""

    def __init__(self, folder):
        self.file = folder / "given.bin"

    def run(self, command, content, *args):
        self.file.write_bytes(content)
        words = [helper("media_probe"), command, self.file, *map(str, args)]
        return subprocess.run(words, capture_output=True, timeout=120)

    def output(self, *args):
        done = self.run(*args)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    def refusal(self, *args):
        """What follows the file's name in the one line on stderr."""
        done = self.run(*args)
        assert done.returncode == 1, done.stderr
        (line,) = done.stderr.decode().splitlines()
        assert line.startswith(f"{self.file} ")
        return line.removeprefix(f"{self.file} ")

    def image(self, content, *args):
        return np.array(Image.open(io.BytesIO(self.output("image", content, *args))))

    def audio(self, content, *args):
        return np.frombuffer(self.output("audio", content, *args), np.float32)
