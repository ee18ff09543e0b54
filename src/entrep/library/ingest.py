"""Bring frames into a library."""

from dataclasses import dataclass
from pathlib import Path

from entrep.core.files import digest_of, read_bytes, version_of
from entrep.core.parallel import map_files
from entrep.core.records import Results, Skipped
from entrep.library.records import Facts
from entrep.library.store import File, Frame, Store
from entrep.runtime.engine import Engine

_FILES_A_TRANSACTION = 64


@dataclass(frozen=True)
class Added:
    """`known` counts the files whose content the library already held."""

    added: int
    known: int
    skipped: list[Skipped]


def ingest(store: Store, engine: Engine, found: Results[tuple[Path, Facts]]) -> Added:
    """Encode only what is new, and commit as it goes, so that a stopped run loses little."""

    def examine(path: Path) -> File | None:
        version, place = version_of(path), path.resolve()
        if store.has_file(place, version):
            return None
        content = read_bytes(path)
        digest = digest_of(content)
        if store.frame_id(digest) is not None:
            return File(place, version, digest, None)
        reading = engine.read(content, path)
        frame = Frame(reading.flag, reading.features, engine.vectors(reading.features), reading.patches)
        return File(place, version, digest, frame)

    _ = engine.image_encoder  # Loaded here, so that the threads share one.
    paths = [path for path, _ in found]
    skipped: list[Skipped] = []
    batch: list[File] = []
    added = 0
    for _path, file in map_files(examine, paths, "Indexing", skipped):
        if file:
            batch.append(file)
        if len(batch) == _FILES_A_TRANSACTION:
            added += store.add(batch)
            batch = []
    added += store.add(batch)
    unread = {own.path for own in skipped}
    store.import_facts([(path.resolve(), facts) for path, facts in found if facts and path not in unread])
    return Added(added, len(paths) - added - len(skipped), [*found.skipped, *skipped])
