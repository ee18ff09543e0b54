"""Whose a stored file is."""

import json
from collections.abc import Iterable, Mapping

from entrep.core.names import name_key
from entrep.library.storage.store import IMPORTED_SOURCES, LibraryStore


def most_trusted(patients: Mapping[str, str]) -> str | None:
    """`patients` are IDs by the source that gives them."""
    return next((patients[source] for source in reversed(IMPORTED_SOURCES) if source in patients), None)


def patients_by_source(store: LibraryStore, content: int) -> dict[str, str]:
    query = "SELECT source, value FROM facts JOIN frames ON id = frame WHERE content = ? AND name = 'group'"
    return dict(store.rows(query, content))


def patient_keys(store: LibraryStore, contents: Iterable[int] | None = None) -> set[str]:
    """Return the name keys of these contents' patients, or of all."""
    query = "SELECT DISTINCT json_extract(record, '$.group') FROM frames"
    if contents is None:
        rows = store.rows(query)
    else:
        rows = store.rows(
            f"{query} WHERE content IN (SELECT value FROM json_each(?))", json.dumps([*contents])
        )
    return {name_key(patient) for (patient,) in rows if patient}
