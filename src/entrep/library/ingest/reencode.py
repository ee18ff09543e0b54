"""Encode stored frames again from their originals. A video is opened and decoded once for all its frames."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from entrep.core.errors import UnreadableFile
from entrep.core.parallel import map_in_order
from entrep.imaging.formats import open_media
from entrep.imaging.keyframes import Keyframe
from entrep.imaging.sequence import pictures_at
from entrep.library.ingest.encode import encode_keyframes, encode_picture
from entrep.library.ingest.workers import WorkerPool
from entrep.library.storage.contents import EncodedFrame, times_by_content
from entrep.library.storage.originals import locate
from entrep.library.storage.store import LibraryStore
from entrep.model.engine import Engine, FrameFeatures

T = TypeVar("T")
# A frame's id, its features and its thumbnail.
Reencoded = tuple[int, FrameFeatures, bytes]


def _encode_at(
    engine: Engine, path: Path, times: Sequence[float], stop: threading.Event
) -> list[EncodedFrame]:
    with suppress(UnreadableFile), open_media(path) as media:
        if media.still:
            return [EncodedFrame(*encode_picture(engine, media.still))] * len(times)
        assert media.sequence
        pictures = zip(times, pictures_at(media.sequence, times), strict=False)
        return encode_keyframes(engine, (Keyframe(time, picture, []) for time, picture in pictures), stop)
    return []


def reencode(
    store: LibraryStore, engine: Engine, ids: Sequence[int], without_original: Callable[[int], T]
) -> Generator[Reencoded | T, None, None]:
    """Yield one result for each frame that the library still holds."""
    workers, stop = WorkerPool(engine), threading.Event()

    def encode(file: tuple[int, dict[int, float]]) -> list[Reencoded | T]:
        content, times = file
        path, missing = locate(store, content)
        if missing:
            frames = []
        elif len(times) == 1 and (still := workers.encode_in_worker(path)) and still.duration is None:
            frames = still.frames
        else:
            frames = _encode_at(engine, path, [*times.values()], stop)
        done = [(key, frame.encoding, frame.thumbnail) for key, frame in zip(times, frames, strict=False)]
        return [*done, *map(without_original, [*times][len(done) :])]

    with (
        workers.working_on(len(ids)),
        closing(map_in_order(encode, times_by_content(store, ids), stop)) as files,
    ):
        for results in files:
            yield from results
