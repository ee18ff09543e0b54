"""Write results as CSV, or as a self-contained HTML page: no script, and nothing fetched from elsewhere."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from entrep.core.atomic import check_replaceable, write_atomically
from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.spreadsheets import Row, csv_bytes
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.write import jpeg_bytes


def check_table_path(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise EntrepError(f"{path}: this table's name ends in .csv")
    check_replaceable(path.parent, lambda _: True)


def write_table(path: Path, rows: Iterable[Row], columns: Sequence[str]) -> None:
    write_atomically(path, csv_bytes(columns, rows))


def _thumbnail(path: Path) -> str:
    image = read_frame(path)
    view = image.crop(field_of_view(image))
    view.thumbnail((240, 240))
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_bytes(view, 85)).decode()


def readable_frames(paths: Mapping[str, Path], names: Iterable[str | None]) -> dict[str, Path]:
    """Keep the named frames that can be shown. Ground truth may come without its frames."""
    readable = {}
    for name in paths.keys() & set(names):
        with suppress(UnreadableFile):
            read_frame(paths[name])
            readable[name] = paths[name]
    return readable


def write_page(path: Path, template: str, **values: object) -> None:
    pages = Environment(loader=PackageLoader("entrep.evaluation"), autoescape=True, undefined=StrictUndefined)
    pages.filters |= {"percent": lambda share: f"{100 * share:.1f}", "thumbnail": _thumbnail}
    write_atomically(path, pages.get_template(template).render(values).encode("utf-8", "replace"))
