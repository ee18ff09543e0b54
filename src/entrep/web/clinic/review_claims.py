"""Share the review among people who work at the same time, so that no two get the same frame."""

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass

from entrep.library.service import LibraryService, Prompt

# A reviewer who walks away holds their frames for this long.
_HELD_SECONDS = 600


@dataclass(frozen=True)
class ReviewBatch:
    """`held_by_others` counts the frames that other reviewers have now."""

    prompts: list[Prompt]
    held_by_others: int


class ReviewClaims:
    def __init__(self, library: LibraryService) -> None:
        self._library, self._lock = library, threading.Lock()
        self._claims: dict[str, tuple[float, list[int]]] = {}

    def claim(self, reviewer: str, count: int, skipped: Collection[int]) -> ReviewBatch:
        """A reviewer's new batch takes the place of their last. With a count of 0 they only give that up."""
        with self._lock:
            now = time.monotonic()
            self._claims = {key: own for key, own in self._claims.items() if key != reviewer and own[0] > now}
            held = {frame for _, frames in self._claims.values() for frame in frames}
            prompts = self._library.review_without({*held, *skipped}, count) if count else []
            self._claims[reviewer] = now + _HELD_SECONDS, [prompt.frame for prompt in prompts]
            return ReviewBatch(prompts, len(held))
