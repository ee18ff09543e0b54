"""A frame in memory decodes to the pixels of its file."""

import io
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageCms

from entrep import EntrepError
from entrep.core.errors import UnreadableFile
from entrep.core.files import as_paths, read_bytes
from entrep.imaging.decode import decode, read_frame
from entrep.imaging.in_memory import frame_path, frame_paths

RGBA = np.random.default_rng(0).integers(0, 256, (20, 30, 4), np.uint8)
RGB, GREY = RGBA[..., :3], RGBA[..., 0]
DEEP = np.random.default_rng(1).integers(0, 2**16, (20, 30, 4), np.uint16)


def pixels(frame):
    return np.asarray(read_frame(frame_path(frame)))


def saved(image, kind="PNG", **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def png_of(array):
    """Pillow cannot write 16-bit colour."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    colour_type = {(): 0, (3,): 2, (4,): 6}[array.shape[2:]]
    header = struct.pack(">IIBBBBB", array.shape[1], len(array), 8 * array.itemsize, colour_type, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(f">u{array.itemsize}").tobytes() for row in array)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"))
    )


def rotated(kind):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    return saved(Image.fromarray(RGB), kind, exif=exif)


def with_swapped_primaries():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    renamed = profile.replace("sRGB".encode("utf-16-be"), "mine".encode("utf-16-be"))
    return saved(Image.fromarray(RGB), icc_profile=renamed)


FILES = {
    "rotated JPEG": lambda: rotated("JPEG"),
    "rotated TIFF": lambda: rotated("TIFF"),
    "profile": with_swapped_primaries,
    "transparent": lambda: saved(Image.fromarray(RGBA)),
    "palette": lambda: saved(Image.fromarray(RGB).convert("P"), "GIF"),
    "CMYK": lambda: saved(Image.fromarray(RGB).convert("CMYK"), "JPEG"),
    "12-bit grey": lambda: png_of(DEEP[..., 0] >> 4),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_pillow_image_is_treated_as_its_file_is(kind):
    content = FILES[kind]()
    image, expected = Image.open(io.BytesIO(content)), np.asarray(decode(content, kind))
    assert np.array_equal(pixels(image), expected)
    assert np.array_equal(pixels(image), expected), "The first call changed the user's image."


@pytest.mark.parametrize(
    "array",
    [RGB, RGBA, GREY, RGB[:, ::-1], DEEP, DEEP[..., :3], DEEP[..., :3] >> 4, DEEP[..., 0], DEEP[..., 0] >> 6],
    ids=range(9),
)
def test_an_array_is_treated_as_its_file_is(array):
    assert np.array_equal(pixels(array), decode(png_of(array), "a.png"))


def test_floats_are_fractions_or_whole_levels():
    for array in (RGB / 255, (RGB / 255).astype(np.float16), RGB / 255 * 1.001, RGB.astype(np.float32)):
        assert np.array_equal(pixels(array), RGB)
    assert np.array_equal(pixels(GREY[..., None] / 255)[..., 1], GREY)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (RGB.transpose(2, 0, 1), r"shape \(3, 20, 30\).*transpose"),
        (RGB[None], r"list\(array\)"),
        (RGBA[..., :2], r"shape \(20, 30, 2\)"),
        (RGB[:0], r"shape \(0, 30, 3\)"),
        (GREY[0], r"shape \(30,\)"),
        (RGB.astype(np.int64), "holds int64"),
        (GREY > 9, "holds bool"),
        (RGB / 127.5 - 1, "floats from -1 to 1.*normalisation"),
        (RGB / 2, "floats from 0 to 127.5"),
        (np.full((4, 4), np.nan), "holds NaN"),
        (io.StringIO("a"), "open as text"),
        (None, "not NoneType"),
        ({"Path": "a.png"}, "not dict"),
        (pd.DataFrame({"Path": ["a.png"]}), "not DataFrame"),
    ],
    ids=range(14),
)
def test_what_could_mean_several_things_is_refused(frame, message):
    with pytest.raises(EntrepError, match=f"<frame 0>: .*{message}"):
        frame_paths(frame)
    with pytest.raises(EntrepError, match=f"<frame 1>: .*{message}"):
        frame_paths([RGB, frame])


def test_a_file_is_read_whole_and_left_where_it_stood():
    (file := io.BytesIO(b"content")).seek(3)
    assert (read_bytes(frame_path(file)), file.tell()) == (b"content", 3)


def test_a_buffer_that_a_generator_reuses_is_copied_each_time():
    def capture(buffer):
        for level in (10, 20):
            buffer[:] = level
            yield buffer

    assert [pixels(read_bytes(path)).max() for path in frame_paths(capture(RGB.copy()))] == [10, 20]


def test_a_column_of_paths_is_not_a_picture():
    for column in (
        np.array(["a.png", "b.png"]),
        pd.Series(["a.png", "b.png"]),
        pd.Series(["a.png", "b.png"]).values,
    ):
        assert [path.name for path in frame_paths(column)] == ["a.png", "b.png"]


def test_a_frame_that_cannot_be_read_fails_when_it_is_used_as_a_file_does(monkeypatch):
    (closed := io.BytesIO(b"x")).close()
    cut = Image.open(io.BytesIO(png_of(RGB)[:200]))
    paths = frame_paths([closed, cut, b"", Image.new("RGB", (0, 0))])
    monkeypatch.setattr("entrep.imaging.pixels.MAX_PIXELS", 100)
    causes = "closed file", "truncated", "empty", "no pixels", "is 30 × 20"
    for path, cause in zip([*paths, frame_path(RGB)], causes, strict=True):
        with pytest.raises(UnreadableFile, match=cause):
            read_frame(path)


def test_a_call_says_when_it_takes_one_frame_or_only_paths():
    with pytest.raises(EntrepError, match="takes one frame, not a list"):
        frame_path([RGB])
    with pytest.raises(EntrepError, match="takes paths, not Image"):
        as_paths(Image.fromarray(RGB))
