"""Write tables in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

Row = Mapping[str, object]

# XML 1.0 cannot hold control characters, surrogates, U+FFFE or U+FFFF, even as escapes.
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TEXT, _FORMULA_STARTS = (str, Path), ("=", "+", "-", "@", "\t", "\r")


def _escape_formula(value: object) -> object:
    """Keep a spreadsheet from running a name or a label as a formula."""
    is_formula = isinstance(value, _TEXT) and str(value).lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def csv_text(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_escape_formula, columns))
    writer.writerows([_escape_formula(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def csv_bytes(columns: Sequence[str], rows: Iterable[Row]) -> bytes:
    """Without the byte-order mark, Excel would garble Vietnamese."""
    return csv_text(columns, rows).encode("utf-8-sig", "replace")


def xlsx_bytes(columns: Sequence[str], rows: Iterable[Row]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Frames")
    sheet.freeze_panes = "A2"

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _NOT_XML.sub("\ufffd", value))
        text.data_type, text.quotePrefix = "s", True
        return text

    sheet.append([*map(cell, columns)])
    for row in rows:
        sheet.append([cell(row.get(column)) for column in columns])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
