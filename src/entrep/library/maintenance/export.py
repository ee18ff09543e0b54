"""Export frames without what identifies their patients."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.labels import LabelSet
from entrep.core.parallel import map_in_order
from entrep.core.progress import report_skipped, track
from entrep.core.records import Record, Skipped
from entrep.core.spreadsheets import csv_bytes, xlsx_bytes
from entrep.data.dataset import Dataset
from entrep.data.scrubber import Scrubber
from entrep.data.write import dataset_files
from entrep.imaging.field_of_view import mask_to_field_of_view, may_hold_text
from entrep.imaging.write import png_bytes
from entrep.library.query.filters import patient_key
from entrep.library.query.mending import overruled
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.identifiers import patient_ids
from entrep.library.storage.layout import OUTGOING
from entrep.library.storage.originals import file_names, locate, original_picture
from entrep.library.storage.store import Frame, LibraryStore
from entrep.library.storage.work import writing_copy

FORMATS = (".zip", ".csv", ".xlsx")
NOTICE = (
    "File names, patient IDs, dates and picture metadata are removed. Text burned in outside the field of "
    "view is cropped. Text inside it is not, nor is a name that someone typed into a description. Look "
    "before you share."
)
_NO_FIELD = "No field of view was found in these frames, so they may hold text:"
_TEXTS = "type", "device", "description", "description_en"
# All that the exported labels depend on. Many frames share these, so they are mended and scrubbed once.
_READ = *_TEXTS, "region", "checked"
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
class UncroppedFrame:
    """A frame in which no field of view was found. `name` is its picture's name in the export."""

    frame: int
    name: str


@dataclass(frozen=True)
class Exported:
    path: Path
    frames: int
    skipped: list[Skipped]
    notice: str = NOTICE
    may_hold_text: list[UncroppedFrame] = field(default_factory=list)


def _records(snapshot: LibrarySnapshot, frames: Sequence[Frame], scrubber: Scrubber) -> dict[Record, Frame]:
    """Names are the same in every export of one library, so exports can be joined and split by group."""
    store, scrub, scrub_class = snapshot.store, cache(scrubber.scrub), cache(scrubber.scrub_class)
    patients, group_of = snapshot.columns["patient"], cache(partial(patient_key, store))

    @cache
    def scrubbed(*values: str | None) -> dict[str, Any]:
        facts = overruled(snapshot, {name: v for name, v in zip(_READ, values, strict=True) if v})
        region = scrub_class(facts["region"]) if "region" in facts else None
        return {text: scrub(facts[text]) for text in _TEXTS if text in facts} | {"region": region}

    def record(frame: Frame) -> Record:
        name, patient = (
            store.pseudonym(f"{frame.digest} {frame.time}") + ".png",
            patients[snapshot.row(frame.id)],
        )
        group = None if patient is None else group_of(patient)
        return Record(name, Path(name), group=group, **scrubbed(*map(frame.record.get, _READ)))

    # The order of adding would reveal the order of visits.
    return dict(sorted(((record(frame), frame) for frame in frames), key=lambda pair: pair[0].name))


def _table(snapshot: LibrarySnapshot, frames: dict[Record, Frame], scrubber: Scrubber, suffix: str) -> bytes:
    """The model's answer has its own column, and never passes for a label."""
    scrub_class, rows = cache(scrubber.scrub_class), []
    sources = snapshot.store.region_sources([*frames.values()])
    for record, frame in frames.items():
        row = snapshot.row(frame.id)
        side, predicted = snapshot.columns["side"][row], snapshot.region_columns.predicted[row]
        rows.append(
            {heading: getattr(record, name) for heading, name in _COLUMNS.items()}
            | {
                "Side": side and scrub_class(side),
                "ClassificationSource": record.region and sources.get(frame.id),
                "ModelClassification": predicted and scrub_class(predicted),
            }
        )
    return (csv_bytes if suffix == ".csv" else xlsx_bytes)([*rows[0]], rows)


def _put(archive: zipfile.ZipFile, name: str, content: bytes, method: int) -> None:
    """Members carry no time, and are readable once unpacked."""
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o644 << 16
    archive.writestr(member, content, method)


def _put_pictures(
    archive: zipfile.ZipFile, store: LibraryStore, frames: dict[Record, Frame], only_cropped: bool
) -> list[Record]:
    """Return the records whose pictures may hold text, whether or not they were put in."""

    def cropped(frame: Frame) -> tuple[bytes, bool]:
        if (picture := original_picture(store, frame)) is None:
            raise UnreadableFile(f"Frame {frame.id}", "its original can no longer be read")
        masked = mask_to_field_of_view(picture)
        return png_bytes(masked), may_hold_text(picture, masked)

    uncropped, pictures = [], track(map_in_order(cropped, frames.values()), len(frames), "Writing frames")
    for record, (content, doubtful) in zip(frames, pictures, strict=True):
        if doubtful:
            uncropped.append(record)
        if not (doubtful and only_cropped):
            _put(archive, f"imgs/{record.name}", content, zipfile.ZIP_STORED)
    return uncropped


def _put_tables(
    archive: zipfile.ZipFile, records: Sequence[Record], labels: LabelSet, uncropped: Sequence[UncroppedFrame]
) -> None:
    regions = [record.region for record in records if record.region]
    if not set(regions) <= set(labels.names):
        labels = LabelSet.infer(regions)
    labelled = tuple(
        replace(record, region=record.region and labels.find(record.region)) for record in records
    )
    warning = ["", _NO_FIELD, *(frame.name for frame in uncropped)] if uncropped else []
    files = dataset_files(Dataset(Path(), labelled, labels))
    files["README.txt"] = "\n".join([NOTICE, *warning, ""]).encode()
    for name, content in files.items():
        _put(archive, name, content, zipfile.ZIP_DEFLATED)


@contextmanager
def _outgoing_file(store: LibraryStore, out: Path) -> Iterator[Path]:
    """Yield a path in the library, where a sweep finds what a killed export left, and then move it out."""
    with writing_copy(store, out), atomic_file(out) as arriving:
        (store.folder / OUTGOING).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=store.folder / OUTGOING) as scratch:
            yield Path(scratch, "export")
            shutil.move(Path(scratch, "export"), arriving, shutil.copyfile)


def frames_that_may_hold_text(store: LibraryStore, ids: Iterable[int]) -> list[int]:
    """Return the frames that a dataset of these would name in `Exported.may_hold_text`."""

    def doubtful(frame: Frame) -> bool:
        picture = original_picture(store, frame)
        return picture is not None and may_hold_text(picture, mask_to_field_of_view(picture))

    frames = store.frames(ids)
    return [frame.id for frame, found in zip(frames, map_in_order(doubtful, frames), strict=True) if found]


def export(snapshot: LibrarySnapshot, ids: Iterable[int], out: Path, only_cropped: bool = False) -> Exported:
    """The suffix chooses an ENTRep dataset in a zip, CSV or XLSX. A dataset leaves out missing originals."""
    store, suffix = snapshot.store, out.suffix.lower()
    if suffix not in FORMATS:
        raise EntrepError(f"{out}: an export's name ends in .zip, .csv or .xlsx")
    skipped: list[Skipped] = []

    def leave_out(frame: Frame, cause: str) -> None:
        skipped.append(Skipped(locate(store, frame.content)[0], f"{cause}, so its frame was left out"))
        report_skipped(skipped[-1])

    present = []
    for frame in store.frames(ids):
        if suffix == ".zip" and locate(store, frame.content)[1]:
            leave_out(frame, "is missing")
        else:
            present.append(frame)
    if not present:
        cause = "The originals of these frames are missing." if skipped else "No frames are selected."
        raise EntrepError(cause)
    classes = {*snapshot.regions.names, *snapshot.columns["region"].distinct()}
    scrubber = Scrubber(patient_ids(store), (name for name, _ in file_names(store)), classes)
    frames = _records(snapshot, present, scrubber)
    uncropped: list[UncroppedFrame] = []
    with _outgoing_file(store, out) as unfinished:
        if suffix != ".zip":
            unfinished.write_bytes(_table(snapshot, frames, scrubber, suffix))
        else:
            with zipfile.ZipFile(unfinished, "w") as archive:
                for record in _put_pictures(archive, store, frames, only_cropped):
                    if only_cropped:
                        leave_out(frames.pop(record), "shows no field of view and may hold text")
                    else:
                        uncropped.append(UncroppedFrame(frames[record].id, record.name))
                if not frames:
                    raise EntrepError("No field of view was found in any of these frames.")
                _put_tables(archive, [*frames], snapshot.regions.labels, uncropped)
    return Exported(out, len(frames), skipped, may_hold_text=uncropped)
