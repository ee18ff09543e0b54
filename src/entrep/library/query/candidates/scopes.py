"""The parts of candidate generation: scopes, approximate neighbours, and shortlists with exact vectors."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from entrep.library.query.filters import Filter, matching
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.retrieval.gallery import Gallery, Ranked

if TYPE_CHECKING:
    from entrep.retrieval.ivf_index import IdFilter

SPARE = 20
_STEPS_PER_POINT, _LOWEST_STEP = 16, -(2**14)
# A threshold is estimated from a sample that holds about this many of the best frames.
_BEST_SAMPLED = 16

# Rows, and their approximate cosines.
Neighbours = tuple[np.ndarray, np.ndarray]


def rough(scores: np.ndarray) -> np.ndarray:
    """Round scores to 16 bits, so that a million are small to keep and quick to add."""
    return (scores * _STEPS_PER_POINT).clip(_LOWEST_STEP).astype(np.int16)


@dataclass(frozen=True)
class Scope:
    """The frames that a search may return. With a `key`, the index's filter for them is cached."""

    allowed: np.ndarray
    key: Hashable = None

    def id_filter(self, snapshot: LibrarySnapshot, kind: str) -> "IdFilter":
        index = snapshot.index(kind)

        def compute() -> "IdFilter":
            return index.id_filter(snapshot.ids.take(np.flatnonzero(self.allowed)))

        def update(earlier: "IdFilter", rows: np.ndarray) -> "IdFilter":
            return index.changed_filter(earlier, snapshot.ids[rows], self.allowed[rows])

        return compute() if self.key is None else snapshot.cache.get((kind, self.key), compute, update)

    def nearest(
        self, snapshot: LibrarySnapshot, kind: str, query: np.ndarray, count: int, margin: float = 0
    ) -> Neighbours:
        ids, cosines = snapshot.index(kind).nearest(query, count, self.id_filter(snapshot, kind), margin)
        return snapshot.rows_by_id[ids], cosines

    def best(self, scores: np.ndarray, count: int) -> Iterator["Scope"]:
        """Yield about `count` frames with the highest scores. If ties leave too few, yield the tied too."""
        step = 1 + count // _BEST_SAMPLED
        sample, rank = scores[::step][self.allowed[::step]], 1 + count // step
        if len(sample) <= rank:
            yield self
            return
        threshold = np.partition(sample, -rank)[-rank]
        yield Scope(above := self.allowed & (scores > threshold))
        if 4 * np.count_nonzero(above) < count:
            yield Scope(self.allowed & (scores == threshold))


def scope_of(snapshot: LibrarySnapshot, wanted: Filter) -> Scope:
    """A patient's is not cached: a merge changes which frames pass, though no frame has changed."""
    return Scope(matching(snapshot, wanted), wanted if wanted.patient is None else None)


@dataclass(frozen=True)
class Candidates:
    """`rows` maps the gallery's rows to the snapshot's, and is None where they are the same."""

    gallery: Gallery
    allowed: np.ndarray
    rows: np.ndarray | None = None

    @classmethod
    def exact(cls, snapshot: LibrarySnapshot, full: Gallery, kind: str, rows: np.ndarray) -> Self:
        """Fetch these rows' stored vectors, for exact reranking."""
        rows = np.unique(rows)
        gallery = full.take(rows, **{kind: snapshot.exact(kind, rows)})
        return cls(gallery, np.ones(len(rows), bool), rows)

    def in_snapshot(self, hits: list[Ranked]) -> list[Ranked]:
        return hits if self.rows is None else [replace(hit, row=int(self.rows[hit.row])) for hit in hits]


def union(shortlists: Sequence[Neighbours]) -> Neighbours:
    if len(shortlists) == 1:
        return shortlists[0]
    rows, first = np.unique(np.concatenate([rows for rows, _ in shortlists]), return_index=True)
    return rows, np.concatenate([cosines for _, cosines in shortlists])[first]
