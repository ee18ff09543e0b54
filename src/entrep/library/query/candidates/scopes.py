"""The parts of candidate generation: scopes, approximate neighbours, and shortlists with exact vectors."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from entrep.library.query.snapshot import LibrarySnapshot
from entrep.retrieval.gallery import Gallery, Ranked
from entrep.retrieval.top_k import top_k

if TYPE_CHECKING:
    from entrep.retrieval.ivf_index import IdFilter

SPARE, ROWS_AT_ONCE = 20, 50_000

# Rows, and their approximate cosines.
Neighbours = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scope:
    """The frames that a search may return. A large library caches its work under `key`."""

    key: Hashable
    allowed: np.ndarray

    def id_filter(self, snapshot: LibrarySnapshot, kind: str) -> "IdFilter":
        index = snapshot.index(kind)
        return snapshot.cached((kind, self.key), lambda: index.id_filter(snapshot.ids[self.allowed]))

    def nearest(
        self, snapshot: LibrarySnapshot, kind: str, query: np.ndarray, count: int, margin: float = 0
    ) -> Neighbours:
        ids, cosines = snapshot.index(kind).nearest(query, count, self.id_filter(snapshot, kind), margin)
        return snapshot.rows_by_id[ids], cosines

    def top(
        self, snapshot: LibrarySnapshot, name: Hashable, count: int, score: Callable[[np.ndarray], np.ndarray]
    ) -> "Scope":
        """Score every frame in the scope, and cache the best `count` under that `name`."""

        def compute() -> Scope:
            rows, chosen = np.flatnonzero(self.allowed), np.zeros(len(snapshot), bool)
            scores = [*map(score, np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE))]
            chosen[rows[top_k(np.concatenate(scores), count)]] = True
            return Scope(key, chosen)

        return snapshot.cached(key := (self.key, name, count), compute)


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
        gallery = subgallery(snapshot, full, rows, **{kind: snapshot.exact(kind, rows)})
        return cls(gallery, np.ones(len(rows), bool), rows)

    def in_snapshot(self, hits: list[Ranked]) -> list[Ranked]:
        return hits if self.rows is None else [replace(hit, row=int(self.rows[hit.row])) for hit in hits]


def union(shortlists: Sequence[Neighbours]) -> Neighbours:
    if len(shortlists) == 1:
        return shortlists[0]
    rows, first = np.unique(np.concatenate([rows for rows, _ in shortlists]), return_index=True)
    return rows, np.concatenate([cosines for _, cosines in shortlists])[first]


def subgallery(snapshot: LibrarySnapshot, full: Gallery, rows: np.ndarray, **vectors: Any) -> Gallery:
    used, record_of = np.unique(() if full.record_of is None else full.record_of[rows], return_inverse=True)
    return Gallery(
        replace(snapshot.vectors.row(rows), **vectors),
        full.flagged[rows],
        lambda row: snapshot.patches(int(rows[row])),
        [full.records[number] for number in used.tolist()],
        None if full.record_of is None else record_of,
        None if full.groups is None else full.groups[rows],
    )
