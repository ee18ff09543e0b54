"""A contact sheet: frames in a grid, each over its caption."""

import io
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from entrep.core.atomic import write_atomically
from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.progress import note, printable
from entrep.imaging.formats import read_picture

MAX_FRAMES = 200
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_MARK = "drawn by entrep"
_TILE, _GAP, _LINE, _COLUMNS = 220, 10, 18, 5


def check_drawing_path(path: Path) -> None:
    """Refuse to write over any picture but an earlier drawing: `--sheet *.png` must not cost a frame."""
    if path.suffix.lower() not in _FORMATS:
        raise EntrepError(f"{path}: a picture's name ends in .png or .jpg")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _MARK.encode() not in file.read(1024):
                raise EntrepError(f"{path}: exists and was not drawn by entrep. Choose another name.")


def _draw_text(draw: ImageDraw.ImageDraw, at: tuple[int, int], text: str, width: int) -> None:
    text = printable(unicodedata.normalize("NFC", text))[:300]
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont
    for name in ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf"):
        with suppress(OSError):
            font = ImageFont.truetype(name, 13)
            break
    else:  # Pillow's own font has no Vietnamese letters.
        font = ImageFont.load_default(13)
        decomposed = unicodedata.normalize("NFD", text.replace("đ", "d").replace("Đ", "D"))
        text = "".join(c for c in decomposed if not unicodedata.combining(c))
    while draw.textlength(text, font) > width:
        text = text.removesuffix("...")[:-1] + "..."
    draw.text(at, text, fill="#e8e8e8", font=font)


def write_sheet(path: Path, title: str, frames: Sequence[tuple[Path, float | None, str]]) -> None:
    """Each frame is a file, a time if that is a video, and a caption."""
    if len(frames) > MAX_FRAMES:
        note(f"The sheet shows the first {MAX_FRAMES} of {len(frames)} frames.")
        frames = frames[:MAX_FRAMES]
    cell_width, cell_height, top = _TILE + _GAP, _TILE + 2 * _LINE + _GAP, _LINE + 2 * _GAP
    columns, rows = min(max(len(frames), 2), _COLUMNS), -(-len(frames) // _COLUMNS)
    sheet = Image.new("RGB", (_GAP + columns * cell_width, top + rows * cell_height), "#202124")
    draw = ImageDraw.Draw(sheet)
    _draw_text(draw, (_GAP, _GAP), title, sheet.width - 2 * _GAP)
    for index, (file, time, caption) in enumerate(frames):
        x, y = _GAP + index % _COLUMNS * cell_width, top + index // _COLUMNS * cell_height
        try:
            sheet.paste(ImageOps.pad(read_picture(file, time), (_TILE, _TILE)), (x, y))
        except UnreadableFile as error:
            _draw_text(draw, (x, y + _TILE // 2), error.cause, _TILE)
        _draw_text(draw, (x, y + _TILE + 2), caption, _TILE)
        _draw_text(draw, (x, y + _TILE + 2 + _LINE), file.name, _TILE)
    save_drawing(sheet, path)


def save_drawing(picture: Image.Image, path: Path) -> None:
    check_drawing_path(path)
    buffer, info = io.BytesIO(), PngInfo()
    info.add_text("Comment", _MARK)
    picture.save(buffer, _FORMATS[path.suffix.lower()], pnginfo=info, comment=_MARK, quality=90)
    write_atomically(path, buffer.getvalue())
