"""Encode frames again that were rebuilt from their thumbnails, once their originals are back."""

from contextlib import closing
from itertools import islice

from entrep.core.progress import track
from entrep.library.ingest.reencode import reencode
from entrep.library.session import LibrarySession
from entrep.library.storage.degraded import repairable_frames, store_repair

_FRAMES_PER_TRANSACTION = 256


def repair(session: LibrarySession) -> int:
    """Return how many frames were repaired."""
    store, repaired = session.store, 0
    if not (frames := repairable_frames(store)):
        return 0
    encoder = session.engine()
    with closing(reencode(store, encoder, frames, lambda _: None)) as results:
        encoded = filter(None, track(results, len(frames), "Repairing"))
        while batch := [*islice(encoded, _FRAMES_PER_TRANSACTION)]:
            with store.writing():
                if (engine := session.engine()).manifest.fingerprint != encoder.manifest.fingerprint:
                    break
                repaired += sum(store_repair(store, engine, *row) for row in batch)
                store.advance("rebuilds")
                store.advance("epoch")
    return repaired
