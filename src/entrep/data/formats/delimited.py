"""Read CSV files, whatever their separator, and lists of one column."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.core.names import normalize_text
from entrep.data.formats.limits import MAX_LINE_CHARACTERS, TableTooLarge, check_size
from entrep.data.tables import (
    MAX_CELL_CHARACTERS,
    MAX_HEADING_ROW,
    Headings,
    Table,
    TableLine,
    table_below_headings,
    unread_table,
)

_DELIMITERS = ",;\t|"


def _check_lines(text: str, path: Path) -> None:
    check_size(path, rows=text.count("\n"), cells=max(map(text.count, _DELIMITERS)))
    if max(map(len, text.split("\n"))) > MAX_LINE_CHARACTERS:
        raise TableTooLarge(path, f"a line of more than {MAX_LINE_CHARACTERS:,} characters")


def _lines(text: str, delimiter: str, path: Path, headings: Headings, strict: bool) -> Iterator[TableLine]:
    # Strict reading catches a quote that is never closed, but would also refuse `"a" ,b`.
    space_after_quote = rf'(?<=[^"]") +(?={re.escape(delimiter)}|$)(?=(?:[^"\n]*"[^"\n]*")*[^"\n]*$)'
    text = re.sub(space_after_quote, "", text, flags=re.M)
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for texts in reader:
            cells: dict[int, object] = dict(enumerate(texts))
            if not (texts and texts[0].startswith("# ") and not headings.columns(cells, str(path))):
                yield f"line {start}", cells
            start = reader.line_num + 1
    except csv.Error as error:
        cause = f"not valid CSV ({error})"
        if "field limit" in cause:
            cause = f"a cell has more than {MAX_CELL_CHARACTERS:,} characters, the limit"
        raise EntrepError(f"{path}, line {start}: {cause}. Check its quotes.") from error


def csv_table(text: str, path: Path, headings: Headings) -> Table | None:
    _check_lines(text, path)
    head = "\n".join(text.split("\n", MAX_HEADING_ROW)[:MAX_HEADING_ROW])
    tops = {d: list(_lines(head, d, path, headings, strict=False)) for d in _DELIMITERS}

    def known_headings(delimiter: str) -> int:
        matches = (headings.columns(cells, f"{path}, {line}") for line, cells in tops[delimiter])
        return max(map(len, matches), default=0)

    delimiter = max(_DELIMITERS, key=known_headings)
    if not known_headings(delimiter):
        return unread_table(tops[max(_DELIMITERS, key=head.count)], str(path))
    lines = _lines(text, delimiter, path, headings, strict=True)
    return table_below_headings(lines, str(path), headings, delimited=True)


def one_column(text: str, path: Path) -> list[str]:
    """Read a headerless list whose lines may hold commas, with or without a spreadsheet's quotes."""
    _check_lines(text, path)
    quoted = r'"(?:[^"]|"")*+"'
    lines = []
    for line in re.finditer(rf"^ *((?:{quoted}[ ,;\t]*)+)$|^(?!sep=.$|```|# )(.+)$", text, re.MULTILINE):
        if line[1] is None:
            lines.append(line[2].rstrip(",;\t "))
        else:  # A spreadsheet may have cut the line into cells at its commas.
            cells = (cell[1:-1].replace('""', '"') for cell in re.findall(quoted, line[1]))
            lines.append(",".join(filter(None, cells)))
    return [line.strip() for line in lines if normalize_text(line)]
