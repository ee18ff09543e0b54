"""Turn a table's cells into records by their headings, and name whatever is left unread."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.core.files import is_frame
from entrep.core.names import label_key, normalize_text
from entrep.data.formats.label_studio import local_path

# Where two columns could fill one field, the heading that comes first here wins. A patient's ID comes
# before "patient", which beside an ID is a name that two people may share.
_HEADINGS = {
    "name": "path, file, filename, filepath, image, imagename, imagepath, img, frame, tên file, ảnh, "
    "photo, picture, hình ảnh, hình, tên ảnh, tên tệp",
    "region": "classification, class, region, label, classname, category, phân loại, nhãn, vùng, "
    "choice, site, body site, anatomical site, vị trí",
    "type": "type, normal/abnormal, loại",
    "description": "description, description vi, description vn, mô tả, diagnosis, chẩn đoán, kết luận",
    "description_en": "description en, description (en), english description, description english",
    "group": "group, group id, patient id, mrn, medical record number, mã bệnh nhân, mã bn, "
    "patient, bệnh nhân, video, video id, case, case id",
    "device": "device, camera, thiết bị",
    "split": "split",
    "date": "date, exam date, study date, visit date, ngày, ngày khám, ngày nội soi",
    "side": "side, laterality, bên",
}
# What a user may map a heading to.
FIELDS = (
    "Path", "Classification", "Type", "Description", "DescriptionEN", "Patient", "Device", "Split",
    "Date", "Side",
)  # fmt: skip
IGNORE = "ignore"
# Only a library keeps these.
ARCHIVE_FIELDS = frozenset({"date", "side"})
MAX_HEADING_ROW = 30
MAX_CELL_CHARACTERS = 10_000

_USUAL = {
    label_key(heading): (name, rank)
    for name, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split(","))
}
_ADVICE = f"The headings that are read are {', '.join(FIELDS)}. Rename a column, or map it to one of these."
_BLANKS = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"})
_FORMULA_ERROR = re.compile(r"#(?:REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|CALC!|#{3,})")
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_MAX_LISTED = 12

Cells = Mapping[int, object]
# What a message calls a line, such as "row 7", and its cells by column.
TableLine = tuple[str, Cells]


class UncalculatedFormula:
    """A formula whose result the workbook does not hold."""


class MergedText(str):
    """Text repeated from the top of a merged range."""


@dataclass(frozen=True)
class Row:
    """What one line of a file says about a frame, by `Record` field. `where` is for errors."""

    where: str
    values: dict[str, str]


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    unread_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_headings: bool = False


@lru_cache(maxsize=1024)  # JSON repeats its headings in every record.
def _heading_key(heading: str) -> str:
    return label_key(heading).strip("#*:\"'")


class Headings:
    """The usual headings, and before them those that the user has mapped to fields."""

    def __init__(self, mapped: Mapping[str, str] | None = None) -> None:
        self._fields = dict(_USUAL)
        targets = {label_key(name): name for name in (*_HEADINGS, IGNORE)}
        targets |= {key: name for key, (name, _) in _USUAL.items()}
        for heading, target in (mapped or {}).items():
            if label_key(target) not in targets:
                choices = ", ".join((*FIELDS, IGNORE))
                raise EntrepError(f'Column "{heading}": "{target}" is not a field. Choose from {choices}.')
            self._fields[_heading_key(heading)] = targets[label_key(target)], -1

    def field_of(self, heading: str) -> str | None:
        return self._fields.get(_heading_key(heading), (None,))[0]

    def columns(self, cells: Cells, where: str) -> dict[str, int]:
        """Map each field to its column, or return nothing if no heading is a file name's."""
        keys = {column: _heading_key(str(cell)[:MAX_CELL_CHARACTERS]) for column, cell in cells.items()}
        matches = [(*self._fields[key], column) for column, key in keys.items() if key in self._fields]
        if all(name != "name" for name, _, _ in matches):
            return {}
        best: dict[str, tuple[int, int]] = {}
        for name, rank, column in sorted(match for match in matches if match[0] != IGNORE):
            best_rank, best_column = best.setdefault(name, (rank, column))
            if best_rank == rank and best_column != column:
                if keys[best_column] == keys[column]:
                    raise EntrepError(f'{where}: "{cells[column]}" appears twice. Remove one.')
                both = f'"{cells[best_column]}" and "{cells[column]}"'
                raise EntrepError(f"{where}: {both} are mapped to the same field. Map only one.")
        return {name: column for name, (_, column) in best.items()}


def cell_text(value: object, where: str) -> str:
    # Label Studio's CSV holds several choices, or boxes, as JSON inside a cell.
    if isinstance(value, list) or str(value).startswith(('{"choices":', '[{"')):
        raise EntrepError(f"{where}: expected text, found a list or an object")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if len(str(value)) > MAX_CELL_CHARACTERS:
        raise EntrepError(f"{where}: a cell has more than {MAX_CELL_CHARACTERS:,} characters, the limit")
    text = "" if value is None else normalize_text(str(value))
    if quoted := re.fullmatch(r'="(.*)"', text):  # How exports keep Excel from dropping leading zeros.
        text = quoted[1]
    return "" if text.casefold() in _BLANKS else text


def _is_filled(cell: object) -> bool:
    return cell is not None and cell != [] and bool(str(cell).strip())


def _names_frame(cell: object) -> bool:
    return isinstance(cell, str) and is_frame(Path(cell.strip()))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


def _quoted(headings: Iterable[str]) -> str:
    return _listed([f'"{heading[:60]}"' for heading in headings])


def _fault(cell: object, name: str) -> str | None:
    """Say why a cell does not hold the value that was meant. Taken as an ID, it would join patients."""
    if isinstance(cell, UncalculatedFormula):
        return "formulas that have no stored result. Open the workbook in a spreadsheet program and save it"
    if isinstance(cell, str) and _FORMULA_ERROR.fullmatch(cell.strip()):
        return "errors such as #REF!. Correct them"
    if name == "group" and isinstance(cell, str) and _ROUNDED_NUMBER.fullmatch(cell.strip()):
        return "numbers that a spreadsheet has rounded, such as 1.23E+11. Format the column as text"
    return None


class TableBuilder:
    """Accounts for every filled cell: it is in a row, or its column or its fault is in a note."""

    def __init__(self, place: str, headings: Headings) -> None:
        self._place, self._headings = place, headings
        self._rows: list[Row] = []
        self._unread: dict[str, None] = {}
        self._outranked: dict[str, str] = {}
        self._unheaded: set[int] = set()
        self._faults: dict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, line: str, cells: Cells, titles: Cells, columns: Mapping[str, int]) -> None:
        where, values = f"{self._place}, {line}", {}
        for name, column in columns.items():
            cell = cells.get(column)
            if fault := _fault(cell, name):
                self._faults[str(titles[column]), fault].append(line)
            elif isinstance(cell, MergedText) and cell == titles[column]:
                continue  # A heading that is merged downwards is no value.
            elif text := cell_text(cell, where):
                values[name] = local_path(text) if name == "name" else text
        if not values.keys() <= ARCHIVE_FIELDS:
            self._rows.append(Row(where, values))
        for column in sorted(cells.keys() - columns.values()):
            if _is_filled(cells[column]):
                self._pass_over(column, titles, columns)

    def _pass_over(self, column: int, titles: Cells, columns: Mapping[str, int]) -> None:
        if not _is_filled(title := titles.get(column)) or isinstance(title, UncalculatedFormula):
            self._unheaded.add(column + 1)
        elif (name := self._headings.field_of(str(title))) is None:
            self._unread[str(title).strip()] = None
        elif name != IGNORE:
            self._outranked[str(title).strip()] = str(titles[columns[name]]).strip()

    def table(self) -> Table:
        notes = [f"these columns were not read: {_quoted(self._unread)}. {_ADVICE}"] if self._unread else []
        notes += [
            f'the column "{loser}" was not read, since "{winner}" fills its field. Map it to read it instead.'
            for loser, winner in self._outranked.items()
        ]
        if self._unheaded:
            numbers = _listed([f"column {number}" for number in sorted(self._unheaded)])
            notes.append(f"cells without a heading were not read: {numbers}.")
        notes += [
            f'"{title}" was not read in {_listed(lines)}, where it holds {fault}.'
            for (title, fault), lines in self._faults.items()
        ]
        notes = [f"{self._place}: {note}" for note in notes]
        return Table(self._rows, [*self._unread, *self._outranked], notes, has_headings=True)


def table_below_headings(
    lines: Iterable[TableLine], place: str, headings: Headings, delimited: bool = False
) -> Table | None:
    """Read the rows under the line of headings, which a title may precede; None without one."""
    lines = iter(lines)
    top = list(islice(lines, MAX_HEADING_ROW))
    candidates = [headings.columns(cells, f"{place}, {line}") for line, cells in top]
    if not any(candidates):
        return None
    at = max(range(len(top)), key=lambda index: len(candidates[index]))
    columns, titles = candidates[at], top[at][1]
    builder = TableBuilder(place, headings)
    for line, cells in chain(top[at + 1 :], lines):
        last = max((column for column, cell in cells.items() if _is_filled(cell)), default=-1)
        if delimited and last >= len(titles):
            advice = "Put quotes around text with commas."
            raise EntrepError(f"{place}, {line}: has more cells than headings. {advice}")
        name = cells.get(columns["name"])
        # A total or a footnote fills only the first column, and not with a file name.
        remark = len(columns) > 1 and last <= min(columns.values()) and not _names_frame(name)
        if not remark and name != titles[columns["name"]]:
            builder.add(line, cells, titles, columns)
    return builder.table()


def unread_table(lines: Sequence[TableLine], place: str) -> Table | None:
    """Describe a table that names frames under no known heading; None if it names none."""
    above: Cells = {}
    for _, cells in lines[:MAX_HEADING_ROW]:
        if any(map(_names_frame, cells.values())):
            titles = [cell.strip() for cell in above.values() if isinstance(cell, str) and cell.strip()]
            found = f" Its headings are {_quoted(titles)}." if titles else ""
            cause = f'was not read, since it needs a heading "Path" over its file names.{found}'
            return Table(unread_columns=titles, notes=[f"{place}: {cause} {_ADVICE}"])
        above = cells if any(map(_is_filled, cells.values())) else above
    return None
