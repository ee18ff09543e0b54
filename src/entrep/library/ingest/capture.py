"""Show how patients and dates would be read from a capture folder, before it is watched."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.labels import DEFAULT_PRESET, LabelSet
from entrep.core.names import name_key
from entrep.core.progress import silently
from entrep.data.inventory import take_inventory
from entrep.imaging.formats import open_media
from entrep.language.parser import parser_with
from entrep.library.ingest.listing import Folder, ImportOptions
from entrep.library.ingest.records import folder_facts, names_a_visit
from entrep.library.ingest.sources import list_sources
from entrep.library.regions import RegionNames
from entrep.library.storage.preferences import CaptureFolder
from entrep.library.storage.store import DEFAULT, IMPORTED_SOURCES, TAGS

_YEAR_OR_MONTH = re.compile(
    r"(19|20)\d\d([-_. ]?[01]\d)?|((tháng|thang|t) ?)?[0-3]?\d([-_. ](19|20)\d\d)?", re.IGNORECASE
)
_EXAMPLES, _NAMES_OF_A_LEVEL = 10, 3


@dataclass(frozen=True)
class CapturedFile:
    """`dated_by_file` says that the date is only the day on which the file was written."""

    path: Path
    patient: str | None
    date: str | None
    dated_by_file: bool


@dataclass(frozen=True)
class CapturePreview:
    """`examples` are spread over the folder. `levels` gives a few folders' names at each depth.

    `likely_level` is the depth whose names look like patients', if the files name none themselves.
    """

    files: int
    examples: list[CapturedFile]
    levels: dict[int, list[str]]
    likely_level: int | None


def options_of(capture: CaptureFolder) -> ImportOptions:
    return ImportOptions(patient_level=capture.patient_level, file_dates=capture.file_dates)


def existing_folder(text: str) -> Path:
    """Check a folder that was named in a page, where a relative path would mean nothing."""
    if not (folder := Path(text)).is_absolute() or not folder.is_dir():
        raise EntrepError(f"{text}: is not a folder on this computer. Give its whole path.")
    return folder


def _example(root: Path, path: Path, folder: Folder) -> CapturedFile:
    by_source = {**folder.facts_of(path.name), TAGS: {}}
    with suppress(UnreadableFile), open_media(path) as media:  # The import will name it.
        by_source[TAGS] = media.tags
    facts = {name: value for source in IMPORTED_SOURCES for name, value in by_source[source].items()}
    dated_by_file = [source for source in by_source if "date" in by_source[source]] == [DEFAULT]
    return CapturedFile(
        path.relative_to(root), facts.get("group") or facts.get("study"), facts.get("date"), dated_by_file
    )


def preview_capture(capture: CaptureFolder) -> CapturePreview:
    """It needs no library.

    Only the examples are opened, so a large folder takes no longer than listing it.
    """
    regions, root = RegionNames(LabelSet.load(DEFAULT_PRESET), parser_with()), existing_folder(capture.folder)
    with silently():
        listing = list_sources([take_inventory(root)], regions, options_of(capture))
        files = [(path, name) for path, folder in listing.folders.items() for name in folder.names]
        chosen = files[:: max(1, len(files) // _EXAMPLES)][:_EXAMPLES]
        examples = [_example(root, path / name, listing.folders[path]) for path, name in chosen]
    levels = {level: sorted(names, key=name_key) for level, names in sorted(listing.levels.items()) if level}

    def are_patients(names: list[str]) -> bool:
        patients = (name for name in names if "group" in folder_facts([name], regions, True))
        return 2 * sum(
            not names_a_visit(name) and not _YEAR_OR_MONTH.fullmatch(name) for name in patients
        ) > len(names)

    unnamed = not any(example.patient for example in examples)
    likely = next((level for level, names in levels.items() if unnamed and are_patients(names)), None)
    return CapturePreview(
        len(files), examples, {level: names[:_NAMES_OF_A_LEVEL] for level, names in levels.items()}, likely
    )
