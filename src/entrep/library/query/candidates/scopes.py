"""The parts of candidate generation: scopes, approximate neighbours, and shortlists with exact vectors."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from entrep.library.query.snapshot import LibrarySnapshot
from entrep.retrieval.gallery import Gallery, Ranked
from entrep.retrieval.top_k import top_k

if TYPE_CHECKING:
    from entrep.retrieval.ivf_index import IdFilter

SPARE, _SCORED_AT_ONCE = 20, 200_000

# Rows, and their approximate cosines.
Neighbours = tuple[np.ndarray, np.ndarray]
# A scope's mask, and the filter that was made from it.
_Filtered = tuple[np.ndarray, "IdFilter"]


@dataclass(frozen=True)
class Scope:
    """The frames that a search may return. A large library caches its work under `key`."""

    key: Hashable
    allowed: np.ndarray

    def id_filter(self, snapshot: LibrarySnapshot, kind: str) -> "IdFilter":
        index = snapshot.index(kind)

        def update(earlier: _Filtered, _: np.ndarray) -> _Filtered:
            differs = self.allowed.copy()
            differs[: len(earlier[0])] ^= earlier[0]
            return self.allowed, index.id_filter(snapshot.ids[np.flatnonzero(differs)], earlier[1])

        def compute() -> _Filtered:
            return self.allowed, index.id_filter(snapshot.ids[self.allowed])

        return snapshot.cache.get((kind, self.key), compute, update)[1]

    def nearest(
        self, snapshot: LibrarySnapshot, kind: str, query: np.ndarray, count: int, margin: float = 0
    ) -> Neighbours:
        ids, cosines = snapshot.index(kind).nearest(query, count, self.id_filter(snapshot, kind), margin)
        return snapshot.rows_by_id[ids], cosines

    def top(
        self, snapshot: LibrarySnapshot, name: Hashable, count: int, score: Callable[[np.ndarray], np.ndarray]
    ) -> "Scope":
        """Score every frame in the scope, and cache the best `count` under that `name`."""

        def best_of(rows: np.ndarray) -> Scope:
            scores = [*map(score, np.array_split(rows, 1 + len(rows) // _SCORED_AT_ONCE))]
            chosen = np.zeros(len(snapshot), bool)
            chosen[rows[top_k(np.concatenate(scores), count)]] = True
            return Scope(key, chosen)

        def update(earlier: Scope, changed: np.ndarray) -> Scope:
            rows = np.union1d(np.flatnonzero(earlier.allowed), changed)
            # A frame that was among the best may have lost its place to one that was not.
            has_lost = earlier.allowed[changed[changed < len(earlier.allowed)]].any()
            return best_of(np.flatnonzero(self.allowed) if has_lost else rows[self.allowed[rows]])

        key = self.key, name, count
        return snapshot.cache.get(key, lambda: best_of(np.flatnonzero(self.allowed)), update)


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
