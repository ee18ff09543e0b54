"""What a dataset holds, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass

from entrep.core.records import Skipped
from entrep.data.dataset import Dataset
from entrep.data.scan import members_by_key, scan_dataset

ALL = "all"
UNLABELLED = "(no class)"


@dataclass(frozen=True)
class Leak:
    """Frames that belong together and lie in several splits."""

    groups: list[str]
    splits: list[str]
    frames: list[str]


@dataclass(frozen=True)
class Summary:
    frames: int
    synthetic: bool
    label_set: str
    classes: dict[str, dict[str, int]]
    types: dict[str, int]
    described: int
    groups: int
    frames_without_group: int
    image_queries: int
    text_queries: int
    duplicates: list[list[str]]
    leaks: list[Leak]
    skipped: list[Skipped]


def summarise(data: Dataset) -> Summary:
    """Count each class by split, and find copies and leaks. Every frame is read."""
    scanned = scan_dataset(data)
    records = scanned.data.records
    counts = Counter((record.region or UNLABELLED, record.split or ALL) for record in records)
    splits = sorted({split for _, split in counts}, key=lambda split: (split != "train", split))
    names = [*(data.labels.names if any(r.region for r in records) else ())]
    names += [UNLABELLED] if not all(record.region for record in records) else []

    leaks = []
    for members in members_by_key(scanned.groups).values():
        linked = [records[index] for index in members]
        if len(spanned := {record.split for record in linked if record.split}) > 1:
            groups = sorted({record.group for record in linked if record.group})
            leaks.append(Leak(groups, sorted(spanned), [str(record.path) for record in linked]))
    copies = [members for members in members_by_key(scanned.copies).values() if len(members) > 1]
    return Summary(
        frames=len(records),
        synthetic=data.synthetic,
        label_set=data.labels.name,
        classes={name: {split: counts[name, split] for split in splits} for name in names},
        types=dict(Counter(record.type for record in records if record.type)),
        described=sum(bool(record.descriptions) for record in records),
        groups=len(set(scanned.groups)),
        frames_without_group=sum(record.group is None for record in records),
        image_queries=len(scanned.data.image_pairs),
        text_queries=len(scanned.data.text_pairs),
        duplicates=[[str(records[index].path) for index in members] for members in copies],
        leaks=leaks,
        skipped=scanned.skipped,
    )
