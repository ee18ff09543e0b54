"""Gather the frames to train on from several datasets and splits, and say what is left out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from entrep.core.errors import EntrepError, UnreadableFile, suggest
from entrep.core.files import digest_of, read_bytes
from entrep.core.labels import DEFAULT_PRESET, LabelSet
from entrep.core.parallel import map_in_order
from entrep.core.progress import note, track
from entrep.core.records import Record, Skipped
from entrep.core.settings import parse_document
from entrep.data.dataset import Dataset, subset
from entrep.data.join import JOINED_FIELDS, JoinedRecords, join_copies
from entrep.data.scan import FrameScan, ScannedDataset, group_frames, picture_digest, scan_frames
from entrep.imaging.decode import decode

K = TypeVar("K")

# These exist to be scored on, so they give no labels, even for a copy. `public` is not among them,
# since ENTRep keeps the descriptions of its training frames there.
_HELD_OUT = frozenset({"validation", "test", "private"})


def _chosen_part(data: Dataset, splits: Sequence[str]) -> Dataset:
    if not data.splits or (not splits and len(data.splits) == 1):
        return data
    names = [name for name in splits or ["train"] if name in data.splits]
    if not names:
        raise EntrepError(f"{data.source}: has the splits {', '.join(data.splits)}. Choose one with --split.")
    if not splits:
        note(f'Using the "train" split of {data.source}.')
    return subset(data, {record.path for record in data.records if record.split in names})


def _check_splits(datasets: Sequence[Dataset], splits: Sequence[str]) -> None:
    known = sorted({name for data in datasets for name in data.splits})
    for name in splits:
        if name not in known:
            advice = suggest(name, known) if known else "It has no splits."
            raise EntrepError(f'{_sources(datasets)}: has no split "{name}". {advice}')


def _sources(datasets: Sequence[Dataset]) -> str:
    return " + ".join(str(data.source) for data in datasets)


def _shared_labels(datasets: Sequence[Dataset]) -> LabelSet:
    """Return the union of the label sets. The default preset goes first, so that it keeps its ids."""
    in_use = [data.labels for data in datasets if any(record.region for record in data.records)]
    labels, *others = sorted(in_use or [datasets[0].labels], key=lambda own: own.name != DEFAULT_PRESET)
    for other in others:
        if added := [label for label in other.classes if not labels.find(label.name)]:
            table = {"name": "these datasets", "classes": [c.model_dump() for c in (*labels.classes, *added)]}
            labels = parse_document(LabelSet, table, f"The classes of {_sources(datasets)}")
    return labels


def _copies_among(records: Sequence[Record], scans: Mapping[Path, FrameScan]) -> dict[Path, str]:
    """Return the picture digest of each record that is a copy of a scanned frame."""
    by_bytes = {scan.digest: scan.picture for scan in scans.values()}

    def picture(record: Record) -> str | None:
        try:
            content = read_bytes(record.path)
            return by_bytes.get(digest_of(content)) or picture_digest(decode(content, record.path))
        except UnreadableFile as error:  # It is not a training frame, so it does not count as skipped.
            note(f"{record.path}: was not compared with the training frames: {error.cause}")
            return None

    found = track(map_in_order(picture, records), len(records), "Looking for copies")
    known = set(by_bytes.values())
    return {r.path: digest for r, digest in zip(records, found, strict=True) if digest and digest in known}


def _donations(data: Dataset, rest: Sequence[Record], scans: Mapping[Path, FrameScan]) -> dict[Path, str]:
    """Return the copies that give their labels to a training frame, each with its picture's digest.

    A picture that is in another split's queries or image pairs gives none, under any of its names.
    """
    asked = set(data.image_pairs).union(*data.text_pairs.values(), *data.image_pairs.values())
    usable = [record for record in rest if record.split not in _HELD_OUT]
    labelled = [record for record in usable if any(getattr(record, key) for key in JOINED_FIELDS)]
    answers = [record for record in usable if record.path in asked] if labelled else []
    copies = _copies_among([*dict.fromkeys([*labelled, *answers])], scans)
    withheld = {picture for path, picture in copies.items() if path in asked}
    return {path: picture for path, picture in copies.items() if picture not in withheld}


def _merged_pairs(
    pairs: Iterable[tuple[K, Sequence[Path]]], kept_as: Mapping[Path, Path]
) -> dict[K, tuple[Path, ...]]:
    merged: dict[K, list[Path]] = defaultdict(list)
    for query, frames in pairs:
        merged[query] += [kept_as.get(frame, frame) for frame in frames]
    return {query: tuple(f for f in dict.fromkeys(frames) if f != query) for query, frames in merged.items()}


def _frames(count: int) -> str:
    return f"{count:,} frame{'s' * (count != 1)}"


def _note_left_out(data: Dataset, rest: Sequence[Record], donated: Mapping[Path, str]) -> None:
    copies = Counter(record.split for record in rest if record.path in donated)
    for split, count in Counter(record.split for record in rest).items():
        part = f'the "{split}" split of {data.source}' if split else f"{data.source}, outside its splits,"
        if copies[split]:
            note(
                f"Copies of training frames in {part} give their labels: {_frames(copies[split])}. "
                "A score on those frames would be no test."
            )
        if left := count - copies[split]:
            note(f"Left out of training: {_frames(left)} in {part.rstrip(',')}.")


def _note_joined(joined: JoinedRecords, labels: LabelSet) -> None:
    for conflict in joined.conflicts:
        note(conflict)
    if joined.gained:
        gains = (f"the {JOINED_FIELDS[key]} of {_frames(count)}" for key, count in joined.gained.items())
        note(f"Joined from copies: {', '.join(gains)}.")
    if joined.kept_as:
        note(f"Each picture is used once. Merged into a copy: {_frames(len(joined.kept_as))}.")
    regions = {record.region for record in joined.records}
    for organ in sorted({c.parent for c in labels.classes if c.name in regions - {c.parent} and c.parent}):
        if organ in regions:
            note(f'"{organ}" is a class beside its own finer classes. The model will try to tell them apart.')


def training_set(datasets: Sequence[Dataset], splits: Sequence[str] = ()) -> ScannedDataset:
    """Read the named splits, or else `train`, of each dataset. One that has no splits is taken whole.

    The other frames give at most the labels of a training frame's copy, and never a pair or a query.
    """
    if not datasets:
        raise EntrepError("There is nothing to train on. Give at least one dataset.")
    _check_splits(datasets, splits)
    parts, labels = [_chosen_part(data, splits) for data in datasets], _shared_labels(datasets)
    skipped: list[Skipped] = []
    scans = scan_frames(list(dict.fromkeys(r.path for part in parts for r in part.records)), skipped)
    pictures = {path: scan.picture for path, scan in scans.items()}
    donors: list[Record] = []
    for data, part in zip(datasets, parts, strict=True):
        chosen = {record.path for record in part.records}
        if chosen.isdisjoint(scans):
            raise EntrepError(f"{data.source}: none of its frames can be read")
        rest = [record for record in data.records if record.path not in chosen]
        donated = _donations(data, rest, scans)
        donors += [record for record in rest if record.path in donated]
        pictures |= donated
        _note_left_out(data, rest, donated)

    def relabelled(records: Iterable[Record]) -> list[Record]:
        return [replace(r, region=r.region and labels.resolve(r.region, r.path)) for r in records]

    parts = [subset(part, set(scans)) for part in parts]
    records = relabelled(record for part in parts for record in part.records)
    joined = join_copies(records, relabelled(donors), pictures, labels)
    _note_joined(joined, labels)
    kept_as = joined.kept_as
    i2i = ((kept_as.get(query, query), to) for part in parts for query, to in part.image_pairs.items())
    t2i = (pair for part in parts for pair in part.text_pairs.items())
    pairs = _merged_pairs(i2i, kept_as), _merged_pairs(t2i, kept_as)
    return group_frames(Dataset(datasets[0].source, tuple(joined.records), labels, *pairs), scans, skipped)
