"""Narrow a large library to the frames worth ranking exactly. A small one is ranked whole."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entrep.library.shelf import Shelf
from entrep.runtime.by_image import evidence_of_cases, same_patient
from entrep.runtime.by_words import evidence_of_words
from entrep.runtime.gallery import Gallery, Vectors
from entrep.runtime.query import Query
from entrep.search.order import best

_ROUGH, _SPARE = 400, 20
_ROUGH_CASES, _ROUGH_PATIENTS_A_HIT, _CASES_A_HIT = 2000, 8, 3
_ROWS_AT_ONCE = 50_000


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


def _nearest(shelf: Shelf, kind: str, query: np.ndarray, count: int, scope: Scope) -> tuple[np.ndarray, ...]:
    index = shelf.index(kind)
    sieve = shelf.remembered((kind, scope.key), lambda: index.sieve(shelf.ids[scope.allowed]))
    ids, cosines = index.nearest(query, count, sieve)
    return shelf.rows_by_id[ids], cosines


def _part(shelf: Shelf, whole: Gallery, rows: np.ndarray, **vectors: np.ndarray) -> Gallery:
    used, record_of = np.unique(() if whole.record_of is None else whole.record_of[rows], return_inverse=True)
    return Gallery(
        replace(shelf.vectors.row(rows), **vectors),
        whole.flagged[rows],
        lambda row: shelf.patches(int(rows[row])),
        [whole.records[number] for number in used.tolist()],
        None if whole.record_of is None else record_of,
        None if whole.groups is None else whole.groups[rows],
    )


def _exact(shelf: Shelf, whole: Gallery, kind: str, rows: np.ndarray) -> Shortlist:
    rows = np.unique(rows)
    gallery = _part(shelf, whole, rows, **{kind: shelf.exact(kind, rows)})
    return Shortlist(gallery, np.ones(len(rows), bool), rows)


def for_view(shelf: Shelf, query: Vectors, k: int, scope: Scope) -> Shortlist:
    if not shelf.large:
        return Shortlist(shelf.images, scope.allowed.copy())
    spare = _SPARE * (3 if shelf.engine.heads.ranking.gate else 1)
    return _exact(shelf, shelf.images, "image", _nearest(shelf, "image", query.image, k + spare, scope)[0])


def _roughly_alike(
    shelf: Shelf, query: Vectors, group: int, rows: np.ndarray, cosines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rank other patients' frames by the index's own cosines. Also return the first of each patient."""
    heads, patients = shelf.engine.heads, shelf.columns["patient"].codes
    others = ~same_patient(cosines, patients[rows], group, heads.ranking.same_patient)
    # A vector of one value times 1 is that value, so the usual formulas take the rough cosines as they are.
    rough = replace(shelf.vectors.row(rows), image=cosines[:, None])
    evidence = evidence_of_cases(heads, rough, replace(query, image=np.ones(1)))
    ranked = rows[best(np.einsum("k,kn->n", heads.ranking.cases, evidence), None, others)]
    groups = np.where(patients[ranked] > 0, patients[ranked], -1 - np.arange(len(ranked)))
    return ranked, ranked[np.sort(np.unique(groups, return_index=True)[1])]


def for_cases(shelf: Shelf, query: Vectors, group: int, k: int, scope: Scope) -> Iterator[Shortlist]:
    """Give ever longer lists, since frames that look like one patient's make only one case between them.

    Like cases go by findings too, and leave out the very nearest frames, so many more are looked at.
    """
    if not shelf.large:
        yield Shortlist(shelf.images, scope.allowed.copy())
        return
    count, taken = _ROUGH_CASES, _CASES_A_HIT * k
    while True:
        rows, cosines = _nearest(shelf, "image", query.image, count, scope)
        ranked, firsts = _roughly_alike(shelf, query, group, rows, cosines)
        if (whole := len(rows) < count) or len(firsts) >= _ROUGH_PATIENTS_A_HIT * k:
            yield _exact(shelf, shelf.images, "image", np.r_[ranked[:taken], firsts[:taken]])
            if (whole and taken >= len(firsts)) or (taken := 4 * taken) > _ROWS_AT_ONCE:
                return
        count *= 1 if whole else 4


def _vouched(shelf: Shelf, query: Query, scope: Scope, nearest: np.ndarray, k: int) -> Scope | None:
    """Return the frames whose records agree best, if few are among the `nearest`, which they can outrank."""
    records, record_of = shelf.described.records, shelf.columns["stated"].codes
    used = shelf.remembered(
        ("records", scope.key), lambda: np.bincount(record_of[scope.allowed], minlength=len(records)) > 0
    )
    agreement = query.verdicts(records).sum(axis=0) * used
    agreeing = agreement == agreement.max(initial=1)
    if not agreeing.any() or agreeing[record_of[nearest]].sum() >= 2 * k + _SPARE:
        return None
    key = scope.key, np.packbits(agreeing).tobytes()
    return shelf.remembered(("vouched", key), lambda: Scope(key, agreeing[record_of] & scope.allowed))


def _likeliest(shelf: Shelf, query: Query, scope: Scope, k: int) -> Scope:
    """Return the best frames by findings and records alone. It reads every frame in the scope."""
    rows, weights = np.flatnonzero(scope.allowed), shelf.engine.heads.ranking.words
    parts = (
        _part(shelf, shelf.described, own) for own in np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
    )
    scores = [np.einsum("k,kn->n", weights, evidence_of_words(part, query, np.zeros(0))) for part in parts]
    chosen = np.zeros(len(shelf), bool)
    chosen[rows[best(np.concatenate(scores), _ROUGH + 4 * k)]] = True
    return Scope((scope.key, query.statement, k), chosen)


def _roughly_best(
    shelf: Shelf, query: Query, found: list[tuple[np.ndarray, ...]], k: int
) -> tuple[np.ndarray, bool]:
    """Rank by the index's own cosines. Also say whether the first `k` frames fit the words."""
    rows, first = np.unique(np.concatenate([rows for rows, _ in found]), return_index=True)
    near = np.concatenate([cosines for _, cosines in found])[first, None]
    evidence = evidence_of_words(_part(shelf, shelf.described, rows, text=near), query, np.ones(1))
    top = best(np.einsum("k,kn->n", shelf.engine.heads.ranking.words, evidence), 2 * k + _SPARE)
    return rows[top], bool((evidence[1, top[:k]] >= np.log(0.5)).all())


def for_words(shelf: Shelf, query: Query, vector: np.ndarray, k: int, scope: Scope) -> Shortlist:
    if not shelf.large or not len(vector):
        return Shortlist(shelf.described, scope.allowed)
    nearest = partial(_nearest, shelf, "text", vector, _ROUGH + 4 * k)
    found = [nearest(scope)]
    if vouched := _vouched(shelf, query, scope, found[0][0], k):
        found.append(nearest(vouched))
    rows, fit = _roughly_best(shelf, query, found, k)
    if not fit:  # Then the findings will decide the order more than nearness does.
        key = "likely", scope.key, query.statement, k
        found.append(nearest(shelf.remembered(key, lambda: _likeliest(shelf, query, scope, k))))
        rows, _ = _roughly_best(shelf, query, found, k)
    return _exact(shelf, shelf.described, "text", rows)
