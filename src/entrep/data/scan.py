"""Group the frames that must share a split: connected components of groups, near-duplicates and pairs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from entrep.core.files import digest_of, read_bytes
from entrep.core.names import name_key
from entrep.core.parallel import map_files
from entrep.core.records import Skipped
from entrep.data.dataset import Dataset, subset
from entrep.imaging.decode import decode
from entrep.imaging.near_duplicates import near_duplicate_labels, signature

Link = tuple[int, int]


@dataclass(frozen=True)
class FrameScan:
    """`digest` is of the file's bytes, and `picture` of its pixels."""

    digest: str
    picture: str
    signature: np.ndarray


@dataclass(frozen=True)
class ScannedDataset:
    """A dataset's readable frames. The lists and arrays follow `data.records`.

    Frames share a number in `copies` if they look the same, and in `groups` if a record's group, a
    copy or an image pair links them.
    """

    data: Dataset
    digests: list[str]
    copies: np.ndarray
    groups: np.ndarray
    skipped: list[Skipped]


def _links(keys: Iterable[Hashable | None]) -> list[Link]:
    return [link for members in members_by_key(keys).values() for link in pairwise(members)]


def members_by_key(keys: Iterable[Hashable | None]) -> dict[Hashable, list[int]]:
    members = defaultdict(list)
    for index, key in enumerate(keys):
        if key is not None:
            members[key].append(index)
    return members


def _components(count: int, links: Sequence[Link]) -> np.ndarray:
    # Here, since every command that opens a library imports this module.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1] if count else np.zeros(0, int)


def picture_digest(image: Image.Image) -> str:
    """Equal for the same pixels, whatever file format holds them."""
    return digest_of(f"{image.size}".encode() + image.tobytes())


def scan_frames(paths: Sequence[Path], skipped: list[Skipped]) -> dict[Path, FrameScan]:
    def scan_frame(path: Path) -> FrameScan:
        content = read_bytes(path)
        image = decode(content, path)
        return FrameScan(digest_of(content), picture_digest(image), signature(image))

    return dict(map_files(scan_frame, paths, "Reading frames", skipped))


def group_frames(data: Dataset, scans: Mapping[Path, FrameScan], skipped: list[Skipped]) -> ScannedDataset:
    """`scans` must hold every frame of the data."""
    own = [scans[record.path] for record in data.records]
    near_duplicates = near_duplicate_labels(np.array([scan.signature for scan in own]))
    copies = _links(scan.picture for scan in own) + _links(near_duplicates.tolist())
    position = {record.path: index for index, record in enumerate(data.records)}
    pairs = [(position[a], position[b]) for a, partners in data.image_pairs.items() for b in partners]
    same_group = _links(record.group and name_key(record.group) for record in data.records)
    groups = _components(len(data), copies + pairs + same_group)
    return ScannedDataset(data, [s.digest for s in own], _components(len(data), copies), groups, skipped)


def scan_dataset(data: Dataset) -> ScannedDataset:
    """Read every frame once, dropping the unreadable ones."""
    skipped: list[Skipped] = []
    scans = scan_frames([record.path for record in data.records], skipped)
    return group_frames(subset(data, set(scans)), scans, skipped)
