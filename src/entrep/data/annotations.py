"""Recognise annotation files, and read their labels and relevance pairs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError
from entrep.core.files import FRAME_SUFFIXES, is_frame, read_bytes
from entrep.core.names import normalize_text
from entrep.core.textfiles import JsonMembers, decode_text, parse_json
from entrep.data.formats.delimited import csv_table, one_column
from entrep.data.formats.json_records import json_table
from entrep.data.formats.limits import TableTooLarge, check_size
from entrep.data.tables import Headings, Row, Table, cell_text
from entrep.scoring.submission import TRACKS

TABLE_SUFFIXES = frozenset({".json", ".jsonl", ".csv", ".tsv", ".txt", ".xlsx", ".xlsm"})
_FRAME_NAME = re.compile("|".join(map(re.escape, sorted(FRAME_SUFFIXES))).encode(), re.IGNORECASE)
_LIST_HEADINGS = {"path", "file", "filename", "image", "query", "text", "description"}


@dataclass
class Annotations:
    """Frames are given by name, as the file spells it, and not yet matched to paths.

    `notes` name the columns, sheets and cells that were not read, each with its cause.
    """

    path: Path
    rows: list[Row] = field(default_factory=list)
    image_pairs: list[tuple[str, list[str]]] = field(default_factory=list)
    text_pairs: list[tuple[str, list[str]]] = field(default_factory=list)
    to_classify: list[str] = field(default_factory=list)
    unread_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class UnknownHeadings(EntrepError):
    """A table names frames under no heading that is read. Its columns can be offered for mapping."""

    def __init__(self, message: str, unread_columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.unread_columns = unread_columns


def _from_table(table: Table | None, path: Path, required: bool) -> Annotations | None:
    if table is None:
        return None
    if required and not table.has_headings:
        raise UnknownHeadings(" ".join(table.notes), table.unread_columns)
    return Annotations(path, table.rows, unread_columns=table.unread_columns, notes=table.notes)


def _names(value: Any, where: str) -> list[str]:
    names = value if type(value) is list else [] if value is None else [value]
    if not all(isinstance(name, str) for name in names):
        raise EntrepError(f"{where}: expected a file name or a list of file names")
    return list(filter(None, map(normalize_text, names)))


def _track_of(pairs: JsonMembers, path: Path) -> str | None:
    """Tell the challenge's three mappings apart, by the file's name or else by its content."""
    if path.stem.lower() in TRACKS:
        return path.stem.lower()

    def names_frames(value: Any) -> bool:
        first = value[0] if type(value) is list and value else value
        return isinstance(first, str) and is_frame(Path(first.strip()))

    keys, values = all(names_frames(k) for k, _ in pairs), all(names_frames(v) for _, v in pairs)
    return ("i2i" if values else "cls") if keys else "t2i" if values else None


def _from_json(document: Any, path: Path, headings: Headings) -> Annotations | None:
    track = _track_of(document, path) if isinstance(document, JsonMembers) else None
    if track is None:
        return _from_table(json_table(document, path, headings), path, required=False)
    check_size(path, rows=len(document))
    annotations = Annotations(path)
    with_suffixes = any(is_frame(Path(key)) for key, _ in document)
    for key, value in document:
        where = f'{path}, "{key}"'
        if not normalize_text(key):
            raise EntrepError(f"{path}: has an empty key")
        if track != "t2i" and with_suffixes and "." not in key:
            raise EntrepError(f"{where}: not a frame's file name")
        if track == "cls":
            region = cell_text(value, where)
            values = {"name": normalize_text(key)} | ({"region": region} if region else {})
            annotations.rows.append(Row(where, values))
        else:
            pairs = annotations.image_pairs if track == "i2i" else annotations.text_pairs
            pairs.append((key, _names(value, where)))
    return annotations


def _from_list(text: str, path: Path) -> Annotations:
    lines = one_column(text, path)
    if lines and lines[0].casefold() in _LIST_HEADINGS:
        del lines[0]
    if (track := path.stem.lower()) == "cls":
        return Annotations(path, to_classify=lines)
    queries: list[tuple[str, list[str]]] = [(line, []) for line in lines]
    return Annotations(path, image_pairs=queries) if track == "i2i" else Annotations(path, text_pairs=queries)


def _from_text(content: bytes, path: Path, headings: Headings, required: bool) -> Annotations | None:
    check_size(path, text_bytes=len(content))
    text, suffix, stem = decode_text(content, path), path.suffix.lower(), path.stem.lower()
    if suffix == ".json":
        check_size(path, cells=text.count(","))
        return _from_json(parse_json(text, path), path, headings)
    if suffix == ".jsonl":
        check_size(path, rows=text.count("\n"), cells=text.count(","))
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        records = [parse_json(line, f"{path}, record {number}") for number, line in lines]
        return _from_json(records, path, headings)
    if stem in ("i2i", "t2i"):
        return _from_list(text, path)
    table = csv_table(text, path, headings)
    if stem == "cls" and not (table and any(len(row.values) > 1 for row in table.rows)):
        return _from_list(text, path)
    return _from_table(table, path, required)


def read_annotations(
    path: Path, required: bool, columns: Mapping[str, str] | None = None
) -> Annotations | None:
    """Return None for a file that is about something else, such as a read-me or a list of queries.

    A table that names frames and cannot be understood is an error: passing over it would lose labels.
    `columns` maps the table's own headings to `FIELDS`.
    """
    suffix, headings = path.suffix.lower(), Headings(columns)
    if suffix in (".xlsx", ".xlsm"):
        from entrep.data.formats.workbook import xlsx_table  # openpyxl is slow to import.

        annotations = _from_table(xlsx_table(path, headings), path, required)
    else:
        content, is_csv = read_bytes(path), suffix in (".csv", ".tsv")
        required = required or path.stem.lower() in TRACKS or path.name.lower() == "data.json"
        required = required or (is_csv and bool(_FRAME_NAME.search(content)))
        try:
            annotations = _from_text(content, path, headings, required)
        except EntrepError as error:
            too_large = is_csv and isinstance(error, TableTooLarge)
            if required or too_large or _FRAME_NAME.search(content.replace(b"\0", b"")):
                raise
            return None
    if annotations is None and required:
        raise EntrepError(f'{path}: found no records. A table needs a heading "Path" over its file names.')
    return annotations
