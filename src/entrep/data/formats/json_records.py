"""Read a JSON list of records."""

from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError
from entrep.core.textfiles import JsonMembers
from entrep.data.formats.label_studio import task_records
from entrep.data.formats.limits import check_size
from entrep.data.tables import Headings, Table, TableBuilder


def _keys(record: JsonMembers) -> dict[int, object]:
    return dict(enumerate(key for key, _ in record))


def json_table(document: Any, path: Path, headings: Headings) -> Table | None:
    if isinstance(document, JsonMembers):  # One record, or the list inside a wrapper such as {"data": [...]}.
        inner = (json_table(value, path, headings) for _, value in document if type(value) is list)
        return next((table for table in inner if table and table.rows), None) or json_table(
            [document], path, headings
        )
    if not isinstance(document, list):
        return None
    records = [
        (number, record)
        for number, item in enumerate(document, 1)
        for record in (isinstance(item, JsonMembers) and task_records(item)) or [item]
    ]
    objects = (record for _, record in records if isinstance(record, JsonMembers))
    if not any(headings.columns(_keys(record), str(path)) for record in objects):
        return None
    check_size(path, rows=len(records))
    builder = TableBuilder(str(path), headings)
    for number, record in records:
        where = f"{path}, record {number}"
        is_object = isinstance(record, JsonMembers)
        if not is_object or (record and not (columns := headings.columns(_keys(record), where))):
            raise EntrepError(f'{where}: expected an object with a "Path"')
        if record:
            cells = dict(enumerate(value for _, value in record))
            builder.add(f"record {number}", cells, _keys(record), columns)
    return builder.table()
