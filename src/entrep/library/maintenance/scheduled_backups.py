"""Back up when one is due, and delete the oldest of the backups that were made this way."""

import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.library.maintenance.backup import backup, dated_name
from entrep.library.storage.layout import is_library
from entrep.library.storage.preferences import BackupSchedule
from entrep.library.storage.store import LibraryStore

_MADE = "backups"
# So that a daily backup does not come later each day, and in the end after the PC is turned off.
_SLACK = timedelta(hours=6)


def _made(store: LibraryStore, schedule: BackupSchedule) -> list[tuple[str, str]]:
    """Return the time and the folder of each that is in the schedule's folder, the latest last."""
    made = json.loads(store.settings().get(_MADE, "[]"))
    return [(at, folder) for at, folder in made if Path(folder).parent == Path(schedule.folder)]


def last_backup(store: LibraryStore, schedule: BackupSchedule) -> str | None:
    return next((at for at, _ in reversed(_made(store, schedule))), None)


def is_due(store: LibraryStore, schedule: BackupSchedule, now: datetime) -> bool:
    last = last_backup(store, schedule)
    return last is None or now - datetime.fromisoformat(last) >= timedelta(schedule.every_days) - _SLACK


def back_up_on_schedule(store: LibraryStore, schedule: BackupSchedule, now: datetime) -> None:
    # A drive that is unplugged must not be replaced by a folder on the library's own disk.
    if not Path(schedule.folder).is_dir():
        raise EntrepError(f"{schedule.folder}: no such file or folder")
    copy = backup(store, Path(schedule.folder, dated_name(now.astimezone())))
    made = [*_made(store, schedule), (now.isoformat(), str(copy))]
    store.set(_MADE, json.dumps(made[-schedule.keep :]))
    for _, folder in made[: -schedule.keep]:
        if is_library(Path(folder)) and not Path(folder).samefile(store.folder):
            shutil.rmtree(folder)
