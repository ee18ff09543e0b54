"""Search a library by words or by a frame (candidate generation, then exact reranking), and list it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from entrep.core.errors import check_count
from entrep.core.files import digest_of
from entrep.core.names import name_key
from entrep.library.query.candidates.by_image import for_cases, for_view
from entrep.library.query.candidates.by_text import for_words
from entrep.library.query.candidates.scopes import Candidates, Scope
from entrep.library.query.entries import Entry, Hit, Hits, entry
from entrep.library.query.filters import Filter, matching
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.changes import marks_of, subject_of
from entrep.model.engine import FrameFeatures
from entrep.model.heads.outputs import FrameVectors
from entrep.retrieval.by_image import same_view, similar_cases
from entrep.retrieval.by_text import matched_by_record, search
from entrep.retrieval.gallery import Ranked
from entrep.retrieval.text_pipeline import Description

_MAX_DESCRIPTIONS = 2000


@dataclass(frozen=True)
class ImageQuery:
    """A frame to search by. `row` is its row in the snapshot, if it has one."""

    encoding: FrameFeatures
    vectors: FrameVectors
    subject: str
    row: int | None = None
    group: str | None = None


@dataclass(frozen=True)
class Page:
    total: int
    frames: list[Entry]


def image_query_of(
    snapshot: LibrarySnapshot, content: int | bytes, source: object = "The picture", group: str | None = None
) -> ImageQuery:
    """`content` is a stored frame's number, or a picture's file."""
    engine = snapshot.engine
    if isinstance(content, int):
        encoding, row = snapshot.store.encoding_of(content, engine), snapshot.row(content)
        return ImageQuery(encoding, engine.vectors(encoding.features), f"frame:{content}", row)
    digest = digest_of(content)
    if (frame := snapshot.store.still(digest)) and frame.id in snapshot.ids:
        return image_query_of(snapshot, frame.id)
    encoding = engine.encode_bytes(content, source)
    return ImageQuery(encoding, engine.vectors(encoding.features), f"picture:{digest[:16]}", None, group)


def _hits(
    snapshot: LibrarySnapshot, subject: str, k: int, rank: Callable[[int], Iterable[Ranked]]
) -> list[Hit]:
    """What people marked as relevant to this search goes first, and what they marked as not goes last."""
    marks = marks_of(snapshot.store, subject)
    ranked = [(hit, marks.get(int(snapshot.ids[hit.row]))) for hit in rank(k + len(marks))]
    hits = []
    for hit, relevant in sorted(ranked, key=lambda pair: (True, None, False).index(pair[1]))[:k]:
        listed = entry(snapshot, hit.row)
        why = (f"flagged as {listed.flag}", *hit.why) if listed.flag else hit.why
        hits.append(Hit(**vars(listed), score=hit.score, why=why, fits=hit.fits, relevant=relevant))
    return hits


def search_by_image(
    snapshot: LibrarySnapshot, image_query: ImageQuery, k: int, other_patients: bool, wanted: Filter
) -> Hits:
    check_count("k", k)
    heads, encoding, patients = snapshot.engine.heads, image_query.encoding, snapshot.columns["patient"]
    scope, query = Scope(wanted, matching(snapshot, wanted)), image_query.vectors
    row, patient = image_query.row, image_query.group and name_key(image_query.group)
    group = patients.code(patient) if row is None else int(patients.codes[row])

    def rerank(candidates: Candidates, count: int) -> list[Ranked]:
        if row is not None:
            candidates.allowed[row if candidates.rows is None else candidates.rows == row] = False
        if not candidates.allowed.any():
            return []
        if other_patients:
            return similar_cases(heads, candidates.gallery, query, group, count, candidates.allowed)
        return same_view(heads, candidates.gallery, query, encoding.patches, count, candidates.allowed)

    def rank(count: int) -> list[Ranked]:
        for candidates in (
            for_cases(snapshot, query, group, count, scope)
            if other_patients
            else [for_view(snapshot, query, count, scope)]
        ):
            if len(hits := rerank(candidates, count)) == count:
                break
        return candidates.in_snapshot(hits)

    subject = image_query.subject + ":cases" * other_patients
    warnings = [f"The frame is flagged as {encoding.flag}, so its matches may mean nothing."]
    return Hits(_hits(snapshot, subject, k, rank), (), warnings if encoding.flag else (), subject)


def search_by_text(snapshot: LibrarySnapshot, words: str, k: int, wanted: Filter) -> Hits:
    check_count("k", k)
    query = snapshot.text_pipeline.query(words)
    vector, allowed = snapshot.text_pipeline.vector(query), matching(snapshot, wanted)
    warnings = [*query.warnings()]
    blind = query.blind and wanted == Filter() and len(snapshot) > 0
    if blind:
        allowed = matched_by_record(snapshot.described, query)
        warnings.append(
            "Only frames whose stored description says so are shown."
            if allowed.any()
            else "No stored description says so."
        )

    def rank(count: int) -> list[Ranked]:
        if not allowed.any():
            return []
        scope = Scope(query.statement if blind else wanted, allowed)
        candidates = for_words(snapshot, query, vector, count, scope)
        ranked = search(snapshot.engine.heads, candidates.gallery, query, vector, count, candidates.allowed)
        return candidates.in_snapshot(ranked)

    subject = subject_of(query.statement, snapshot.store)
    hits = _hits(snapshot, subject, k, rank)
    if hits and all(hit.fits is False for hit in hits):
        warnings.append("Nothing in the library fits. These are only the nearest frames.")
    return Hits(hits, query.statement.terms, warnings, subject)


def stored_descriptions(snapshot: LibrarySnapshot) -> list[tuple[str, ...]]:
    """Return the library's descriptions, or of very many the commonest."""
    column = snapshot.columns["wordings"]
    counts = np.bincount(column.codes, minlength=1)
    counts[0] = 0
    common = np.argsort(-counts, kind="stable")[:_MAX_DESCRIPTIONS].tolist()
    return sorted(column.values[code] for code in common if counts[code])


def describe(snapshot: LibrarySnapshot, image_query: ImageQuery, k: int) -> Description:
    check_count("k", k)
    descriptions = stored_descriptions(snapshot)
    return snapshot.text_pipeline.describe_encoding(Path(), image_query.encoding, k, descriptions)


def newest_first(snapshot: LibrarySnapshot, allowed: np.ndarray) -> np.ndarray:
    """Return rows by date, with those that have none last, and then the latest file first."""
    dates, rows = snapshot.columns["date"], np.flatnonzero(allowed)
    days = np.array([int((day or "0").replace("-", "")) for day in dates.values])
    return rows[np.lexsort((-snapshot.contents[rows], -days[dates.codes[rows]]))].astype(np.int32)


def browse(snapshot: LibrarySnapshot, wanted: Filter, start: int, count: int) -> Page:
    rows = snapshot.cached(("newest", wanted), lambda: newest_first(snapshot, matching(snapshot, wanted)))
    return Page(len(rows), [entry(snapshot, row) for row in rows[start : start + count].tolist()])
