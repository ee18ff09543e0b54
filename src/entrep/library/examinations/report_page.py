"""Write a report as one A4 page of HTML, with no script and nothing to fetch."""

import base64
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from math import ceil
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from entrep.core.textfiles import read_toml
from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.write import jpeg_bytes
from entrep.library.examinations.report_content import ReportContent, ReportRow
from entrep.library.query.pictures import best_picture
from entrep.library.storage.examinations import SignedReport
from entrep.library.storage.store import LibraryStore

# About 200 dots an inch at the largest size that a picture is printed at.
_PICTURE_SIDE = 640
# Type sizes in points, and pictures' widths in millimetres. The widest picture has its text below it.
_LAYOUTS = (10, 90), (10, 46), (9, 46), (10, 30), (9, 30), (8, 30), (8, 22), (7, 22), (7, 15)
# In millimetres: a row's width, and the height that the heading, the facts and the signature leave.
_WIDTH, _HEIGHT = 186, 198
_POINT = 0.353
# In ems, for the widest of the usual sans-serif fonts, with the ragged ends of lines.
_CHARACTER_WIDTH, _LINE_HEIGHT = 0.6, 1.3


@cache
def _template() -> Template:
    pages = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    pages.filters["time"] = lambda text, form: datetime.fromisoformat(text).astimezone().strftime(form)
    return pages.get_template("report.html")


def print_picture(store: LibraryStore, frame: int) -> bytes:
    image = best_picture(store, frame)
    view = image.crop(field_of_view(image))
    view.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    return jpeg_bytes(view, 88)


def _height(content: ReportContent, language: str, size: int, picture: int) -> float:
    """Estimate the millimetres that the rows and the conclusion need. Pictures may shrink a little."""

    def text_height(text: str, width: float) -> float:
        lines = sum(ceil(len(line) * _CHARACTER_WIDTH * size * _POINT / width) for line in text.split("\n"))
        return (1 + lines) * _LINE_HEIGHT * size * _POINT

    def row_height(row: ReportRow) -> float:
        longest = max((printed.line[language] for printed in row if printed), key=len)
        if picture >= _WIDTH / 3:
            return 0.75 * picture + text_height(longest, picture)
        return max(0.75 * picture, text_height(longest, _WIDTH / 2 - picture - 5))

    rows = sum(3 + row_height(row) for row in content.rows)
    return rows + text_height(content.conclusion, _WIDTH) + 4 * content.heading.count("\n")


def layout_for(content: ReportContent, language: str) -> tuple[int, int] | None:
    """Return None where the text is too long for one page."""
    return next((layout for layout in _LAYOUTS if _height(content, language, *layout) <= _HEIGHT), None)


def write_page(content: ReportContent, language: str, author: str, signature: SignedReport | None) -> str:
    """Its pictures are only named, so that a signed report keeps them once for both languages."""
    words = read_toml(Path(__file__).with_name("templates") / "report.toml")[language]
    size, picture = layout_for(content, language) or _LAYOUTS[-1]
    values = {"language": language, "words": words, "size": size, "picture": picture}
    return _template().render(vars(content) | values, author=author, signature=signature)


def with_pictures_inside(page: str, pictures: Mapping[int, bytes]) -> str:
    """Users' text cannot pass for a picture's name, since its quotation marks are escaped."""

    def inside(name: re.Match[str]) -> str:
        return f'src="data:image/jpeg;base64,{base64.b64encode(pictures[int(name[1])]).decode()}"'

    return re.sub(r'src="frame:(\d+)"', inside, page)
