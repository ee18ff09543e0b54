"""What a clinic has chosen for its library. Every server of the library follows it."""

import json
from typing import Literal

from pydantic import Field

from entrep.core.settings import StrictModel, parse_document
from entrep.library.storage.store import LibraryStore

_NAME = "preferences"
_PATH = r"^[^\x00]+$"


class CaptureFolder(StrictModel):
    """`patient_level` 1 makes its own folders the patients. With `file_dates`, a file that gives no date has
    that of the day on which it was written."""

    folder: str = Field(pattern=_PATH)
    patient_level: int | None = Field(default=None, ge=1, le=20)
    file_dates: bool = False


class BackupSchedule(StrictModel):
    """Each backup is a new folder in `folder`. The last `keep` of them are kept."""

    folder: str = Field(pattern=_PATH)
    every_days: int = Field(default=1, ge=1, le=365)
    keep: int = Field(default=3, ge=1, le=100)


class Preferences(StrictModel):
    """`language` is for browsers in which nobody has chosen one."""

    language: Literal["en", "vi"] | None = None
    capture: CaptureFolder | None = None
    backup: BackupSchedule | None = None
    learns_by_itself: bool = False


def preferences_of(store: LibraryStore) -> Preferences:
    return parse_document(Preferences, json.loads(store.settings().get(_NAME, "{}")), store.path)


def save_preferences(store: LibraryStore, preferences: Preferences) -> None:
    store.set(_NAME, preferences.model_dump_json())
