"""Pictures that were dropped to search with. They are held in memory, so that a reload finds them again.

The browser could keep them, but only on its disk, where no removal would reach them.
"""

import secrets
import threading
import time
from dataclasses import dataclass

from entrep.core.errors import NotFound

_MAX_BYTES, _KEPT_SECONDS = 256 * 2**20, 12 * 3600


@dataclass(frozen=True)
class DroppedFrame:
    name: str
    content: bytes
    until: float


class DroppedFrames:
    def __init__(self) -> None:
        self._held: dict[str, DroppedFrame] = {}
        self._lock = threading.Lock()

    def _trim(self) -> None:
        total = 0
        for key, frame in reversed([*self._held.items()]):
            total += len(frame.content)
            if total > _MAX_BYTES or frame.until < time.monotonic():
                del self._held[key]

    def hold(self, name: str, content: bytes) -> str:
        """Return a key that cannot be guessed."""
        with self._lock:
            self._held[key := secrets.token_hex(16)] = DroppedFrame(
                name, content, time.monotonic() + _KEPT_SECONDS
            )
            self._trim()
            return key

    def get(self, key: str) -> DroppedFrame:
        with self._lock:
            self._trim()
            if key not in self._held:
                raise NotFound("The dropped frame is no longer held. Drop it again.")
            return self._held[key]

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
