"""Encode frames again that were rebuilt from their thumbnails, once their originals are back."""

from contextlib import suppress
from itertools import islice

from entrep.core.errors import NotFound
from entrep.core.parallel import map_in_order
from entrep.core.progress import track
from entrep.library.ingest.encode import encode_picture
from entrep.library.session import LibrarySession
from entrep.library.storage.degraded import repairable_frames, store_repair
from entrep.library.storage.originals import original_picture
from entrep.model.engine import FrameFeatures

_FRAMES_PER_TRANSACTION = 256


def repair(session: LibrarySession) -> int:
    """Return how many frames were repaired."""
    store, repaired = session.store, 0
    if not (frames := repairable_frames(store)):
        return 0
    encoder = session.engine()

    def encode(frame: int) -> tuple[int, FrameFeatures, bytes] | None:
        with suppress(NotFound):  # It was removed meanwhile.
            if original := original_picture(store, store.frame(frame)):
                return frame, *encode_picture(encoder, original)
        return None

    encoded = filter(None, track(map_in_order(encode, frames), len(frames), "Repairing"))
    while batch := [*islice(encoded, _FRAMES_PER_TRANSACTION)]:
        with store.writing():
            if (engine := session.engine()).manifest.fingerprint != encoder.manifest.fingerprint:
                break
            repaired += sum(store_repair(store, engine, *row) for row in batch)
            store.advance("rebuilds")
            store.advance("epoch")
    return repaired
