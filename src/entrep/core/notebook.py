"""Show results in Jupyter, and hand them to pandas, which is not a dependency.

Every function takes plain text and escapes it.
"""

import base64
import html
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError
from entrep.core.progress import printable
from entrep.core.spreadsheets import Row

SYNTHETIC = "Synthetic frames: these figures say nothing about real ones."
# A notebook stores the pictures that it shows.
MAX_PICTURES = 40
_TILE = 160


def dataframe(rows: Iterable[Row], columns: Sequence[str] | None = None) -> Any:
    """Return a pandas DataFrame, with paths as text. With `columns`, an empty one has them too."""
    try:
        pandas = import_module("pandas")
    except ImportError as error:
        raise EntrepError("to_dataframe() needs pandas. Install it with `pip install pandas`.") from error
    plain = [{key: str(v) if isinstance(v, Path) else v for key, v in row.items()} for row in rows]
    return pandas.DataFrame(plain, columns=None if columns is None else [*columns])


def _text(value: object) -> str:
    return "" if value is None else html.escape(printable(value))


def _block(content: str, notes: Iterable[str], synthetic: bool) -> str:
    lines = "".join(f"<p>{_text(line)}</p>" for line in notes)
    mark = f"<p><strong>{SYNTHETIC}</strong></p>" if synthetic else ""
    # Without these classes, Jupyter would typeset the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}{lines}{mark}</div>'


def html_table(
    headings: Sequence[str],
    rows: Iterable[Row | Sequence[object]],
    *,
    digits: int = 3,
    notes: Iterable[str] = (),
    synthetic: bool = False,
) -> str:
    """A row is its cells in order, or a mapping from headings to cells. `notes` go below the table."""

    def cell(value: object) -> str:
        text = f"{value:.{digits}f}" if isinstance(value, float) else _text(value)
        return f'<td style="text-align:{"right" if isinstance(value, Real) else "left"}">{text}</td>'

    head = "".join(f"<th>{_text(heading)}</th>" for heading in headings)
    lines = (map(row.get, headings) if isinstance(row, Mapping) else row for row in rows)
    body = "".join(f"<tr>{''.join(map(cell, line))}</tr>" for line in lines)
    return _block(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>", notes, synthetic)


def html_pictures(
    pictures: Sequence[tuple[bytes | None, Sequence[str | None]]],
    total: int,
    *,
    notes: Iterable[str] = (),
    synthetic: bool = False,
) -> str:
    """Show the first of `total` frames. Each is a JPEG, if there is one, and the lines of its caption."""
    size = f"width:{_TILE}px;height:{_TILE}px"

    def figure(jpeg: bytes | None, lines: Sequence[str | None]) -> str:
        picture = f'<div style="{size}">No picture</div>'
        if jpeg:
            source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            picture = f'<img src="{source}" alt="" style="{size};object-fit:contain;background:black">'
        caption = "<br>".join(map(_text, filter(None, lines)))
        style = f"width:{_TILE}px;margin:0;font-size:smaller;overflow-wrap:anywhere"
        return f'<figure style="{style}">{picture}<figcaption>{caption}</figcaption></figure>'

    figures = "".join(figure(*picture) for picture in pictures) or "No frames to show."
    if total > len(pictures):
        notes = f"The first {len(pictures)} of {total:,} frames. to_dataframe() gives them all.", *notes
    return _block(f'<div style="display:flex;flex-wrap:wrap;gap:10px">{figures}</div>', notes, synthetic)
