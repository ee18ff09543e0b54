"""Search a library by words or by a frame, and list it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from entrep.core.errors import check_count
from entrep.core.files import digest_of
from entrep.core.names import name_key
from entrep.library.changes import marks_of, subject_of
from entrep.library.entries import Entry, Hit, Hits, entry
from entrep.library.filters import Filter, matching
from entrep.library.shelf import Shelf
from entrep.runtime.by_image import same_view, similar_cases
from entrep.runtime.by_words import search, vouched_for
from entrep.runtime.engine import Reading
from entrep.runtime.gallery import Ranked
from entrep.runtime.wording import Description

_MOST_DESCRIPTIONS = 2000


@dataclass(frozen=True)
class Probe:
    """A frame to search by. `row` is its place on the shelf, if it has one."""

    reading: Reading
    subject: str
    row: int | None = None
    group: str | None = None


@dataclass(frozen=True)
class Page:
    total: int
    frames: list[Entry]


def stored_probe(shelf: Shelf, frame: int) -> Probe:
    return Probe(shelf.store.reading_of(frame, shelf.engine), f"frame:{frame}", shelf.row(frame))


def probe_of(shelf: Shelf, content: bytes, source: object, group: str | None = None) -> Probe:
    digest = digest_of(content)
    for frame in shelf.store.frames("digest = ? AND time IS NULL", digest):
        if frame.id in shelf.ids:
            return stored_probe(shelf, frame.id)
    return Probe(shelf.engine.read(content, source), f"picture:{digest[:16]}", None, group)


def _hits(shelf: Shelf, subject: str, k: int, rank: Callable[[int], Iterable[Ranked]]) -> list[Hit]:
    """What people marked as relevant to this search goes first, and what they marked as not goes last."""
    marks = marks_of(shelf.store, subject)
    ranked = [(hit, marks.get(int(shelf.ids[hit.row]))) for hit in rank(k + len(marks))]
    hits = []
    for hit, relevant in sorted(ranked, key=lambda pair: (True, None, False).index(pair[1]))[:k]:
        own = entry(shelf, hit.row)
        why = (f"flagged as {own.flag}", *hit.why) if own.flag else hit.why
        hits.append(Hit(**vars(own), score=hit.score, why=why, fits=hit.fits, relevant=relevant))
    return hits


def by_frame(shelf: Shelf, probe: Probe, k: int, other_patients: bool, wanted: Filter) -> Hits:
    check_count("k", k)
    heads, reading, patients = shelf.engine.heads, probe.reading, shelf.columns["patient"]
    allowed, query = matching(shelf, wanted), shelf.engine.vectors(reading.features)
    group = patients.number(probe.group and name_key(probe.group))
    if probe.row is not None:
        allowed[probe.row], group = False, int(patients.codes[probe.row])

    def rank(count: int) -> list[Ranked]:
        if not allowed.any():
            return []
        if other_patients:
            return similar_cases(heads, shelf.images, query, group, count, allowed)
        return same_view(heads, shelf.images, query, reading.patches, count, allowed)

    subject = probe.subject + ":cases" * other_patients
    warnings = [f"The frame is flagged as {reading.flag}, so its matches may mean nothing."]
    return Hits(_hits(shelf, subject, k, rank), (), warnings if reading.flag else (), subject)


def by_words(shelf: Shelf, words: str, k: int, wanted: Filter) -> Hits:
    check_count("k", k)
    query = shelf.wording.query(words)
    vector, allowed, warnings = shelf.wording.vector(query), matching(shelf, wanted), [*query.warnings()]
    if query.blind and wanted == Filter() and allowed.any():
        allowed = vouched_for(shelf.described, query)
        warnings.append(
            "Only frames whose stored description says so are shown."
            if allowed.any()
            else "No stored description says so."
        )

    def rank(count: int) -> list[Ranked]:
        return (
            search(shelf.engine.heads, shelf.described, query, vector, count, allowed)
            if allowed.any()
            else []
        )

    subject = subject_of(query.statement, shelf.store)
    hits = _hits(shelf, subject, k, rank)
    if hits and all(hit.fits is False for hit in hits):
        warnings.append("Nothing in the library fits. These are only the nearest frames.")
    return Hits(hits, query.statement.terms, warnings, subject)


def stored_descriptions(shelf: Shelf) -> list[tuple[str, ...]]:
    """Return the library's descriptions, or of very many the commonest."""
    column = shelf.columns["wordings"]
    counts = np.bincount(column.codes, minlength=1)
    counts[0] = 0
    common = np.argsort(-counts, kind="stable")[:_MOST_DESCRIPTIONS].tolist()
    return sorted(column.values[number] for number in common if counts[number])


def describe(shelf: Shelf, probe: Probe, k: int) -> Description:
    check_count("k", k)
    return shelf.wording.describe_reading(Path(), probe.reading, k, stored_descriptions(shelf))


def newest_first(shelf: Shelf, allowed: np.ndarray) -> np.ndarray:
    """Return rows by date, with those that have none last, and then the latest file first."""
    dates, rows = shelf.columns["date"], np.flatnonzero(allowed)
    days = np.array([int((day or "0").replace("-", "")) for day in dates.values])
    return rows[np.lexsort((-shelf.contents[rows], -days[dates.codes[rows]]))]


def browse(shelf: Shelf, wanted: Filter, start: int, count: int) -> Page:
    rows = newest_first(shelf, matching(shelf, wanted))
    return Page(len(rows), [entry(shelf, row) for row in rows[start : start + count].tolist()])
