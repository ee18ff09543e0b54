"""Tell the user what long work is doing. All of it goes to standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from entrep.core.records import Skipped

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 10
_skipped: ContextVar[set[Skipped] | None] = ContextVar("skipped", default=None)
_notes: ContextVar[list[Skipped] | None] = ContextVar("notes", default=None)
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)
_listener: ContextVar[Callable[[int, int], None] | None] = ContextVar("listener", default=None)


def printable(text: object) -> str:
    """Return one line in which a file name or a label cannot drive the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in str(text))


def note(message: str) -> None:
    if (said := _said.get()) is not None:
        if message in said:
            return
        said.add(message)
    if _listener.get() is None:
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Print each of the block's notes once, as for a warning that every fold would give."""
    token = _said.set(set())
    try:
        yield
    finally:
        _said.reset(token)


@contextmanager
def silently(listener: Callable[[int, int], None] = lambda _done, _total: None) -> Iterator[None]:
    """Print nothing in the block, as a server's log must hold no file name. `listener` gets the progress."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def note_on(source: object, text: str) -> None:
    """Say what was left out of a file that was read, or may be wrong with it."""
    if (notes := _notes.get()) is not None:
        notes.append(Skipped(Path(str(source)), text))
    note(f"{source}: {text}")


@contextmanager
def collecting_notes(notes: list[Skipped]) -> Iterator[None]:
    """Add the block's notes on files to `notes`, in the order of their paths."""
    token = _notes.set(notes)
    try:
        yield
    finally:
        _notes.reset(token)
        notes.sort(key=lambda line: line.path)


def report_skipped(skipped: Skipped) -> None:
    seen = _skipped.get()
    if seen is not None:
        if skipped in seen:
            return
        seen.add(skipped)
    note(f"skipped {skipped.path}: {skipped.cause}")


def was_skipped(file: Skipped) -> bool:
    return file in (_skipped.get() or ())


@contextmanager
def collecting_skipped() -> Iterator[set[Skipped]]:
    """Gather every file that is reported as skipped inside the block."""
    seen: set[Skipped] = set()
    token = _skipped.set(seen)
    try:
        yield seen
    finally:
        _skipped.reset(token)


def track(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yield the items under a bar on a terminal, or with an occasional line in a log."""
    if listener := _listener.get():
        listener(0, total)
        for done, item in enumerate(items, 1):
            yield item
            listener(done, total)
        return
    if sys.stderr.isatty() and total > 1:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            yield from bar.track(items, total=total, description=label)
        return
    start = last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - last >= _SECONDS_BETWEEN_LINES:
            last = now
            left = timedelta(seconds=round((now - start) / done * (total - done)))
            note(f"{label}: {done} of {total}, {left} left")
