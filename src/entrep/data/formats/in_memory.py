"""Read a list of dicts, or a pandas DataFrame, as the JSON records that it could be saved as."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from entrep.core.errors import EntrepError
from entrep.core.textfiles import JsonMembers
from entrep.data.formats.json_records import json_table
from entrep.data.tables import FIELDS, Headings, Table


class DataFrameLike(Protocol):
    def itertuples(self, index: bool = ..., name: Any = ...) -> Iterable[Any]: ...


RecordsLike = Iterable[Mapping[str, Any]] | DataFrameLike
RECORDS = Path("the records")
_PANDAS_BLANKS = frozenset({"NAType", "NaTType"})


def is_dataframe(value: object) -> bool:
    return hasattr(value, "itertuples")


def _members(records: Any) -> Iterator[Iterable[tuple[object, object]]]:
    if is_dataframe(records):
        if levels := [
            name for name in records.index.names if name is not None and name not in records.columns
        ]:
            records = records.reset_index(levels)
        yield from (zip(records.columns, row, strict=True) for row in records.itertuples(False, None))
        return
    if not isinstance(records, Iterable) or isinstance(records, Mapping | bytes):
        kinds = "a path, a list of dicts or a pandas DataFrame"
        raise EntrepError(f"A dataset is {kinds}, not {type(records).__name__}.")
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise EntrepError(
                f'{RECORDS}, record {number}: expected a dict with a "Path", not {type(record).__name__}'
            )
        yield record.items()


def _cell(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if type(value).__name__ in _PANDAS_BLANKS:
        return None
    is_object = isinstance(value, Collection | Image.Image) and not isinstance(value, str)
    # The table reader refuses a list in a column that it reads, and names the column otherwise.
    return [type(value).__name__] if is_object else value


def _json_record(members: Iterable[tuple[object, object]]) -> JsonMembers:
    record = JsonMembers((str(key), _cell(value)) for key, value in members)
    cells = dict(record)
    # `Dataset.to_dataframe` gives each frame's name beside its path. Leaving that unread needs no note.
    if isinstance(name := cells.get("name"), str) and str(cells.get("path")).endswith(name):
        record.remove(("name", name))
    return record


def json_records(records: RecordsLike) -> list[JsonMembers]:
    return [*map(_json_record, _members(records))]


def file_names(records: list[JsonMembers], columns: Mapping[str, str] | None) -> Iterator[str]:
    """Yield the file names exactly as they were given."""
    headings = Headings(columns)
    return (str(cell) for record in records for key, cell in record if headings.field_of(key) == "name")


def records_table(records: list[JsonMembers], columns: Mapping[str, str] | None) -> Table:
    table = json_table(records, RECORDS, Headings(columns))
    if table is None and any(records):
        found = ", ".join(f'"{key}"' for key, _ in next(filter(None, records))[: len(FIELDS)])
        advice = 'Rename one, or map it with columns={"HEADING": "Path"}.'
        raise EntrepError(
            f'{RECORDS}: need a heading "Path" over their file names, and have {found}. {advice}'
        )
    if table is None or not table.rows:
        raise EntrepError("The list or the DataFrame holds no records.")
    return table
