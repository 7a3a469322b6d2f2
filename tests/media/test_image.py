"""Decoding images, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from media.media_files import (
    audio_bytes,
    exif,
    image_bytes,
    image_samples,
    noise,
    picture,
    png,
    png_chunk,
    png_rows,
    tones,
)
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

FORMATS = ["JPEG", "PNG", "WEBP"]
SAMPLES = image_samples()


def pillow(content):
    """Upright and on white."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    return np.array(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"))


def assert_as_pillow(probe, content):
    assert_array_equal(probe.image(content), pillow(content), strict=True)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("size", [(1, 1), (257, 27), (2, 301)])
def test_sizes(probe, kind, size):
    assert_as_pillow(probe, image_bytes(picture(*size), kind))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("JPEG", mode, {"progressive": p}) for mode in ("RGB", "L", "CMYK") for p in (False, True)),
        *(("JPEG", "RGB", {"subsampling": subsampling}) for subsampling in (0, 1)),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("JPEG", "RGB", {"restart_marker_blocks": 2, "xmp": b"<x/>", "icc_profile": b"not a profile"}),
        *(("PNG", mode, {}) for mode in ("1", "L", "LA", "RGBA")),
        ("PNG", "L", {"transparency": int(noise(45, 31, 4)[0, 0, 0])}),
        ("PNG", "RGB", {"transparency": tuple(noise(45, 31, 4)[0, 0, :3].tolist())}),
        *(("WEBP", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)),
    ],
)
def test_color_models(probe, kind, mode, options):
    assert_as_pillow(probe, image_bytes(picture(mode=mode), kind, **options))


def test_ycck(probe):
    content = bytearray(image_bytes(picture(mode="CMYK"), "JPEG"))
    as_cmyk = probe.image(content)
    content[content.index(b"Adobe") + 11] = 2  # the transform
    assert_as_pillow(probe, content)
    assert not np.array_equal(probe.image(content), as_cmyk)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("colors", [2, 4, 16, 200])
def test_palettes(probe, mode, colors):
    assert_as_pillow(probe, image_bytes(picture(mode=mode).quantize(colors), "PNG"))


def test_every_value_under_every_alpha(probe):
    value, alpha = np.mgrid[:256, :256].astype(np.uint8)
    assert_as_pillow(probe, image_bytes(Image.fromarray(np.dstack([value, value, value, alpha])), "PNG"))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("color_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_16_bits_behave_as_their_high_byte(probe, color_type, channels, interlaced):
    pairs = noise(21, 13, 2 * channels)
    deep = png(21, 13, png_rows(pairs, interlaced), 16, color_type, interlaced)
    assert_array_equal(probe.image(deep), pillow(png(21, 13, png_rows(pairs[..., ::2]), 8, color_type)))


@pytest.mark.parametrize("size", [(1, 1), (5, 1), (1, 5), (257, 27), (400, 301)])
def test_interlaced_png(probe, size):
    assert_array_equal(probe.image(png(*size, png_rows(noise(*size), True), interlaced=True)), noise(*size))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation(probe, kind, orientation):
    for byte_order in "<>":
        content = image_bytes(picture(70, 9), kind, exif=exif(orientation, byte_order))
        assert_as_pillow(probe, content)
    assert probe.image(content).shape[0] == (70 if 5 <= orientation <= 8 else 9)


def test_exif_after_a_pngs_pixels(probe):
    content = png(5, 3, png_rows(noise(5, 3)), after=png_chunk(b"eXIf", exif(6).removeprefix(b"Exif\0\0")))
    assert_array_equal(probe.image(content), np.rot90(noise(5, 3), -1))


@pytest.mark.parametrize("block", [b"", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff", b"nonsense"])
def test_damaged_exif_is_ignored(probe, block):
    content = png(5, 3, png_rows(noise(5, 3)), before=png_chunk(b"eXIf", block))
    assert_array_equal(probe.image(content), noise(5, 3))


@pytest.mark.parametrize("kind", FORMATS)
def test_bytes_after_the_image_are_ignored(probe, kind):
    content = image_bytes(picture(), kind)
    assert_array_equal(probe.image(content + b"a phone's video clip"), pillow(content))


def test_a_jpeg_with_more_pictures_gives_the_first(probe):
    assert_as_pillow(probe, image_bytes(picture(), "MPO", save_all=True, append_images=[picture(8, 8)]))


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_animations_are_refused(probe, kind):
    content = image_bytes(picture(), kind, save_all=True, append_images=[picture().rotate(180)])
    assert probe.refusal("image", content).startswith("is an animation")


@pytest.mark.parametrize("name", SAMPLES)
def test_cut_off_files_are_refused(probe, name):
    content = SAMPLES[name]
    for size in (16, 30, len(content) // 2, len(content) * 9 // 10, len(content) - 1):
        assert probe.refusal("image", content[:size]) == f"is cut off: it ends after {size} bytes"


def test_damaged_pixels_are_refused(probe):
    jpeg = image_bytes(picture(), "JPEG")
    assert probe.refusal("image", jpeg[:-300] + jpeg[-2:]).startswith("is damaged: Corrupt JPEG data")
    flipped = bytearray(image_bytes(picture(), "PNG"))
    flipped[-100] ^= 1
    assert probe.refusal("image", flipped).startswith("is damaged")
    assert probe.refusal("image", png(5, 4, png_rows(noise(5, 3)))).startswith("is damaged")


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"", "is empty"),
        (b"Dear reader, this is no picture.\n", "is not a JPEG, PNG or WebP image"),
        *((image_bytes(picture(), kind), f"is a {kind} image, not") for kind in ("GIF", "BMP", "TIFF")),
        (image_bytes(picture(), "AVIF"), "is an AVIF image"),
        (image_bytes(picture(), "JPEG2000"), "is a JPEG 2000 image"),
        (image_bytes(picture(), "PDF"), "is a PDF document"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "is a HEIC image"),
        (b"<!DOCTYPE html><title>404</title>", "is an HTML page"),
        (audio_bytes(tones(9, 8000), 8000), "is a WAV recording, not a JPEG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(probe, content, what):
    assert probe.refusal("image", content).startswith(what)


@pytest.mark.parametrize("size", [(32769, 1), (1, 32769), (8193, 8192), (2**31 - 1, 2**31 - 1)])
def test_limits_come_from_a_pngs_header(probe, size):
    refusal = probe.refusal("image", png(*size, b"never inflated"))
    assert refusal.startswith("has {} x {} pixels. The limit is 67108864 pixels, and 32768".format(*size))


def test_limits_come_from_other_headers(probe):
    jpeg = bytearray(image_bytes(picture(), "JPEG"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 9000, 60000)
    assert probe.refusal("image", jpeg).startswith("has 60000 x 9000 pixels")
    webp = bytearray(image_bytes(picture(), "WEBP"))
    struct.pack_into("<HH", webp, 26, 16383, 16000)
    assert probe.refusal("image", webp).startswith("has 16383 x 16000 pixels")


def test_the_longest_side_is_taken(probe):
    assert_as_pillow(probe, image_bytes(picture(32768, 1), "PNG"))


def test_a_jpeg_may_have_a_hundred_scans(probe):
    def flat_gray(scans):
        """Its first scan, which holds all that there is to say, is repeated."""
        content = image_bytes(Image.new("L", (8, 8), 128), "JPEG", progressive=True)
        start = content.index(b"\xff\xda")
        scan = bytearray(content[start : content.index(b"\xff\xc4", start)])
        scan[9] = 0  # it leaves no bits for later
        return content[:start] + scan * scans + b"\xff\xd9"

    assert (probe.image(flat_gray(100)) == 128).all()
    assert probe.refusal("image", flat_gray(101)) == "has more than the limit of 100 scans"


def test_a_million_jpeg_markers(probe):
    content = image_bytes(picture(), "JPEG")
    assert_array_equal(probe.image(content[:2] + b"\xff\xe1\0\x02" * 10**6 + content[2:]), pillow(content))


def zeros_deflated(mebibytes):
    """With no end."""
    deflater = zlib.compressobj()
    first, each = (deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + each * (mebibytes - 1)


def test_a_pngs_text_is_never_inflated(probe):
    starts = {b"zTXt": b"key\0\0", b"iTXt": b"key\0\1\0\0\0", b"iCCP": b"name\0\0"}
    bombs = b"".join(png_chunk(kind, start + zeros_deflated(2000)) for kind, start in starts.items())
    assert_array_equal(probe.image(png(5, 3, png_rows(noise(5, 3)), before=bombs, after=bombs)), noise(5, 3))


def test_a_png_with_endless_pixels(probe):
    assert "far more data than its size calls for" in probe.refusal("image", png(5, 3, zeros_deflated(2000)))
