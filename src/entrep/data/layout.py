"""What the names of folders and files say about a frame."""

import re
from collections.abc import Sequence
from pathlib import Path

from entrep.core.dates import date_in, iso_date
from entrep.core.labels import DEFAULT_PRESET, LabelSet
from entrep.core.names import name_key
from entrep.core.records import TYPES
from entrep.data.tables import Row

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **{name: name for name in ("public", "private")},
}
_CONTAINERS = frozenset({"imgs", "img", "images", "frames"})
_PATIENT_NAME = re.compile(r"([^_]+)_(\d{6,})_\d+_image\d+", re.IGNORECASE)


def split_name(text: str) -> str:
    return _SPLITS.get(name_key(text), name_key(text))


def split_of(path: Path, root: Path) -> str | None:
    folders = map(name_key, reversed(path.relative_to(root).parts[:-1]))
    return next((_SPLITS[folder] for folder in folders if folder in _SPLITS), None)


def group_in_name(path: Path) -> str | None:
    """Return the patient of `<patient>_<timestamp>_<n>_image<nn>`."""
    return match[1] if (match := _PATIENT_NAME.fullmatch(path.stem)) else None


def date_in_name(path: Path) -> str | None:
    """The timestamp of `<patient>_<timestamp>_<n>_image<nn>` usually has a year of two digits."""
    match = _PATIENT_NAME.fullmatch(path.stem)
    if match and len(stamp := match[2]) in (6, 12, 18):
        return iso_date(2000 + int(stamp[:2]), int(stamp[2:4]), int(stamp[4:6]))
    return date_in(match[2] if match else path.stem)


def is_generic_folder(name: str) -> bool:
    """Is this a split's or a container's name, which says nothing about the frames?"""
    return name_key(name) in _SPLITS or name_key(name) in _CONTAINERS


def rows_from_folders(frames: Sequence[Path], root: Path, labels: LabelSet | None) -> dict[Path, Row]:
    """Read a folder for each class. Another level of folders gives the type or the group."""
    label_set = labels or LabelSet.load(DEFAULT_PRESET)
    folders = {f: [p for p in f.relative_to(root).parts[:-1] if not is_generic_folder(p)] for f in frames}
    # A folder that holds everything, as zips have, is only a wrapper.
    while len(tops := {tuple(parts[:1]) for parts in folders.values()}) == 1 and (top := tops.pop()):
        if label_set.find(top[0]):
            break
        folders = {frame: parts[1:] for frame, parts in folders.items()}
    levels = [level for parts in folders.values() for level, part in enumerate(parts) if label_set.find(part)]
    class_level = min(levels, default=0)

    rows = {}
    for frame, parts in folders.items():
        if len(parts) <= class_level:
            continue
        values = {"region": parts[class_level]}
        for part in parts[:class_level] + parts[class_level + 1 :]:
            values.setdefault("type" if name_key(part) in TYPES else "group", part)
        rows[frame] = Row(str(frame.parent), values)
    return rows
