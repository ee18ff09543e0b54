"""An examination's conclusion. It is linked to the frames that it was written about, and follows them.

So it is right after any move, merge, undo or corrected table, and needs no copy.
"""

from collections import Counter

from entrep.library.storage.changes import Change, linked_changes
from entrep.library.storage.examinations import examination_subject
from entrep.library.storage.store import CONCLUSION, LibraryStore


def conclusions_in(store: LibraryStore, examination: int) -> list[tuple[Change, set[int]]]:
    """Return each that stands here, with its frames. The latest comes first, and some may be undone.

    One stays where it was written while any of its frames does. Otherwise it is where most of them are.
    """
    standing = []
    query = "SELECT frame, examination FROM changed_frames JOIN frames ON id = frame WHERE change = ?"
    for change in linked_changes(store, CONCLUSION, examination):
        places = dict(store.rows(query, change.id))
        counts = Counter(examination_subject(place) for place in places.values())
        here = examination_subject(examination)
        if here == change.subject or (not counts[change.subject or ""] and 2 * counts[here] > len(places)):
            standing.append((change, {*places}))
    return standing


def conclusion_of(store: LibraryStore, examination: int) -> str:
    """Where two examinations became one, both conclusions stand until someone writes a new one."""
    texts, covered = [], set[int]()
    for change, frames in conclusions_in(store, examination):
        if not change.undone_by:
            texts += [] if frames & covered else [change.details[CONCLUSION]]
            covered |= frames
    return "\n".join(dict.fromkeys(filter(None, reversed(texts))))
