"""Search a library by words or by a frame, and list it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from entrep.core.errors import check_count
from entrep.core.files import digest_of
from entrep.core.names import name_key
from entrep.library.changes import marks_of, subject_of
from entrep.library.entries import Entry, Hit, Hits, entry
from entrep.library.filters import Filter, matching
from entrep.library.shelf import Shelf
from entrep.library.shortlists.by_frame import for_cases, for_view
from entrep.library.shortlists.by_words import for_words
from entrep.library.shortlists.parts import Scope, Shortlist
from entrep.runtime.by_image import same_view, similar_cases
from entrep.runtime.by_words import search, vouched_for
from entrep.runtime.engine import Reading
from entrep.runtime.gallery import Ranked, Vectors
from entrep.runtime.wording import Description

_MOST_DESCRIPTIONS = 2000


@dataclass(frozen=True)
class Probe:
    """A frame to search by. `row` is its place on the shelf, if it has one."""

    reading: Reading
    vectors: Vectors
    subject: str
    row: int | None = None
    group: str | None = None


@dataclass(frozen=True)
class Page:
    total: int
    frames: list[Entry]


def stored_probe(shelf: Shelf, frame: int) -> Probe:
    reading = shelf.store.reading_of(frame, shelf.engine)
    return Probe(reading, shelf.engine.vectors(reading.features), f"frame:{frame}", shelf.row(frame))


def probe_of(shelf: Shelf, content: bytes, source: object, group: str | None = None) -> Probe:
    digest = digest_of(content)
    for frame in shelf.store.frames("digest = ? AND time IS NULL", digest):
        if frame.id in shelf.ids:
            return stored_probe(shelf, frame.id)
    reading = shelf.engine.read(content, source)
    return Probe(reading, shelf.engine.vectors(reading.features), f"picture:{digest[:16]}", None, group)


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


def _on_the_shelf(short: Shortlist, ranked: list[Ranked]) -> list[Ranked]:
    rows = short.rows
    return ranked if rows is None else [replace(hit, row=int(rows[hit.row])) for hit in ranked]


def by_frame(shelf: Shelf, probe: Probe, k: int, other_patients: bool, wanted: Filter) -> Hits:
    check_count("k", k)
    heads, reading, patients = shelf.engine.heads, probe.reading, shelf.columns["patient"]
    scope, query = Scope(wanted, matching(shelf, wanted)), probe.vectors
    group = (
        patients.number(probe.group and name_key(probe.group))
        if probe.row is None
        else patients.codes[probe.row]
    )

    def ranked(short: Shortlist, count: int) -> list[Ranked]:
        if probe.row is not None:
            short.allowed[probe.row if short.rows is None else short.rows == probe.row] = False
        if not short.allowed.any():
            return []
        if other_patients:
            return similar_cases(heads, short.gallery, query, int(group), count, short.allowed)
        return same_view(heads, short.gallery, query, reading.patches, count, short.allowed)

    def rank(count: int) -> list[Ranked]:
        for short in (
            for_cases(shelf, query, int(group), count, scope)
            if other_patients
            else [for_view(shelf, query, count, scope)]
        ):
            if len(hits := ranked(short, count)) == count:
                break
        return _on_the_shelf(short, hits)

    subject = probe.subject + ":cases" * other_patients
    warnings = [f"The frame is flagged as {reading.flag}, so its matches may mean nothing."]
    return Hits(_hits(shelf, subject, k, rank), (), warnings if reading.flag else (), subject)


def by_words(shelf: Shelf, words: str, k: int, wanted: Filter) -> Hits:
    check_count("k", k)
    query = shelf.wording.query(words)
    vector, allowed, warnings = shelf.wording.vector(query), matching(shelf, wanted), [*query.warnings()]
    blind = query.blind and wanted == Filter() and len(shelf) > 0
    if blind:
        allowed = vouched_for(shelf.described, query)
        warnings.append(
            "Only frames whose stored description says so are shown."
            if allowed.any()
            else "No stored description says so."
        )

    def rank(count: int) -> list[Ranked]:
        if not allowed.any():
            return []
        short = for_words(shelf, query, vector, count, Scope(query.statement if blind else wanted, allowed))
        return _on_the_shelf(
            short, search(shelf.engine.heads, short.gallery, query, vector, count, short.allowed)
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
    return rows[np.lexsort((-shelf.contents[rows], -days[dates.codes[rows]]))].astype(np.int32)


def browse(shelf: Shelf, wanted: Filter, start: int, count: int) -> Page:
    rows = shelf.remembered(("newest", wanted), lambda: newest_first(shelf, matching(shelf, wanted)))
    return Page(len(rows), [entry(shelf, row) for row in rows[start : start + count].tolist()])
