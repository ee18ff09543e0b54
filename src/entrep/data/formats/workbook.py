"""Read an XLSX workbook's cells as its sheets show them."""

import io
import re
import warnings
import zipfile
from bisect import bisect_right
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.styles.numbers import BUILTIN_FORMATS_MAX_SIZE
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import MAX_FILE_BYTES, read_bytes
from entrep.data.formats.limits import check_size
from entrep.data.tables import (
    Headings,
    MergedText,
    Table,
    TableLine,
    UncalculatedFormula,
    table_below_headings,
    unread_table,
)

_ROW_TAG = re.compile(rb"<(?:\w+:)?row[ />]")
_CELL_TAG = re.compile(rb"<(?:\w+:)?c[ />]")
# In a number format: a colour or a condition, padding, quoted text, an escaped character, any other.
_FORMAT_TOKEN = re.compile(r'\[[^\]]*\]|[_*].|"[^"]*"|\\.|.')


def shown_number(number: int, number_format: str) -> str:
    """Apply a format of digits and fixed text, such as `000000` or `"BN"0000`, which IDs are given.

    Formats for quantities, with decimals, thousands or percentages, leave the number as it is.
    """
    tokens = _FORMAT_TOKEN.findall(number_format)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    places = [at for at, token in enumerate(tokens) if token in ("0", "#")]
    if number < 0 or not places or not {".", ",", "%", "?", "E", "e"}.isdisjoint(tokens):
        return str(number)
    shown = ["" if token[0] in "[_*" else token.strip('"').removeprefix("\\") for token in tokens]
    digits = str(number)
    for at in reversed(places):
        rest = "" if at == places[0] else digits[:-1]
        shown[at] = digits[len(rest) :] or tokens[at].strip("#")
        digits = rest
    return "".join(shown)


class _SheetParser(WorkSheetParser):
    """openpyxl's streaming parser.

    Its public readers make an object for every cell of a merged range or tell nothing of merges, and
    they give a formula without a result as a blank.
    """

    def __init__(self, source: Any, sheet: Any, never_calculated: bool) -> None:
        self.book, self.never_calculated = sheet.parent, never_calculated
        super().__init__(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=self.book.epoch,
            date_formats=self.book._date_formats,
            timedelta_formats=self.book._timedelta_formats,
        )

    def _lacks_result(self, element: Any) -> bool:
        result = element.findtext(VALUE_TAG)
        is_blank = result is None or (not result and element.get("t") != "str")
        # XlsxWriter stores 0 for every formula, and asks for a calculation when the file is opened.
        return is_blank or (result == "0" and self.never_calculated)

    def parse_cell(self, element: Any) -> tuple[int, object]:
        cell = super().parse_cell(element)
        value = cell["value"]
        if element.find(FORMULA_TAG) is not None and self._lacks_result(element):
            value = UncalculatedFormula()
        elif isinstance(value, str):
            value = value.replace("_x000D_", " ")  # How Excel stores a carriage return.
        elif type(value) in (int, float) and value == int(value) and cell["style_id"]:
            # The built-in formats neither pad nor add text.
            custom = self.book._cell_styles[cell["style_id"]].numFmtId - BUILTIN_FORMATS_MAX_SIZE
            value = shown_number(int(value), self.book._number_formats[custom]) if custom >= 0 else value
        return cell["column"] - 1, value


def _sheet_lines(sheet: Any, never_calculated: bool) -> list[TableLine]:
    """Return the rows that hold anything, with a cell that is merged downwards repeated in each."""
    rows: dict[int, dict[int, object]] = {}
    with sheet._get_source() as source:
        parser = _SheetParser(source, sheet, never_calculated)
        for number, cells in parser.parse():
            if filled := {column: value for column, value in cells if value is not None}:
                rows[number] = filled
    numbers = sorted(rows)
    for span in parser.merged_cells.mergeCell if parser.merged_cells else ():
        if (value := rows.get(span.min_row, {}).get(span.min_col - 1)) is not None:
            for number in numbers[bisect_right(numbers, span.min_row) : bisect_right(numbers, span.max_row)]:
                rows[number][span.min_col - 1] = MergedText(value) if isinstance(value, str) else value
    return [(f"row {number}", rows[number]) for number in numbers]


def _check_archive(archive: zipfile.ZipFile, path: Path) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
        raise EntrepError(f"{path}: would unpack to more than {MAX_FILE_BYTES // 2**20} MiB, the limit")
    rows = cells = 0
    for name in (name for name in archive.namelist() if "worksheets/" in name):
        with archive.open(name) as sheet:
            while part := sheet.read(2**20):
                rows += len(_ROW_TAG.findall(part))
                cells += len(_CELL_TAG.findall(part))
                check_size(path, rows=rows, cells=cells)


def _sheets(path: Path) -> dict[str, list[TableLine] | None]:
    """Return each sheet's rows by its title, and None for a hidden sheet."""
    content = io.BytesIO(read_bytes(path))
    try:
        archive = zipfile.ZipFile(content)
        _check_archive(archive, path)
        settings = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
        never_calculated = any(b'fullCalcOnLoad="1"' in xml for xml in settings)
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(content, read_only=True, keep_links=False)
            return {
                sheet.title: _sheet_lines(sheet, never_calculated) if sheet.sheet_state == "visible" else None
                for sheet in book.worksheets
            }
    except EntrepError:
        raise
    except Exception as error:  # openpyxl lets its parsers' errors through.
        raise EntrepError(f"{path}: not a readable XLSX file ({first_line(error)})") from error


def xlsx_table(path: Path, headings: Headings) -> Table | None:
    """Join the sheets' tables. Return None for a workbook in which no sheet is about frames."""
    joined, about_frames = Table(), False
    for title, lines in _sheets(path).items():
        place = f'{path}, sheet "{title}"'
        if lines is None:
            joined.notes.append(f"{place}: was not read, since it is hidden.")
        elif table := table_below_headings(lines, place, headings) or unread_table(lines, place):
            about_frames = True
            joined.has_headings |= table.has_headings
            joined.rows += table.rows
            joined.notes += table.notes
            joined.unread_columns = list(dict.fromkeys(joined.unread_columns + table.unread_columns))
        elif lines:
            joined.notes.append(f'{place}: was not read, since it has no heading "Path".')
    return joined if about_frames else None
