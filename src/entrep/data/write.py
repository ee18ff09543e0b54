"""Write datasets in the challenge's layout."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import tomli_w

from entrep.core.atomic import atomic_folder, check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import read_bytes
from entrep.core.labels import LabelSet
from entrep.core.names import name_key
from entrep.core.progress import note, track
from entrep.core.records import Record
from entrep.core.textfiles import json_bytes
from entrep.data.dataset import Dataset, subset
from entrep.data.read import LABELS_FILE
from entrep.data.scan import scan_dataset
from entrep.data.splits import stratified_group_split, stratum

PARTS = ("train", "public", "private")


def _file_names(records: Sequence[Record]) -> dict[Path, str]:
    names: dict[Path, str] = {}
    taken: set[str] = set()
    last_number: dict[str, int] = defaultdict(lambda: 1)
    for record in records:
        key = name_key(name := record.path.name)
        while name_key(name) in taken:
            last_number[key] += 1
            name = f"{record.path.stem}-{last_number[key]}{record.path.suffix}"
        taken.add(name_key(name))
        names[record.path] = name
    return names


def labels_bytes(labels: LabelSet) -> bytes:
    table = {"format": labels.format} | labels.model_dump(mode="json", exclude_defaults=True)
    return tomli_w.dumps(table).encode()


def dataset_files(data: Dataset) -> dict[str, bytes]:
    """Return all of the layout but the frames."""
    names = _file_names(data.records)

    def answer(frames: Sequence[Path]) -> str | list[str]:
        return names[frames[0]] if len(frames) == 1 else [names[frame] for frame in frames]

    files = {
        "data.json": [
            {
                "Path": names[record.path],
                "Classification": record.region or "",
                "Type": record.type or "",
                "Description": record.description or "",
                "DescriptionEN": record.description_en or "",
                "Group": record.group or "",
                "Device": record.device or "",
            }
            for record in data.records
        ],
        "cls.json": {names[record.path]: record.region for record in data.records if record.region},
        "i2i.json": {names[query]: answer(partners) for query, partners in data.image_pairs.items()},
        "t2i.json": {text: answer(frames) for text, frames in data.text_pairs.items()},
    }
    written = {name: json_bytes(document) for name, document in files.items() if document}
    # Saved so that every part gives a class the same id, even one that lacks some class.
    return written | {LABELS_FILE: labels_bytes(data.labels)}


def write_dataset(data: Dataset, folder: Path, content: Callable[[Path], bytes] = read_bytes) -> None:
    names = _file_names(data.records)
    (folder / "imgs").mkdir(parents=True)
    for path, name in track(names.items(), len(names), f"Writing {folder.name}"):
        (folder / "imgs" / name).write_bytes(content(path))
    for name, text in dataset_files(data).items():
        (folder / name).write_bytes(text)


def write_splits(data: Dataset, out: Path, shares: Sequence[float], seed: int) -> dict[str, Dataset]:
    """Copy the frames into stratified, grouped train, public and private parts."""
    if not all(math.isfinite(share) and share >= 0 for share in shares) or not sum(shares):
        raise EntrepError("The shares must be numbers of 0 or more, and not all 0.")
    check_replaceable(out)
    scanned = scan_dataset(data)
    share_of = {name: share for name, share in zip(PARTS, shares, strict=True) if share}
    if (count := len(set(scanned.groups))) < len(share_of):
        raise EntrepError(f"{data.source}: has {count} groups of frames, too few for {len(share_of)} splits")
    records = scanned.data.records
    part_of = stratified_group_split(
        [stratum(record) for record in records], scanned.groups, list(share_of.values()), seed
    )
    parts = {}
    with atomic_folder(out) as partial:
        for number, name in enumerate(share_of):
            paths = {record.path for record, index in zip(records, part_of, strict=True) if index == number}
            part = subset(scanned.data, paths)
            parts[name] = replace(part, records=tuple(replace(record, split=name) for record in part.records))
            write_dataset(parts[name], partial / name)
            if lacking := {r.region for r in records if r.region} - {r.region for r in part.records}:
                note(f"{name} has no {', '.join(sorted(map(str, lacking)))}: too few groups hold it.")
    return parts
