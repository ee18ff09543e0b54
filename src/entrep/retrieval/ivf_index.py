"""Approximate nearest neighbours with FAISS's IVF-SQ. Ours chooses `nprobe` for each query and filter."""

import threading
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from entrep.core.openmp import refuse_beside

refuse_beside("torch", "A large library's index")

import faiss  # noqa: E402

_SAMPLES_PER_LIST = 40
# A search reads the lists nearest to the query until they hold this many vectors that pass the filter.
_MIN_READ, _SHARE_READ, _READ_PER_HIT = 6000, 0.006, 8
# A margin counts from the list that brings this many, and may raise the share that is read to this.
_ANCHOR, _MAX_SHARE_READ = 100, 0.12
_RANGE_NPROBE = 24
# For fewer lists, waking other cores costs more than it saves whenever they are busy.
_MIN_PARALLEL_LISTS = 28
_SAME_COSINE, _BLENDED_SAMPLES = 0.9999, 8
# FAISS checks nothing that it reads, so a file ends in a CRC-32 of the rest.
_CHECKSUM_BYTES, _CHUNK_BYTES = 4, 2**20


def list_count(count: int) -> int:
    return int(np.clip(2 * count**0.5, 1, 4096))


def sample_size(count: int) -> int:
    return min(count, _SAMPLES_PER_LIST * list_count(count))


def _checksum(path: Path, length: int) -> bytes:
    crc = 0
    with path.open("rb") as file:
        for start in range(0, length, _CHUNK_BYTES):
            crc = zlib.crc32(file.read(min(_CHUNK_BYTES, length - start)), crc)
    return crc.to_bytes(_CHECKSUM_BYTES, "little")


def is_intact(path: Path) -> bool:
    length = max(0, path.stat().st_size - _CHECKSUM_BYTES)
    with path.open("rb") as file:
        file.seek(length)
        return length > 0 and file.read() == _checksum(path, length)


def _blend_lone_centroids(index: Any, sample: np.ndarray) -> None:
    """The centroid of a cluster of one is that vector itself, and would outlast the vector's removal."""
    cosines, lists = index.quantizer.search(sample, 1)
    if len(lone := np.unique(lists[cosines > _SAME_COSINE])):
        centroids = index.quantizer.reconstruct_n(0, index.nlist)
        count = min(_BLENDED_SAMPLES, len(sample))
        _, nearest = faiss.knn(centroids[lone], sample, count, faiss.METRIC_INNER_PRODUCT)
        sums = sample[nearest].sum(axis=1)
        centroids[lone] = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
        index.quantizer.reset()
        index.quantizer.add(centroids)
        index.train(sample)  # With its centroids in place, this fits only the scalar quantiser.


class IdFilter:
    """A filter as one index needs it: which ids pass, and how many of those each list holds."""

    def __init__(self, passing: np.ndarray, counts: np.ndarray) -> None:
        self.passing, self.counts = passing, counts
        self._bits = np.packbits(passing, bitorder="little")  # FAISS only points at them.
        self.selector = faiss.IDSelectorBitmap(len(self._bits), faiss.swig_ptr(self._bits))


class IVFIndex:
    """Safe to share between threads. Vectors have ids of the caller's, and can be added and removed."""

    def __init__(self, index: Any) -> None:
        self._index, self._lock = index, threading.Lock()
        self._centroids = index.quantizer.reconstruct_n(0, index.nlist)
        self._list_of = np.zeros(0, np.int32)
        for list_id in range(index.nlist):
            if size := index.invlists.list_size(list_id):
                self._assign(faiss.rev_swig_ptr(index.invlists.get_ids(list_id), size), list_id)

    @classmethod
    def trained(cls, sample: np.ndarray, count: int, bits: int = 8) -> "IVFIndex":
        """Return an empty index for about `count` unit vectors like the sample, with `bits` a dimension."""
        lists = min(list_count(count), len(sample))
        index = faiss.index_factory(sample.shape[1], f"IVF{lists},SQ{bits}", faiss.METRIC_INNER_PRODUCT)
        index.cp.niter, index.cp.min_points_per_centroid = 8, 1
        index.train(sample)
        _blend_lone_centroids(index, sample)
        return cls(index)

    @classmethod
    def read(cls, path: Path) -> "IVFIndex":
        if not is_intact(path):
            raise RuntimeError(f"{path}: is damaged")
        # FAISS would open the path itself, but on Windows only an ASCII one.
        with path.open("rb") as file:
            return cls(faiss.read_index(faiss.PyCallbackIOReader(file.read)))

    def write(self, path: Path) -> None:
        with self._lock, path.open("wb") as file:
            faiss.write_index(self._index, faiss.PyCallbackIOWriter(file.write))
            file.flush()
            file.write(_checksum(path, file.tell()))

    def _assign(self, ids: np.ndarray, lists: np.ndarray | int) -> None:
        if (missing := ids.max() + 1 - len(self._list_of)) > 0:
            self._list_of = np.r_[self._list_of, np.full(missing + len(self._list_of) // 8, -1, np.int32)]
        self._list_of[ids] = lists

    @property
    def lists(self) -> int:
        return len(self._centroids)

    def ids(self) -> np.ndarray:
        return np.flatnonzero(self._list_of >= 0)

    def add(self, ids: np.ndarray, vectors: np.ndarray) -> None:
        """An id that it already has keeps its vector."""
        known = ids < len(self._list_of)
        known[known] = self._list_of[ids[known]] >= 0
        if known.all():
            return
        ids, vectors = ids[~known].astype(np.int64), vectors[~known].astype(np.float32)
        lists = (vectors @ self._centroids.T).argmax(axis=1).astype(np.int64)
        with self._lock:
            self._index.add_core(len(ids), *map(faiss.swig_ptr, (vectors, ids, lists)))
            self._assign(ids, lists)

    def remove(self, ids: np.ndarray) -> None:
        with self._lock:
            self._index.remove_ids(np.ascontiguousarray(ids, np.int64))
            self._list_of[ids] = -1

    def id_filter(self, ids: np.ndarray, earlier: IdFilter | None = None) -> IdFilter:
        """Return a filter that passes these ids. Given an `earlier` one, switch them on or off in it."""
        passing, lists = np.zeros(len(list_of := self._list_of), bool), list_of.take(ids)
        if (lists < 0).any():  # They were removed meanwhile.
            ids, lists = ids[lists >= 0], lists[lists >= 0]
        if earlier is None:
            passing[ids] = True
            return IdFilter(passing, np.bincount(lists, minlength=self.lists))
        passing[: len(earlier.passing)] = earlier.passing
        passing[ids] ^= True
        changes = np.bincount(lists, np.where(passing[ids], 1, -1), self.lists).astype(int)
        return IdFilter(passing, earlier.counts + changes)

    def nearest(
        self, query: np.ndarray, count: int, id_filter: IdFilter, margin: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `count` ids with their approximate cosines, the nearest first.

        Lists where nothing passes are not read, so a narrow filter costs no hits. Those whose cosines are
        within `margin` of the best are read too: where a filter leaves only vectors far from the query,
        very many lists are about as near, and any of them may hold the nearest.
        """
        list_cosines = np.einsum("ci,i->c", self._centroids, query := query.astype(np.float32))
        order = np.argsort(-list_cosines)
        order = order[id_filter.counts[order] > 0]
        passed, total = np.cumsum(id_filter.counts[order]), self._index.ntotal
        anchor = list_cosines[order[passed >= _ANCHOR]].max(initial=-1)
        in_margin = min(id_filter.counts[list_cosines > anchor - margin].sum(), _MAX_SHARE_READ * total)
        to_read = max(_MIN_READ, _SHARE_READ * total, _READ_PER_HIT * count, in_margin)
        lists = order[: 1 + np.searchsorted(passed, to_read)].astype(np.int64)
        cosines, ids = np.empty(count, np.float32), np.full(count, -1, np.int64)
        if len(lists):
            settings = faiss.SearchParametersIVF(sel=id_filter.selector, nprobe=len(lists))
            arrays = lists, list_cosines[lists], cosines, ids
            with self._lock:
                self._index.parallel_mode = int(len(lists) >= _MIN_PARALLEL_LISTS)
                self._index.search_preassigned_c(
                    1, faiss.swig_ptr(query), count, *map(faiss.swig_ptr, arrays), False, settings
                )
        return ids[ids >= 0], cosines[ids >= 0]

    def above(self, query: np.ndarray, cosine: float, id_filter: IdFilter) -> np.ndarray:
        """Return the ids whose approximate cosines pass `cosine`, which must be high: few lists are read."""
        settings = faiss.SearchParametersIVF(sel=id_filter.selector, nprobe=_RANGE_NPROBE)
        with self._lock:
            self._index.parallel_mode = 1
            return self._index.range_search(query[None].astype(np.float32), cosine, params=settings)[2]
