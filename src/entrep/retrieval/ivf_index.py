"""Approximate nearest neighbours with FAISS's IVF-SQ. Ours chooses `nprobe` for each query and filter."""

import threading
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from entrep.core.method_cache import cached_method
from entrep.core.openmp import refuse_beside

refuse_beside("torch", "A large library's index")

import faiss  # noqa: E402

_SAMPLES_PER_LIST = 40
# A search reads the lists nearest to the query until they hold this many vectors that pass the filter.
_MIN_READ, _SHARE_READ, _READ_PER_HIT = 6000, 0.006, 8
# A margin counts from the list that brings this many, and may raise the share that is read to this.
_ANCHOR, _MAX_SHARE_READ = 500, 0.12
# For less to read, waking other cores costs more than it saves whenever they are busy.
_MIN_PARALLEL_BYTES, _ID_COST = 2_000_000, 16
_MAX_ENERGY_LOST, _QUERIES_KEPT = 1e-6, 4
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


def _principal_axes(sample: np.ndarray) -> np.ndarray:
    """Return the directions that hold all but a trace of the vectors, up to half of all. PCA, not centred."""
    energies, axes = np.linalg.eigh((sample.T @ sample).astype(np.float64))
    dropped = np.count_nonzero(np.cumsum(energies) < _MAX_ENERGY_LOST * energies.sum())
    return np.ascontiguousarray(axes[:, max(dropped, len(axes) // 2) :].T, np.float32)


class IdFilter:
    """A filter as one index needs it: a bit for each id, and how many that pass each list holds."""

    def __init__(self, passing: np.ndarray, counts: np.ndarray) -> None:
        self.bits, self.counts = np.packbits(passing, bitorder="little"), counts
        # FAISS only points at the bits.
        self.selector = faiss.IDSelectorBitmap(len(self.bits), faiss.swig_ptr(self.bits))


class IVFIndex:
    """Safe to share between threads. Vectors have ids of the caller's, and can be added and removed."""

    def __init__(self, stored: Any) -> None:
        """`stored` is an IVF index, or one behind a projection."""
        self._stored, self._lock, self._axes = stored, threading.Lock(), None
        self._index = index = faiss.downcast_index(faiss.extract_index_ivf(stored))
        if isinstance(stored, faiss.IndexPreTransform):
            projection = faiss.downcast_VectorTransform(stored.chain.at(0))
            self._axes = faiss.vector_to_array(projection.A).reshape(index.d, -1)
        self._centroids = index.quantizer.reconstruct_n(0, index.nlist)
        self._list_of = np.zeros(0, np.int32)
        for list_id in range(index.nlist):
            if size := index.invlists.list_size(list_id):
                self._assign(faiss.rev_swig_ptr(index.invlists.get_ids(list_id), size), list_id)

    @classmethod
    def trained(cls, sample: np.ndarray, count: int, project: bool = False) -> "IVFIndex":
        """Return an empty index for about `count` unit vectors like the sample.

        With `project`, it keeps only their principal components: in 16 bits each, if they are few.
        """
        code = "SQ8"
        if project:
            axes = _principal_axes(sample)
            code = "SQfp16" if 4 * len(axes) <= sample.shape[1] else code
            projection, sample = faiss.LinearTransform(*axes.shape[::-1]), sample @ axes.T
            faiss.copy_array_to_vector(axes.ravel(), projection.A)
            projection.is_trained = True
        lists = min(list_count(count), len(sample))
        index = faiss.index_factory(sample.shape[1], f"IVF{lists},{code}", faiss.METRIC_INNER_PRODUCT)
        index.cp.niter, index.cp.min_points_per_centroid = 8, 1
        index.train(sample)
        _blend_lone_centroids(index, sample)
        return cls(faiss.IndexPreTransform(projection, index) if project else index)

    @classmethod
    def read(cls, path: Path) -> "IVFIndex":
        if not is_intact(path):
            raise RuntimeError(f"{path}: is damaged")
        # FAISS would open the path itself, but on Windows only an ASCII one.
        with path.open("rb") as file:
            return cls(faiss.read_index(faiss.PyCallbackIOReader(file.read)))

    def write(self, path: Path) -> None:
        with self._lock, path.open("wb") as file:
            faiss.write_index(self._stored, faiss.PyCallbackIOWriter(file.write))
            file.flush()
            file.write(_checksum(path, file.tell()))

    def _projected(self, vectors: np.ndarray) -> np.ndarray:
        vectors = vectors.astype(np.float32)
        return vectors if self._axes is None else np.vecdot(vectors[..., None, :], self._axes)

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
        ids, vectors = ids[~known].astype(np.int64), self._projected(vectors[~known])
        lists = (vectors @ self._centroids.T).argmax(axis=1).astype(np.int64)
        with self._lock:
            self._index.add_core(len(ids), *map(faiss.swig_ptr, (vectors, ids, lists)))
            self._assign(ids, lists)

    def remove(self, ids: np.ndarray) -> None:
        with self._lock:
            self._index.remove_ids(np.ascontiguousarray(ids, np.int64))
            self._list_of[ids] = -1

    def _count_by_list(self, ids: np.ndarray) -> np.ndarray:
        """An id that was removed meanwhile is in no list."""
        return np.bincount(self._list_of.take(ids) + 1, minlength=self.lists + 1)[1:]

    def id_filter(self, ids: np.ndarray) -> IdFilter:
        """Return a filter that passes these ids."""
        passing = np.zeros(len(self._list_of), bool)
        passing[ids] = True
        return IdFilter(passing, self._count_by_list(ids))

    def changed_filter(self, earlier: IdFilter, ids: np.ndarray, passes: np.ndarray) -> IdFilter:
        """Return a filter like the earlier one, but for these distinct ids."""
        passing = np.unpackbits(earlier.bits, count=len(self._list_of), bitorder="little").view(bool)
        counts = earlier.counts - self._count_by_list(ids[passing[ids]]) + self._count_by_list(ids[passes])
        passing[ids] = passes
        return IdFilter(passing, counts)

    @cached_method(_QUERIES_KEPT)
    def _lists_by_nearness(self, query: bytes) -> tuple[np.ndarray, np.ndarray]:
        """One search asks with several filters."""
        cosines = np.vecdot(self._centroids, np.frombuffer(query, np.float32))
        return cosines, np.argsort(-cosines)

    def nearest(
        self, query: np.ndarray, count: int, id_filter: IdFilter, margin: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `count` ids with their approximate cosines, the nearest first.

        Lists where nothing passes are not read, so a narrow filter costs no hits. Those whose cosines are
        within `margin` of the best are read too: where a filter leaves only vectors far from the query,
        very many lists are about as near, and any of them may hold the nearest.
        """
        list_cosines, order = self._lists_by_nearness((query := self._projected(query)).tobytes())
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
            # Each id in a list is tested, and those that pass are scored.
            work = len(lists) * total / self.lists * _ID_COST + passed[len(lists) - 1] * self._index.code_size
            with self._lock:
                self._index.parallel_mode = int(work >= _MIN_PARALLEL_BYTES)
                self._index.search_preassigned_c(
                    1, faiss.swig_ptr(query), count, *map(faiss.swig_ptr, arrays), False, settings
                )
        return ids[ids >= 0], cosines[ids >= 0]
