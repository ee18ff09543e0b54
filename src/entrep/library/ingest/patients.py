"""Keep patients apart: say who an import will create, and notice when a file would change hands."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from entrep.core.errors import UnreadableFile
from entrep.core.files import is_frame
from entrep.core.names import name_key
from entrep.core.parallel import map_in_order
from entrep.core.records import Skipped
from entrep.data.tables import FIELDS
from entrep.imaging.formats import open_media
from entrep.library.ingest.listing import Folder, Listing
from entrep.library.storage.patients import most_trusted, patient_keys, patients_by_source
from entrep.library.storage.store import TAGS, FactsBySource, LibraryStore

_EXAMPLES = 3


@dataclass(frozen=True)
class PatientFiles:
    """`new` says that the library has no such patient yet."""

    patient: str
    files: int
    new: bool
    example: Path


@dataclass(frozen=True)
class Preview:
    """`levels` gives a few folders' names at each depth. `unread_columns` can be mapped to `fields`."""

    patients: list[PatientFiles]
    without_patient: int
    levels: dict[int, list[str]]
    unread_columns: list[str]
    fields: list[str]
    notes: list[Skipped]


def _patients_in(facts: FactsBySource) -> dict[str, str]:
    return {source: facts[source]["group"] for source in facts if "group" in facts[source]}


def other_patient(store: LibraryStore, content: int, facts: FactsBySource) -> tuple[str, str] | None:
    """Return whose the stored content is and whose these facts say that it is, if the two differ."""
    stored, given = patients_by_source(store, content), _patients_in(facts)
    current = most_trusted(stored)
    # The same bytes have the same tags.
    claimed = most_trusted(given | ({TAGS: stored[TAGS]} if TAGS in stored else {}))
    if not (current and claimed):
        return None
    if name_key(store.merged_id(claimed) or claimed) in patient_keys(store, [content]):
        return None  # A person has moved or merged it there.
    stays = name_key(most_trusted(stored | given) or "") == name_key(current)
    return None if stays and name_key(claimed) in map(name_key, stored.values()) else (current, claimed)


def _patient_of(file: tuple[Path, Folder]) -> tuple[Path, str | None]:
    (path, folder), tags = file, {}
    if not is_frame(path):
        with suppress(UnreadableFile), open_media(path) as media:  # The import will name it.
            tags = media.tags
    return path, most_trusted(_patients_in({**folder.facts_of(path.name), TAGS: tags})) or tags.get("study")


def preview(store: LibraryStore, listing: Listing) -> Preview:
    """Nothing is encoded or stored."""
    files = ((path / name, folder) for path, folder in listing.folders.items() for name in folder.names)
    counts, first = Counter[str](), dict[str, tuple[str, Path]]()
    for path, patient in map_in_order(_patient_of, files):
        counts[name_key(patient or "")] += 1
        if patient:
            first.setdefault(name_key(patient), (patient, path))
    known = patient_keys(store)
    return Preview(
        [
            PatientFiles(name, counts[key], name_key(store.merged_id(name) or name) not in known, path)
            for key, (name, path) in sorted(first.items())
        ],
        counts[""],
        {level: sorted(names)[:_EXAMPLES] for level, names in sorted(listing.levels.items())},
        [*dict.fromkeys(listing.unread_columns)],
        [*FIELDS],
        [*dict.fromkeys([*listing.report.unread, *listing.report.notes])],
    )
