"""Export frames without what identifies their patients."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from entrep.core.atomic import atomic_file, write_atomically
from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.labels import LabelSet
from entrep.core.progress import report_skipped
from entrep.core.records import Record, Skipped
from entrep.core.spreadsheets import csv_bytes, xlsx_bytes
from entrep.data.anonymise import scrubbed
from entrep.data.dataset import Dataset
from entrep.data.write import write_dataset
from entrep.imaging.field_of_view import mask_to_field_of_view
from entrep.imaging.write import png_bytes
from entrep.library.query.filters import patient_key
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.originals import file_names, locate, original_picture
from entrep.library.storage.store import Frame

FORMATS = (".zip", ".csv", ".xlsx")
NOTICE = (
    "File names, patient IDs, dates and picture metadata are removed. Text burned in outside the field of "
    "view is cropped. Text inside it is not, nor is a name that someone typed into a description. Look "
    "before you share."
)
_COLUMNS = {
    "Path": "name",
    "Classification": "region",
    "Type": "type",
    "Description": "description",
    "DescriptionEN": "description_en",
    "Group": "group",
    "Device": "device",
}


@dataclass(frozen=True)
class Exported:
    path: Path
    frames: int
    skipped: list[Skipped]
    notice: str = NOTICE


def _record(snapshot: LibrarySnapshot, frame: Frame) -> Record:
    """Names are the same in every export of one library, so exports can be joined and split by group."""
    store, facts = snapshot.store, frame.record
    private = [*(name for name, _ in file_names(store, frame.content)), facts.get("group")]
    name = store.pseudonym(f"{frame.digest} {frame.time}") + ".png"
    patient = snapshot.columns["patient"][snapshot.row(frame.id)]
    fields: dict[str, Any] = {field: facts.get(field) for field in ("region", "type", "device")}
    for field in ("description", "description_en"):
        fields[field] = facts.get(field) and scrubbed(facts[field], private)
    return Record(name, Path(name), group=None if patient is None else patient_key(store, patient), **fields)


def _table(snapshot: LibrarySnapshot, frames: Sequence[tuple[Record, Frame]], suffix: str) -> bytes:
    """The model's answer has its own column, and never passes for a label."""
    rows = [
        {heading: getattr(record, field) for heading, field in _COLUMNS.items()}
        | {
            "Side": snapshot.columns["side"][snapshot.row(frame.id)],
            "ClassificationSource": record.region
            and snapshot.store.facts_with_sources(frame.id)["region"][1],
            "ModelClassification": snapshot.region_columns.predicted[snapshot.row(frame.id)],
        }
        for record, frame in frames
    ]
    return (csv_bytes if suffix == ".csv" else xlsx_bytes)([*rows[0]], rows)


def _dataset(snapshot: LibrarySnapshot, frames: Sequence[tuple[Record, Frame]], out: Path) -> None:
    by_name, labels = {record.path: frame for record, frame in frames}, snapshot.regions.labels
    regions = [record.region for record, _ in frames if record.region]
    if not set(regions) <= set(labels.names):
        labels = LabelSet.infer(regions)
    records = tuple(replace(r, region=r.region and labels.find(r.region)) for r, _ in frames)

    def content(name: Path) -> bytes:
        if (picture := original_picture(snapshot.store, by_name[name])) is None:
            raise UnreadableFile(f"Frame {by_name[name].id}", "its original can no longer be read")
        return png_bytes(mask_to_field_of_view(picture))

    with atomic_file(out) as partial, tempfile.TemporaryDirectory(prefix=".", dir=partial.parent) as scratch:
        write_dataset(Dataset(out, records, labels), Path(scratch, "frames"), content)
        Path(scratch, "frames", "README.txt").write_text(f"{NOTICE}\n", encoding="utf-8")
        packed = shutil.make_archive(str(Path(scratch, "frames")), "zip", Path(scratch, "frames"))
        Path(packed).replace(partial)


def export(snapshot: LibrarySnapshot, ids: Iterable[int], out: Path) -> Exported:
    """The suffix chooses an ENTRep dataset in a zip, CSV or XLSX. A dataset leaves out missing originals."""
    suffix, skipped = out.suffix.lower(), []
    if suffix not in FORMATS:
        raise EntrepError(f"{out}: an export's name ends in .zip, .csv or .xlsx")
    frames = []
    for frame in map(snapshot.store.frame, dict.fromkeys(ids)):
        path, missing = locate(snapshot.store, frame.content)
        if missing and suffix == ".zip":
            skipped.append(Skipped(path, "is missing, so its frame was left out"))
            report_skipped(skipped[-1])
        else:
            frames.append((_record(snapshot, frame), frame))
    if not frames:
        cause = "The originals of these frames are missing." if skipped else "No frames are selected."
        raise EntrepError(cause)
    frames.sort(key=lambda pair: pair[0].name)  # The order of adding would reveal the order of visits.
    if suffix == ".zip":
        _dataset(snapshot, frames, out)
    else:
        write_atomically(out, _table(snapshot, frames, suffix))
    return Exported(out, len(frames), skipped)
