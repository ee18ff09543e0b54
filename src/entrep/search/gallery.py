"""The one ranking function, for libraries and evaluations alike."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

Id = TypeVar("Id", bound=Hashable)


class Gallery(Generic[Id]):
    """Unit vectors, searched exactly by cosine.

    Ties go to the lower content digest, so a ranking depends neither on names nor on the order in
    which frames were added.
    """

    def __init__(self, ids: Sequence[Id], digests: Sequence[str], vectors: np.ndarray) -> None:
        order = sorted(range(len(ids)), key=digests.__getitem__)
        self._ids = [ids[index] for index in order]
        self._rows = {key: row for row, key in enumerate(self._ids)}
        self._vectors = vectors[order]

    def rank(
        self, query: np.ndarray, k: int | None = None, exclude: Id | None = None
    ) -> list[tuple[Id, float]]:
        """Return the best `k`, or all, with their cosines."""
        if not self._ids:
            return []
        scores = np.einsum("ni,i->n", self._vectors, query)
        rows = np.arange(len(scores))
        if exclude in self._rows:
            rows = np.delete(rows, self._rows[exclude])
        if k is not None and k < len(rows):
            rows = rows[scores[rows] >= np.partition(scores[rows], -k)[-k]]
        best = rows[np.argsort(-scores[rows], kind="stable")][:k]
        return [(self._ids[row], float(scores[row])) for row in best]
