"""What a dataset holds, and what is wrong with it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from entrep.core.errors import EntrepError
from entrep.core.progress import collecting_notes
from entrep.core.records import FileReport, Skipped
from entrep.data.annotations import read_annotations
from entrep.data.dataset import Dataset
from entrep.data.inventory import cause_in, start_report, take_inventory, unread_table
from entrep.data.scan import members_by_key, scan_dataset

ALL = "all"
UNLABELLED = "(no class)"
_NOT_IN_DATASET = "a dataset takes no videos, DICOM files or inner zips. `entrep index` reads them."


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
    report: FileReport


def _report(data: Dataset, skipped: list[Skipped], columns: Mapping[str, str] | None) -> FileReport:
    inventory = take_inventory(data.source)
    wanted, causes = {record.path for record in data.records}, {file.path: file for file in skipped}
    media = [file for file in inventory.files() if file in wanted or not inventory.only_named]
    report = start_report([inventory], len(media))
    report.name(causes.pop(file) for file in media if file in causes)
    report.name(Skipped(file, _NOT_IN_DATASET) for file in media if file not in wanted)
    report.read = len(wanted.intersection(media).difference(file.path for file in skipped))
    report.notes += causes.values()  # Tables name these files, and they are not there.
    for table in inventory.tables:
        try:
            annotations = read_annotations(table, False, columns)
        except EntrepError as error:
            report.name([Skipped(table, cause_in(table, str(error)))])
            continue
        if unread := unread_table(table, annotations):
            report.name([unread])
        elif annotations:
            report.read += 1
            report.notes += [Skipped(table, cause_in(table, text)) for text in annotations.notes]
    return report


def summarise(data: Dataset, columns: Mapping[str, str] | None = None) -> Summary:
    """Count each class by split, and find copies and leaks. Every frame is read."""
    notes: list[Skipped] = []
    with collecting_notes(notes):
        scanned = scan_dataset(data)
    report = _report(data, scanned.skipped, columns)
    report.notes += notes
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
        report=report,
    )
