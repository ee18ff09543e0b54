"""Write a self-contained HTML page: no script, and nothing fetched from elsewhere."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from entrep.core.atomic import check_replaceable, write_atomically
from entrep.core.errors import EntrepError
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.write import jpeg_bytes


def check_page_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise EntrepError(f"{path}: a report's name ends in .html")
    check_replaceable(path.parent, lambda _: True)


def _thumbnail(path: Path) -> str:
    image = read_frame(path)
    view = image.crop(field_of_view(image))
    view.thumbnail((240, 240))
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_bytes(view, 85)).decode()


def write_page(path: Path, template: str, **values: object) -> None:
    pages = Environment(loader=PackageLoader("entrep.evaluation"), autoescape=True, undefined=StrictUndefined)
    pages.filters |= {"percent": lambda share: f"{100 * share:.1f}", "thumbnail": _thumbnail}
    write_atomically(path, pages.get_template(template).render(values).encode("utf-8", "replace"))
