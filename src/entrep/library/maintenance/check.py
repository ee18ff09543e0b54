"""Check a library's database, model and originals."""

from dataclasses import dataclass

from entrep.library.session import LibrarySession
from entrep.library.storage.integrity import find_problems
from entrep.library.storage.originals import look_for_files, missing_frames


@dataclass(frozen=True)
class Checked:
    """`missing` counts frames whose originals are not where they were. That is not damage."""

    frames: int
    missing: int
    problems: list[str]


def check(session: LibrarySession) -> Checked:
    """It also marks which originals are missing."""
    with session.store.reading():
        problems = list(find_problems(session.store, session.engine))
    look_for_files(session.store)
    return Checked(session.store.count(), missing_frames(session.store), problems)
