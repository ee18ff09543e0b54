"""Keep an import's report in the library, and read it back."""

import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from entrep.core.names import name_key
from entrep.core.records import FileReport, Skipped
from entrep.library.ingest.importer import Added, Importer
from entrep.library.storage.imports import ReportLine, StoredImport, report_lines, save_report
from entrep.library.storage.patients import patient_keys
from entrep.library.storage.store import LibraryStore

WATCHED = "watched"
_SKIPPED, _UNREAD, _NOTE, _ERROR = "skipped", "unread", "note", "error"


def new_import_id() -> str:
    return secrets.token_hex(8)


def relative_to(root: Path | None, file: Skipped) -> Skipped:
    prefix = f"{root}{os.sep}" if root else ""
    return Skipped(Path(str(file.path).removeprefix(prefix)), file.cause.replace(prefix, ""))


def _patients(store: LibraryStore, importer: Importer, folders: Iterable[Path]) -> Iterator[tuple[int, str]]:
    for number, path in enumerate(folders):
        folder = importer.listing.folders[path]
        named = (
            folder.defaults.get("group"),
            *(facts.get("group") for facts in (folder.facts, *folder.table_facts.values())),
        )
        keys = patient_keys(store, importer.contents[path]) | {*map(name_key, filter(None, named))}
        yield from ((number, key) for key in keys)


def keep_report(
    store: LibraryStore,
    key: str,
    importer: Importer | None,
    error: str | None = None,
    root: Path | None = None,
) -> None:
    """Paths are stored without `root`. An import that failed before it had listed its files has no counts."""
    lines: list[ReportLine] = [(_ERROR, relative_to(root, Skipped(Path(), error)), None)] if error else []
    state = "failed" if error else "done"
    if importer is None:
        save_report(store, key, state, {}, lines, ())
        return
    result, numbers = importer.result, dict[Path, int]()
    for kind, files in {
        _SKIPPED: result.skipped,
        _UNREAD: result.report.unread,
        _NOTE: result.report.notes,
    }.items():
        for file in files:
            folder = next((path for path in file.path.parents if path in importer.listing.folders), None)
            number = None if folder is None else numbers.setdefault(folder, len(numbers))
            lines.append((kind, relative_to(root, file), number))
    counts = vars(result) | {"skipped": [], "report": vars(replace(result.report, unread=[], notes=[]))}
    save_report(store, key, state, counts, lines, [*_patients(store, importer, numbers)])


def stored_result(store: LibraryStore, stored: StoredImport, lines: int = -1) -> Added | None:
    """`lines` limits the report's two lists."""
    if not stored.details:
        return None
    unread, notes = (report_lines(store, stored.id, kind, lines) for kind in (_UNREAD, _NOTE))
    report = replace(FileReport(**stored.details["report"]), unread=unread, notes=notes)
    return replace(Added(**stored.details), skipped=report_lines(store, stored.id, _SKIPPED), report=report)


def stored_error(store: LibraryStore, key: str) -> str | None:
    return next((line.cause for line in report_lines(store, key, _ERROR)), None)
