"""What every shortlist is made from: scopes, an index's nearest frames, and parts of a gallery."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from entrep.library.shelf import Shelf
from entrep.runtime.gallery import Gallery
from entrep.search.order import best

if TYPE_CHECKING:
    from entrep.search.approximate import Sieve

SPARE, ROWS_AT_ONCE = 20, 50_000

# Rows, and their rough cosines.
Near = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scope:
    """The frames that a search may give. `key` names it, so that a large library can remember it."""

    key: Hashable
    allowed: np.ndarray


@dataclass(frozen=True)
class Shortlist:
    """`rows` leads from the gallery back to the shelf, and is None where they are the same."""

    gallery: Gallery
    allowed: np.ndarray
    rows: np.ndarray | None = None


def sieve_of(shelf: Shelf, kind: str, scope: Scope) -> "Sieve":
    return shelf.remembered((kind, scope.key), lambda: shelf.index(kind).sieve(shelf.ids[scope.allowed]))


def nearest_in(
    shelf: Shelf, kind: str, query: np.ndarray, count: int, scope: Scope, margin: float = 0
) -> Near:
    ids, cosines = shelf.index(kind).nearest(query, count, sieve_of(shelf, kind, scope), margin)
    return shelf.rows_by_id[ids], cosines


def joined(found: Sequence[Near]) -> Near:
    if len(found) == 1:
        return found[0]
    rows, first = np.unique(np.concatenate([rows for rows, _ in found]), return_index=True)
    return rows, np.concatenate([cosines for _, cosines in found])[first]


def best_of(
    shelf: Shelf, scope: Scope, name: Hashable, count: int, score: Callable[[np.ndarray], np.ndarray]
) -> Scope:
    """Score every frame in the scope, and remember the best under that `name`."""

    def work() -> Scope:
        rows, chosen = np.flatnonzero(scope.allowed), np.zeros(len(shelf), bool)
        scores = [*map(score, np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE))]
        chosen[rows[best(np.concatenate(scores), count)]] = True
        return Scope(key, chosen)

    return shelf.remembered(key := (scope.key, name, count), work)


def part_of(shelf: Shelf, whole: Gallery, rows: np.ndarray, **vectors: np.ndarray) -> Gallery:
    used, record_of = np.unique(() if whole.record_of is None else whole.record_of[rows], return_inverse=True)
    return Gallery(
        replace(shelf.vectors.row(rows), **vectors),
        whole.flagged[rows],
        lambda row: shelf.patches(int(rows[row])),
        [whole.records[number] for number in used.tolist()],
        None if whole.record_of is None else record_of,
        None if whole.groups is None else whole.groups[rows],
    )


def exactly(shelf: Shelf, whole: Gallery, kind: str, rows: np.ndarray) -> Shortlist:
    rows = np.unique(rows)
    gallery = part_of(shelf, whole, rows, **{kind: shelf.exact(kind, rows)})
    return Shortlist(gallery, np.ones(len(rows), bool), rows)
