"""Find roughly the nearest vectors among very many: FAISS's inverted file, with a byte a value."""

import threading
from pathlib import Path
from typing import Any

import faiss
import numpy as np

_SAMPLES_A_CELL = 40
# A search reads the cells nearest to the query until they hold this many vectors that pass the filter.
_LEAST_READ, _SHARE_READ, _READ_A_HIT = 6000, 0.006, 8
# A margin counts from the cell that brings this many, and may raise the share that is read to this.
_ANCHOR, _MOST_SHARE_READ = 100, 0.12
_NEAREST_CELLS = 24
# For fewer cells, waking other cores costs more than it saves whenever they are busy.
_CELLS_TO_SHARE = 28


def list_count(count: int) -> int:
    return int(np.clip(2 * count**0.5, 1, 4096))


def sample_size(count: int) -> int:
    return min(count, _SAMPLES_A_CELL * list_count(count))


class IdFilter:
    """A filter as one index needs it: which ids pass, and how many of those each cell holds."""

    def __init__(self, ids: np.ndarray, list_of: np.ndarray, lists: int) -> None:
        passing = np.zeros(len(list_of), bool)
        passing[ids] = True
        self.counts = np.bincount(list_of[ids], minlength=lists)
        self._bits = np.packbits(passing, bitorder="little")  # FAISS only points at them.
        self.selector = faiss.IDSelectorBitmap(len(self._bits), faiss.swig_ptr(self._bits))


class IVFIndex:
    """Safe to share between threads. Vectors have ids of the caller's, and can be added and removed."""

    def __init__(self, index: Any) -> None:
        self._index, self._lock = index, threading.Lock()
        self._centroids = index.quantizer.reconstruct_n(0, index.nlist)
        self._list_of = np.zeros(0, np.int32)
        inverted_lists = index.invlists
        for list_id in range(index.nlist):
            if size := inverted_lists.list_size(list_id):
                self._note(faiss.rev_swig_ptr(inverted_lists.get_ids(list_id), size), list_id)

    @classmethod
    def trained(cls, sample: np.ndarray, count: int) -> "IVFIndex":
        """Return an empty index for about `count` unit vectors like the sample."""
        lists = min(list_count(count), len(sample))
        index = faiss.index_factory(sample.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
        index.cp.niter, index.cp.min_points_per_centroid = 8, 1
        index.train(sample)
        return cls(index)

    @classmethod
    def read(cls, path: Path) -> "IVFIndex":
        # FAISS would open the path itself, but on Windows only an ASCII one.
        with path.open("rb") as file:
            return cls(faiss.read_index(faiss.PyCallbackIOReader(file.read)))

    def write(self, path: Path) -> None:
        with self._lock, path.open("wb") as file:
            faiss.write_index(self._index, faiss.PyCallbackIOWriter(file.write))

    def _note(self, ids: np.ndarray, lists: np.ndarray | int) -> None:
        if (lacking := ids.max() + 1 - len(self._list_of)) > 0:
            self._list_of = np.r_[self._list_of, np.full(lacking + len(self._list_of) // 8, -1, np.int32)]
        self._list_of[ids] = lists

    @property
    def lists(self) -> int:
        return len(self._centroids)

    def ids(self) -> np.ndarray:
        return np.flatnonzero(self._list_of >= 0)

    def add(self, ids: np.ndarray, vectors: np.ndarray) -> None:
        ids, vectors = np.ascontiguousarray(ids, np.int64), np.ascontiguousarray(vectors, np.float32)
        lists = (vectors @ self._centroids.T).argmax(axis=1).astype(np.int64)
        with self._lock:
            self._index.add_core(len(ids), *map(faiss.swig_ptr, (vectors, ids, lists)))
            self._note(ids, lists)

    def remove(self, ids: np.ndarray) -> None:
        with self._lock:
            self._index.remove_ids(np.ascontiguousarray(ids, np.int64))
            self._list_of[ids] = -1

    def id_filter(self, ids: np.ndarray) -> IdFilter:
        list_of = self._list_of
        return IdFilter(ids[list_of[ids] >= 0], list_of, self.lists)

    def nearest(
        self, query: np.ndarray, count: int, id_filter: IdFilter, margin: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `count` ids with their rough cosines, the nearest first.

        Cells where nothing passes are not read, so a narrow filter costs no hits. Those whose cosines are
        within `margin` of the best are read too: where a filter leaves only vectors far from the query,
        very many cells are about as near, and any of them may hold the nearest.
        """
        near = np.einsum("ci,i->c", self._centroids, query := query.astype(np.float32))
        order = np.argsort(-near)
        order = order[id_filter.counts[order] > 0]
        passed, total = np.cumsum(id_filter.counts[order]), self._index.ntotal
        anchor = near[order[passed >= _ANCHOR]].max(initial=-1)
        rivals = min(id_filter.counts[near > anchor - margin].sum(), _MOST_SHARE_READ * total)
        wanted = max(_LEAST_READ, _SHARE_READ * total, _READ_A_HIT * count, rivals)
        lists = order[: 1 + np.searchsorted(passed, wanted)].astype(np.int64)
        cosines, ids = np.empty(count, np.float32), np.full(count, -1, np.int64)
        if len(lists):
            settings = faiss.SearchParametersIVF(sel=id_filter.selector, nprobe=len(lists))
            arrays = lists, near[lists], cosines, ids
            with self._lock:
                self._index.parallel_mode = int(len(lists) >= _CELLS_TO_SHARE)
                self._index.search_preassigned_c(
                    1, faiss.swig_ptr(query), count, *map(faiss.swig_ptr, arrays), False, settings
                )
        return ids[ids >= 0], cosines[ids >= 0]

    def above(self, query: np.ndarray, cosine: float, id_filter: IdFilter) -> np.ndarray:
        """Return the ids whose rough cosines pass a high one, which only the nearest cells can hold."""
        settings = faiss.SearchParametersIVF(sel=id_filter.selector, nprobe=_NEAREST_CELLS)
        with self._lock:
            self._index.parallel_mode = 1
            return self._index.range_search(query[None].astype(np.float32), cosine, params=settings)[2]
