"""Run one function over many files on all cores."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import copy_context
from operator import length_hint
from pathlib import Path
from typing import TypeVar

from entrep.core.errors import UnreadableFile
from entrep.core.progress import report_skipped, track
from entrep.core.records import Skipped

T = TypeVar("T")
R = TypeVar("R")
# Enough to keep a core busy while the caller stores a batch.
_PREFETCH_PER_CORE = 32


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(
    work: Callable[[T], R], items: Iterable[T], stop: threading.Event | None = None, prefetch: int = 0
) -> Generator[R, None, None]:
    """Like `map`, with one thread per core. Prefetching is bounded, so memory stays flat.

    `stop` is set when no more results are wanted, so that long work can give up. Large items want a small
    `prefetch`, which is the most that wait.
    """
    pool = ThreadPoolExecutor(cores())
    prefetch = prefetch or _PREFETCH_PER_CORE * cores()
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > prefetch:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)


def map_files(
    work: Callable[[Path], R],
    paths: Iterable[Path],
    label: str,
    skipped: list[Skipped],
    stop: threading.Event | None = None,
    total: int = 0,
) -> Generator[tuple[Path, R], None, None]:
    """Yield each readable file with its result. The others are reported and added to `skipped`.

    `total` counts paths that come from a generator.
    """

    def attempt(path: Path) -> tuple[Path, R] | Skipped:
        try:
            return path, work(path)
        except UnreadableFile as error:
            return Skipped(path, error.cause)

    with closing(map_in_order(attempt, paths, stop)) as outcomes:
        for outcome in track(outcomes, length_hint(paths, total), label):
            if isinstance(outcome, Skipped):
                skipped.append(outcome)
                report_skipped(outcome)
            else:
                yield outcome


def yield_to_searches() -> None:
    """On Linux a priority is a thread's own, and the threads that it starts inherit it."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
