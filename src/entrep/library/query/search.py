"""Search a library by words or by a frame (candidate generation, then exact reranking), and list it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from entrep.core.errors import check_count
from entrep.core.files import digest_of
from entrep.core.names import name_key
from entrep.library.query.candidates.by_image import for_cases, for_view
from entrep.library.query.candidates.by_text import for_words
from entrep.library.query.candidates.scopes import Candidates, Scope, scope_of
from entrep.library.query.descriptions import stored_descriptions
from entrep.library.query.entries import Entry, Hit, Hits, entries
from entrep.library.query.filters import Filter, matching
from entrep.library.query.reading import named_clauses
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.query.subjects import subject_of
from entrep.library.storage.changes import marks_of
from entrep.model.engine import FrameFeatures
from entrep.model.heads.outputs import FrameVectors
from entrep.retrieval.by_image import same_view, similar_cases
from entrep.retrieval.by_text import admissible, fits_query, search
from entrep.retrieval.gallery import Ranked
from entrep.retrieval.text_pipeline import Description
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import top_k

_TWIN_CANDIDATES = 8
_MARK_REASONS = {
    True: ["a person marked it as relevant"],
    False: ["a person marked it as not relevant"],
    None: [],
}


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
        return replace(image_query_of(snapshot, frame.id), group=group)
    encoding = engine.encode_bytes(content, source)
    return ImageQuery(encoding, engine.vectors(encoding.features), f"picture:{digest[:16]}", None, group)


def stored_twin(snapshot: LibrarySnapshot, query: ImageQuery) -> ImageQuery | None:
    """Find the stored frame that has the query's pixels, by its features. A digest knows only files."""
    if not len(snapshot):
        return None
    candidates = for_view(snapshot, query.vectors, _TWIN_CANDIDATES, scope_of(snapshot, Filter()))
    nearest = top_k(candidates.gallery.vectors.image @ query.vectors.image, _TWIN_CANDIDATES)
    for frame in snapshot.ids[nearest if candidates.rows is None else candidates.rows[nearest]].tolist():
        if np.array_equal(snapshot.store.features([frame])[0], query.encoding.features):
            return image_query_of(snapshot, frame)
    return None


def _hits(
    snapshot: LibrarySnapshot,
    subject: str,
    k: int,
    wanted: Filter,
    rank: Callable[[int], list[Ranked]],
    rank_rows: Callable[[np.ndarray], list[Ranked]],
    one_a_patient: bool = False,
) -> list[Hit]:
    """What people marked as relevant to this search goes first, and what they marked as not goes last.

    Relevant frames that are not among the hits anyway are ranked on their own: no shortlist need hold them.
    """
    marks, patients = marks_of(snapshot.store, subject), snapshot.columns["patient"].codes
    found, first = rank(k + len(marks)), list[Ranked]()
    if relevant := [frame for frame, mark in marks.items() if mark]:
        rows = np.sort(snapshot.rows_by_id[np.array(relevant)])
        rows = rows[matching(snapshot, wanted)[rows]]
        first = [hit for hit in found if hit.row in rows]
        first = first if len(first) == len(rows) else rank_rows(rows)
    shown_rows = {hit.row for hit in first}
    shown_patients = {patients[row] for row in shown_rows if one_a_patient and patients[row]}
    rest = [hit for hit in found if hit.row not in shown_rows and patients[hit.row] not in shown_patients]
    ranked = [(hit, marks.get(int(snapshot.ids[hit.row]))) for hit in (*first, *rest)]
    ranked, hits = sorted(ranked, key=lambda pair: (True, None, False).index(pair[1]))[:k], []
    for (hit, mark), listed in zip(ranked, entries(snapshot, [hit.row for hit, _ in ranked]), strict=True):
        why = (*_MARK_REASONS[mark], *([f"flagged as {listed.flag}"] if listed.flag else []), *hit.why)
        hits.append(Hit(**vars(listed), score=hit.score, why=why, fits=hit.fits, relevant=mark))
    return hits


def search_by_image(
    snapshot: LibrarySnapshot, image_query: ImageQuery, k: int, other_patients: bool, wanted: Filter
) -> Hits:
    check_count("k", k)
    heads, encoding, patients = snapshot.engine.heads, image_query.encoding, snapshot.columns["patient"]
    scope, query = scope_of(snapshot, wanted), image_query.vectors
    row, patient = image_query.row, image_query.group
    patient = patient and name_key(snapshot.store.merged_id(patient) or patient)
    group = patients.code(patient) if row is None or not patients.codes[row] else int(patients.codes[row])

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

    def rank_rows(rows: np.ndarray) -> list[Ranked]:
        candidates = Candidates.exact(snapshot, snapshot.images, "image", rows)
        return candidates.in_snapshot(rerank(candidates, len(rows)))

    subject = image_query.subject + ":cases" * other_patients
    hits = _hits(snapshot, subject, k, wanted, rank, rank_rows, one_a_patient=other_patients)
    warnings = [f"The frame is flagged as {encoding.flag}, so its matches may mean nothing."]
    return Hits(hits, (), warnings if encoding.flag else (), subject)


def _text_warnings(query: TextQuery, any_admissible: bool, hits: list[Hit]) -> Iterator[str]:
    if any_admissible and not hits:
        yield "No such frame passes the filters."
    elif query.blind and not query.check_count:
        return  # The query's own warning says that it names nothing.
    elif query.blind and any_admissible:
        yield "Only frames whose stored description says so are shown."
    elif query.blind:
        yield "No stored description says so."
    elif not any_admissible:
        yield "The library has no frame of the region that was asked for."
    if not hits or any(hit.fits or hit.relevant for hit in hits):
        return
    if all(hit.fits is False for hit in hits):
        yield "Nothing in the library fits. These are only the nearest frames."
    else:
        yield "No frame is known to fit. Where a hit is unsure, neither its record nor the model can tell."


def search_by_text(snapshot: LibrarySnapshot, words: str, k: int, wanted: Filter) -> Hits:
    check_count("k", k)
    pipeline, passing = snapshot.text_pipeline, scope_of(snapshot, wanted)
    query = pipeline.query(words)
    parsed, vector, admitted = query.statement, pipeline.vector(query), admissible(snapshot.described, query)
    # Many queries ask for the same organs, while one that only records can answer has a scope of its own.
    is_shared = passing.key is not None and not query.blind
    scope = Scope(passing.allowed & admitted, (wanted, *query.organs) if is_shared else None)

    def rerank(candidates: Candidates, count: int) -> list[Ranked]:
        ranked = search(snapshot.engine.heads, candidates.gallery, query, vector, count, candidates.allowed)
        return candidates.in_snapshot(ranked)

    def rank(count: int) -> list[Ranked]:
        return rerank(for_words(snapshot, query, vector, count, scope), count) if scope.allowed.any() else []

    def rank_rows(rows: np.ndarray) -> list[Ranked]:
        return rerank(Candidates.exact(snapshot, snapshot.described, "text", rows), len(rows))

    subject = subject_of(parsed, pipeline.parser.ontology, snapshot.store)
    hits, warnings = _hits(snapshot, subject, k, wanted, rank, rank_rows), [*query.warnings()]
    if len(snapshot):
        warnings += _text_warnings(query, bool(admitted.any()), hits)
    return Hits(hits, parsed.terms, warnings, subject, named_clauses(parsed, pipeline.parser.ontology))


def frames_that_fit(snapshot: LibrarySnapshot, words: str, wanted: Filter) -> np.ndarray:
    """Return every frame that a search would mark as fitting, however far down, unless a person disagrees."""
    pipeline = snapshot.text_pipeline
    query = pipeline.query(words)
    fitting = fits_query(snapshot.engine.heads, snapshot.described, query) & matching(snapshot, wanted)
    marks = marks_of(snapshot.store, subject_of(query.statement, pipeline.parser.ontology, snapshot.store))
    return np.setdiff1d(snapshot.ids[fitting], [frame for frame in marks if frame and marks[frame] is False])


def describe(snapshot: LibrarySnapshot, image_query: ImageQuery, k: int) -> Description:
    check_count("k", k)
    descriptions = stored_descriptions(snapshot)
    return snapshot.text_pipeline.describe_encoding(Path(), image_query.encoding, k, descriptions)


def newest_first(snapshot: LibrarySnapshot, allowed: np.ndarray) -> np.ndarray:
    """Return rows by date, with those that have none last, and then the latest file first."""
    dates, rows = snapshot.columns["date"], np.flatnonzero(allowed)
    days = snapshot.cache.get(
        "days", lambda: np.array([int((d or "0").replace("-", "")) for d in dates.values])
    )
    return rows[np.lexsort((-snapshot.contents[rows], -days[dates.codes[rows]]))].astype(np.int32)


def browse(snapshot: LibrarySnapshot, wanted: Filter, start: int, count: int) -> Page:
    rows = snapshot.cache.get(("newest", wanted), lambda: newest_first(snapshot, matching(snapshot, wanted)))
    return Page(len(rows), entries(snapshot, rows[start : start + count].tolist()))
