"""The work that goes on behind a server: imports, watched folders and housekeeping, by the preferences."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.library.ingest.capture import existing_folder, options_of
from entrep.library.ingest.jobs import Jobs
from entrep.library.ingest.listing import ImportOptions
from entrep.library.maintenance.housekeeping import Housekeeper
from entrep.library.session import LibrarySession
from entrep.library.storage.preferences import Preferences, preferences_of, save_preferences
from entrep.library.storage.store import LibraryStore


class BackgroundWork:
    def __init__(self, session: LibrarySession) -> None:
        self._store, self.jobs, self.housekeeper = session.store, Jobs(session), Housekeeper(session)

    def start(self, watched: Sequence[Path], options: ImportOptions) -> None:
        """`watched` folders are followed beside the capture folder."""
        self.jobs.resume()
        self.jobs.watch("given", watched, options)
        self._watch_capture_folder()
        self.housekeeper.start()

    def stop(self) -> None:
        self.jobs.stop()
        self.housekeeper.stop()

    def _watch_capture_folder(self) -> None:
        capture = self.preferences().capture
        self.jobs.watch(
            "capture", *(([Path(capture.folder)], options_of(capture)) if capture else ([], ImportOptions()))
        )

    def preferences(self) -> Preferences:
        return preferences_of(self._store)

    def change_preferences(self, changes: Mapping[str, object]) -> None:
        change_preferences(self._store, changes)
        self.housekeeper.try_again()
        if "capture" in changes:
            self._watch_capture_folder()


def change_preferences(store: LibraryStore, changes: Mapping[str, object]) -> None:
    """A folder is checked only when it is chosen, since its drive may be away later."""
    with store.writing():
        preferences = Preferences.model_validate(dict(preferences_of(store)) | dict(changes))
        if "capture" in changes and preferences.capture:
            existing_folder(preferences.capture.folder)
        if "backup" in changes and preferences.backup:
            folder = existing_folder(preferences.backup.folder)
            if folder.resolve().is_relative_to(store.folder.resolve()):
                raise EntrepError(f"{folder}: lies inside the library. Choose a place outside it.")
        backup, capture = preferences.backup, preferences.capture
        if (
            backup
            and capture
            and Path(backup.folder).resolve().is_relative_to(Path(capture.folder).resolve())
        ):
            raise EntrepError(f"{backup.folder}: backups must lie outside the capture folder.")
        save_preferences(store, preferences)
