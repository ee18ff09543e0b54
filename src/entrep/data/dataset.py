"""Records and relevance pairs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError, suggest
from entrep.core.labels import LabelSet
from entrep.core.names import name_key
from entrep.core.notebook import dataframe
from entrep.core.records import Record

SYNTHETIC_DEVICE = "synthetic phantom"


@dataclass(frozen=True, repr=False)
class Dataset:
    """Frames and what is known about them. The user's files are never changed.

    `image_pairs` maps a frame to its partners, and `text_pairs` a query to its relevant frames. A
    query that is listed without an answer, as in a test pack, maps to an empty tuple.
    """

    source: Path
    records: tuple[Record, ...]
    labels: LabelSet
    image_pairs: Mapping[Path, tuple[Path, ...]] = field(default_factory=dict)
    text_pairs: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)
    # From test packs: the frames listed for classification, and the splits that list each query.
    _to_classify: frozenset[Path] = frozenset()
    _text_splits: Mapping[str, frozenset[str | None]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return f"Dataset({str(self.source)!r}, {len(self)} frames)"

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(sorted({record.split for record in self.records if record.split}))

    @property
    def synthetic(self) -> bool:
        return any(record.device == SYNTHETIC_DEVICE for record in self.records)

    def split(self, name: str) -> "Dataset":
        """Return one of the splits that the folders or a `Split` column name."""
        if name not in self.splits:
            advice = suggest(name, self.splits) if self.splits else "It has no splits."
            raise EntrepError(f'{self.source}: has no split "{name}". {advice}')
        return subset(self, {record.path for record in self.records if record.split == name})

    def to_dataframe(self) -> Any:
        """Return the records as a pandas DataFrame, which `read_dataset` reads. It holds no pairs."""
        return dataframe(map(vars, self.records), [field.name for field in fields(Record)])


def subset(data: Dataset, paths: set[Path]) -> Dataset:
    """Keep some frames, and the pairs that lie among them."""
    records = tuple(record for record in data.records if record.path in paths)
    splits = {record.split for record in records}

    def among(frames: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(frame for frame in frames if frame in paths)

    i2i = {q: among(p) for q, p in data.image_pairs.items() if q in paths and (among(p) or not p)}
    listed = {text for text, text_splits in data._text_splits.items() if splits & text_splits}
    t2i = {text: among(frames) for text, frames in data.text_pairs.items() if among(frames) or text in listed}
    to_classify = data._to_classify & paths
    return replace(data, records=records, image_pairs=i2i, text_pairs=t2i, _to_classify=to_classify)


def frames_to_classify(data: Dataset) -> list[Record]:
    """Return the frames that a test pack lists for track 1, or else all of them."""
    return [r for r in data.records if r.path in data._to_classify or r.region or not data._to_classify]


def image_gallery(data: Dataset) -> list[Record]:
    """Return the frames that the pairs name, or all of them where there are no pairs."""
    named = set(data.image_pairs).union(*data.image_pairs.values())
    return [record for record in data.records if record.path in named or not named]


def text_queries(data: Dataset) -> Mapping[str, tuple[Path, ...]]:
    """Return the text pairs, or else each description with all the frames that carry it."""
    if data.text_pairs:
        return data.text_pairs
    spellings: dict[str, str] = {}
    frames: dict[str, list[Path]] = {}
    for record in data.records:
        for text in record.descriptions[:1]:
            frames.setdefault(spellings.setdefault(name_key(text), text), []).append(record.path)
    return {text: tuple(paths) for text, paths in frames.items()}
