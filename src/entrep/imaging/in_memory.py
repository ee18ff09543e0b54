"""Make a file in memory of a Pillow image, an array, bytes or an open file.

From there on it is read, decoded and preprocessed as any other file is.
"""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from entrep.core.errors import EntrepError, UnreadableFile, first_line
from entrep.core.files import MAX_FILE_BYTES, MemoryFile, PathLike
from entrep.imaging.decode import DEEP_COLOUR_BELOW, upright_rgb
from entrep.imaging.pixels import check_size, to_eight_bits
from entrep.imaging.write import bmp_bytes

FrameLike = PathLike | Image.Image | np.ndarray | bytes | bytearray | memoryview | IO[bytes]
FramesLike = FrameLike | Iterable[FrameLike]

_KINDS = "a path, a Pillow image, a NumPy array, bytes or a binary file"
_CHANNELS = 1, 3, 4
# Resampling overshoots by less than this.
_FLOAT_SLACK = 0.5 / 255


def _check_shape(shape: tuple[int, ...], name: Path) -> None:
    if 0 not in shape and (len(shape) == 2 or (len(shape) == 3 and shape[2] in _CHANNELS)):
        return
    advice = ""
    if len(shape) == 4:
        advice = " For a batch, pass list(array)."
    elif len(shape) == 3 and shape[0] in _CHANNELS:
        advice = " If the channels come first, pass array.transpose(1, 2, 0)."
    raise EntrepError(
        f"{name}: has the shape {shape}, and a frame's is H × W, H × W × 3 or H × W × 4.{advice}"
    )


def _float_levels(array: np.ndarray, name: Path) -> np.ndarray:
    low, high = float(array.min()), float(array.max())
    if low >= -_FLOAT_SLACK and high <= 1 + _FLOAT_SLACK:
        return np.rint(array.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    if low >= 0 and high <= 255 and (array == np.rint(array)).all():
        return array.astype(np.uint8)
    values = "NaN" if np.isnan(low) else f"floats from {low:.4g} to {high:.4g}"
    raise EntrepError(f"{name}: holds {values}. Scale them to 0–1, and undo any normalisation.")


def _array_image(array: np.ndarray, name: Path) -> Image.Image:
    _check_shape(array.shape, name)
    check_size(array.shape[1], array.shape[0], name)
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "f":
        return Image.fromarray(_float_levels(pixels, name))
    if kind != "u" or size > 2:
        raise EntrepError(f"{name}: holds {array.dtype} values. Convert it to uint8, uint16 or float.")
    if size == 1:
        return Image.fromarray(pixels)
    # These are the cases in which the decoder scales a 16-bit file. In the others it keeps the high byte.
    if pixels.ndim == 2 or (pixels.shape[2] == 3 and pixels.max() >> 8 < DEEP_COLOUR_BELOW):
        return to_eight_bits(pixels)
    return Image.fromarray((pixels >> 8).astype(np.uint8))


def _read_whole(file: Any, name: Path) -> bytes:
    """Read from the start, since a buffer that was just written to stands at its end."""
    if isinstance(file, io.TextIOBase):
        raise EntrepError(f'{name}: is open as text. Open it with "rb".')
    try:
        position = file.tell() if hasattr(file, "seekable") and file.seekable() else None
        if position is not None:
            file.seek(0)
        content = bytearray()
        while len(content) <= MAX_FILE_BYTES and (part := file.read(2**20)):
            content += part
        if position is not None:
            file.seek(position)
    except (OSError, TypeError, ValueError) as error:
        raise UnreadableFile(name, f"cannot be read as a binary file ({first_line(error)})") from error
    return bytes(content)


def _is_many(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "OUT"  # A column of paths or of images.
    single = str | bytes | bytearray | memoryview | os.PathLike | Mapping
    # A tensor would be taken apart into rows, and a table into its headings.
    is_other = hasattr(value, "read") or len(getattr(value, "shape", ())) > 1
    return isinstance(value, Iterable) and not isinstance(value, single) and not is_other


def _as_path(frame: object, name: Path) -> Path:
    if isinstance(frame, str | os.PathLike):
        return Path(frame)
    try:
        if isinstance(frame, ImageFile) and frame.tile and frame.fp is None:
            raise EntrepError(
                f"{name}: its file was closed before it was read. Call load() while it is open."
            )
        if isinstance(frame, Image.Image | np.ndarray):
            image = _array_image(frame, name) if isinstance(frame, np.ndarray) else frame
            # BMP is lossless, and costs no more than a copy.
            return MemoryFile.of(name, bmp_bytes(upright_rgb(image, name)), from_pixels=True)
        if isinstance(frame, bytes | bytearray | memoryview):
            return MemoryFile.of(name, bytes(frame))
        if hasattr(frame, "read"):
            return MemoryFile.of(name, _read_whole(frame, name))
    except UnreadableFile as error:
        return MemoryFile.of(name, error)
    raise EntrepError(f"{name}: expected {_KINDS}, not {type(frame).__name__}")


def frame_paths(frames: FramesLike) -> list[Path]:
    """Give each frame a path. One in memory is copied at once, and is named for its index: `<frame 0>`."""
    items: Any = frames if _is_many(frames) else [frames]
    return [_as_path(frame, Path(f"<frame {index}>")) for index, frame in enumerate(items)]


def frame_path(frame: FrameLike) -> Path:
    if _is_many(frame):
        raise EntrepError(f"This call takes one frame, not a {type(frame).__name__} of them.")
    return frame_paths(frame)[0]
