"""What every shortlist is made from: scopes, an index's nearest frames, and parts of a gallery."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from entrep.library.query.snapshot import LibrarySnapshot
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.top_k import top_k

if TYPE_CHECKING:
    from entrep.retrieval.ivf_index import IdFilter

SPARE, ROWS_AT_ONCE = 20, 50_000

# Rows, and their rough cosines.
Near = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scope:
    """The frames that a search may give. `key` names it, so that a large library can remember it."""

    key: Hashable
    allowed: np.ndarray


@dataclass(frozen=True)
class Candidates:
    """`rows` leads from the gallery back to the shelf, and is None where they are the same."""

    gallery: Gallery
    allowed: np.ndarray
    rows: np.ndarray | None = None


def id_filter_of(snapshot: LibrarySnapshot, kind: str, scope: Scope) -> "IdFilter":
    return snapshot.cached(
        (kind, scope.key), lambda: snapshot.index(kind).id_filter(snapshot.ids[scope.allowed])
    )


def nearest_in(
    snapshot: LibrarySnapshot, kind: str, query: np.ndarray, count: int, scope: Scope, margin: float = 0
) -> Near:
    ids, cosines = snapshot.index(kind).nearest(query, count, id_filter_of(snapshot, kind, scope), margin)
    return snapshot.rows_by_id[ids], cosines


def joined(found: Sequence[Near]) -> Near:
    if len(found) == 1:
        return found[0]
    rows, first = np.unique(np.concatenate([rows for rows, _ in found]), return_index=True)
    return rows, np.concatenate([cosines for _, cosines in found])[first]


def best_of(
    snapshot: LibrarySnapshot,
    scope: Scope,
    name: Hashable,
    count: int,
    score: Callable[[np.ndarray], np.ndarray],
) -> Scope:
    """Score every frame in the scope, and remember the best under that `name`."""

    def work() -> Scope:
        rows, chosen = np.flatnonzero(scope.allowed), np.zeros(len(snapshot), bool)
        scores = [*map(score, np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE))]
        chosen[rows[top_k(np.concatenate(scores), count)]] = True
        return Scope(key, chosen)

    return snapshot.cached(key := (scope.key, name, count), work)


def part_of(snapshot: LibrarySnapshot, whole: Gallery, rows: np.ndarray, **vectors: Any) -> Gallery:
    used, record_of = np.unique(() if whole.record_of is None else whole.record_of[rows], return_inverse=True)
    return Gallery(
        replace(snapshot.vectors.row(rows), **vectors),
        whole.flagged[rows],
        lambda row: snapshot.patches(int(rows[row])),
        [whole.records[number] for number in used.tolist()],
        None if whole.record_of is None else record_of,
        None if whole.groups is None else whole.groups[rows],
    )


def exactly(snapshot: LibrarySnapshot, whole: Gallery, kind: str, rows: np.ndarray) -> Candidates:
    rows = np.unique(rows)
    gallery = part_of(snapshot, whole, rows, **{kind: snapshot.exact(kind, rows)})
    return Candidates(gallery, np.ones(len(rows), bool), rows)
