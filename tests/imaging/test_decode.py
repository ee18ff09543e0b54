import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from entrep.core.errors import UnreadableFile
from entrep.data.phantoms.frames import Case, draw
from entrep.imaging.decode import decode

FRAME = draw(Case("ear-left", 1), size=(96, 72))
GREY = np.asarray(FRAME.convert("L"))


def saved(image, kind, **settings):
    buffer = io.BytesIO()
    image.save(buffer, kind, **settings)
    return buffer.getvalue()


def difference(content, expected=FRAME):
    return np.abs(np.asarray(decode(content, "f"), int) - np.asarray(expected.convert("RGB"))).mean()


def png(width, height, depth, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("RGB", "PNG"),
        ("RGB", "JPEG"),
        ("RGB", "BMP"),
        ("RGB", "TIFF"),
        ("RGB", "WEBP"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("RGBA", "PNG"),
        ("P", "PNG"),
    ],
)
def test_every_format_gives_the_same_pixels(mode, kind):
    image = FRAME.quantize() if mode == "P" else FRAME.convert(mode)
    assert difference(saved(image, kind, quality=95) if kind in ("JPEG", "WEBP") else saved(image, kind)) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("tag", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (5, "TRANSPOSE"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_orientation_is_undone(kind, tag, stored):
    exif = Image.Exif()
    exif[0x0112] = tag
    quality = {"quality": 95} if kind in ("JPEG", "WEBP") else {}
    assert difference(saved(FRAME.transpose(Image.Transpose[stored]), kind, exif=exif, **quality)) < 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_grey_is_scaled_by_the_bits_in_use(kind, bits):
    deep = Image.fromarray(np.rint(GREY / 255 * (2**bits - 1)).astype(np.uint16))
    assert difference(saved(deep, kind), FRAME.convert("L")) == 0


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_colour_is_scaled_by_the_bits_in_use(bits):
    deep = np.rint(np.asarray(FRAME) / 255 * (2**bits - 1)).astype(">u2")
    assert difference(png(*FRAME.size, 16, b"".join(b"\0" + row.tobytes() for row in deep))) == 0


def test_transparent_pixels_are_black():
    assert decode(saved(Image.new("RGBA", (2, 2), (255, 255, 255, 0)), "PNG"), "f").getpixel((0, 0)) == (
        0,
        0,
        0,
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Sign in</html>", "not a PNG"),
        (saved(FRAME, "JPEG")[:-600], "truncated"),
        (saved(FRAME, "PNG")[:-600], "truncated"),
        (png(8000, 8000, 8, b""), "8000 × 8000; the limit is 50,000,000"),
        (png(10**5, 10**5, 8, b""), "the limit is 50,000,000"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    with pytest.raises(UnreadableFile, match=f"a.png: .*{cause}"):
        decode(content, "a.png")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["PNG", "JPEG", "BMP", "TIFF", "WEBP"]), st.integers(0, 200), st.binary(max_size=4))
def test_damaged_bytes_give_a_frame_or_a_clear_error(kind, at, junk):
    content = saved(FRAME, kind)
    try:
        assert decode(content[:at] + junk + content[at + len(junk) :], "f").mode == "RGB"
    except UnreadableFile as error:
        assert "\n" not in str(error)
