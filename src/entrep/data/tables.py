"""Read rows of records from JSON, CSV and XLSX files."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import MAX_FILE_BYTES, is_frame, read_bytes
from entrep.core.names import label_key, normalize_text
from entrep.core.textfiles import JsonMembers

_HEADINGS = {
    "name": "path, file, filename, filepath, image, imagename, imagepath, img, frame, tên file, ảnh",
    "region": "classification, class, region, label, classname, category, phân loại, nhãn, vùng",
    "type": "type, normal/abnormal, loại",
    "description": "description, description vi, description vn, mô tả",
    "description_en": "description en, description (en), english description, description english",
    "group": "group, group id, patient, patient id, video, video id, case, case id, bệnh nhân, mã bệnh nhân",
    "device": "device, camera, thiết bị",
    "split": "split",
    "date": "date, exam date, study date, visit date, ngày, ngày khám, ngày nội soi",
    "side": "side, laterality, bên",
}
# Only a library keeps these.
ARCHIVE_FIELDS = frozenset({"date", "side"})
# Where two columns could fill one field, the heading that comes first above wins.
_FIELDS = {
    label_key(heading): (field, rank)
    for field, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split(","))
}
_BLANKS = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"})
_MAX_HEADING_ROW = 30
_MAX_COLUMNS = 256


@dataclass(frozen=True)
class Row:
    """What one line of a file says about a frame, by `Record` field. `where` is for errors."""

    where: str
    values: dict[str, str]


def cell_text(value: object, where: str) -> str:
    if isinstance(value, list):
        raise EntrepError(f"{where}: expected text, found a list or an object")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else normalize_text(str(value))
    if quoted := re.fullmatch(r'="(.*)"', text):  # How exports keep Excel from dropping leading zeros.
        text = quoted[1]
    return "" if text.casefold() in _BLANKS else text


def _columns(headings: Sequence[object], where: str) -> dict[str, int]:
    """Map each field to its column, or return nothing if no heading is a file name's."""
    keys = [label_key(str(heading)).strip("#*:\"'") for heading in headings]
    matches = [(*_FIELDS[key], column) for column, key in enumerate(keys) if key in _FIELDS]
    if all(field != "name" for field, _, _ in matches):
        return {}
    best: dict[str, tuple[int, int]] = {}
    for field, rank, column in sorted(matches):
        if field in best and best[field][0] == rank:
            raise EntrepError(f'{where}: "{headings[column]}" appears twice. Remove one.')
        best.setdefault(field, (rank, column))
    return {field: column for field, (_, column) in best.items()}


def _row(cells: Sequence[object], columns: dict[str, int], where: str) -> Row:
    values = {field: cell_text(cells[at], where) for field, at in columns.items() if at < len(cells)}
    filled = {field: text for field, text in values.items() if text}
    return Row(where, {} if filled.keys() <= ARCHIVE_FIELDS else filled)


def _rows_below_headings(lines: Iterable[tuple[int, Sequence[object]]], place: str) -> list[Row] | None:
    """Return the rows under the line of headings, which a title may precede; None without one."""
    lines = iter(lines)
    top = list(islice(lines, _MAX_HEADING_ROW))
    candidates = [_columns(cells, f"{place} {number}") for number, cells in top]
    if not any(candidates):
        return None
    at = max(range(len(top)), key=lambda index: len(candidates[index]))
    columns, headings = candidates[at], top[at][1]
    rows = []
    for number, cells in (*top[at + 1 :], *lines):
        where, filled = f"{place} {number}", [str(cell or "").strip() for cell in cells]
        if any(filled[len(headings) :]):
            raise EntrepError(f"{where}: has more cells than headings. Put quotes around text with commas.")
        row = _row(cells, columns, where)
        # A total or a footnote fills only the first column, and not with a file name.
        alone = len(columns) > 1 and not any(filled[min(columns.values()) + 1 :])
        remark = alone and not is_frame(Path(row.values.get("name", "")))
        if row.values and not remark and list(cells) != list(headings):
            rows.append(row)
    return rows


def _csv_lines(text: str, delimiter: str, path: Path, strict: bool) -> Iterator[tuple[int, list[str]]]:
    # Strict reading catches a quote that is never closed, but would also refuse `"a" ,b`.
    space_after_quote = rf'(?<=[^"]") +(?={re.escape(delimiter)}|$)(?=(?:[^"\n]*"[^"\n]*")*[^"\n]*$)'
    text = re.sub(space_after_quote, "", text, flags=re.M)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for cells in reader:
            if not (cells and cells[0].startswith("# ") and not _columns(cells, str(path))):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise EntrepError(f"{path}, line {start}: not valid CSV ({error}). Check its quotes.") from error


def csv_rows(text: str, path: Path) -> list[Row] | None:
    head = "\n".join(text.split("\n", _MAX_HEADING_ROW)[:_MAX_HEADING_ROW])

    def known_headings(delimiter: str) -> int:
        lines = _csv_lines(head, delimiter, path, strict=False)
        return max((len(_columns(cells, f"{path}, line {number}")) for number, cells in lines), default=0)

    delimiter = max(",;\t|", key=known_headings)
    if not known_headings(delimiter):
        return None
    return _rows_below_headings(_csv_lines(text, delimiter, path, strict=True), f"{path}, line")


def one_column(text: str) -> list[str]:
    """Read a headerless list whose lines may hold commas, with or without a spreadsheet's quotes."""
    quoted = r'"(?:[^"]|"")*+"'
    lines = []
    for line in re.finditer(rf"^ *((?:{quoted}[ ,;\t]*)+)$|^(?!sep=.$|```|# )(.+)$", text, re.MULTILINE):
        if line[1] is None:
            lines.append(line[2].rstrip(",;\t "))
        else:  # A spreadsheet may have cut the line into cells at its commas.
            cells = (cell[1:-1].replace('""', '"') for cell in re.findall(quoted, line[1]))
            lines.append(",".join(filter(None, cells)))
    return [line.strip() for line in lines if normalize_text(line)]


def json_rows(document: Any, path: Path) -> list[Row] | None:
    if isinstance(document, JsonMembers):  # One record, or the list inside a wrapper such as {"data": [...]}.
        inner = (json_rows(value, path) for _, value in document if type(value) is list)
        return next(filter(None, inner), None) or json_rows([document], path)
    if not isinstance(document, list):
        return None
    objects = (item for item in document if isinstance(item, JsonMembers))
    if not any(_columns([key for key, _ in item], str(path)) for item in objects):
        return None
    rows = []
    for number, item in enumerate(document, 1):
        where = f"{path}, record {number}"
        is_object = isinstance(item, JsonMembers)
        if not is_object or (item and not (columns := _columns([key for key, _ in item], where))):
            raise EntrepError(f'{where}: expected an object with a "Path"')
        if item and (row := _row([value for _, value in item], columns, where)).values:
            rows.append(row)
    return rows


def _sheet_lines(sheet: Any) -> Iterator[tuple[int, list[object]]]:
    """Yield a sheet's rows, with a cell that is merged downwards repeated in each row that it covers."""
    for span in list(sheet.merged_cells.ranges):
        value = sheet.cell(span.min_row, span.min_col).value
        sheet.unmerge_cells(span.coord)
        for row in range(span.min_row, span.max_row + 1):
            sheet.cell(row, span.min_col).value = value
    rows: dict[int, list[object]] = {}
    # `iter_rows` would make a cell for every blank up to the last one that was ever formatted.
    for (row, column), cell in sorted(sheet._cells.items()):
        if cell.value is not None and column <= _MAX_COLUMNS:
            rows.setdefault(row, [None] * _MAX_COLUMNS)[column - 1] = cell.value
    yield from rows.items()


def xlsx_rows(path: Path) -> list[Row] | None:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        if unpacked > MAX_FILE_BYTES:
            raise EntrepError(f"{path}: would unpack to more than {MAX_FILE_BYTES // 2**20} MiB, the limit")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(content, data_only=True)
    except EntrepError:
        raise
    except Exception as error:  # openpyxl lets its parsers' errors through.
        raise EntrepError(f"{path}: not a readable XLSX file ({first_line(error)})") from error
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tables = [_rows_below_headings(_sheet_lines(s), f'{path}, sheet "{s.title}", row') for s in visible]
    return None if all(table is None for table in tables) else [row for t in tables for row in t or ()]
