"""Remove frames for good, with every copy that the library made of them."""

import shutil
from collections.abc import Iterable

from entrep.library.storage.changes import log
from entrep.library.storage.contents import delete_frame, was_removed
from entrep.library.storage.index_files import forget
from entrep.library.storage.layout import PREVIEWS, SHARDS, UPLOADS
from entrep.library.storage.store import REMOVAL, LibraryStore


def sweep(store: LibraryStore) -> None:
    """Delete the library's own copies of what was removed. After a kill, the next removal does it."""
    shutil.rmtree(store.folder / SHARDS, ignore_errors=True)
    for path in (*(store.folder / UPLOADS).glob("*/*"), *(store.folder / PREVIEWS).glob("*")):
        if was_removed(store, path.name.lstrip(".").partition(".")[0]):
            path.unlink(missing_ok=True)


def remove(store: LibraryStore, frames: Iterable[int], author: str | None) -> int:
    """Take away the frames with their vectors, thumbnails, labels and paths. The user's own files stay."""
    with store.writing():
        removed = [*map(store.frame, dict.fromkeys(frames))]
        for frame in removed:
            delete_frame(store, frame)
        if removed:
            log(store, REMOVAL, author, {"frames": len(removed)})
            store.advance("epoch")
    sweep(store)
    forget(store)
    store.truncate_log()
    return len(removed)
