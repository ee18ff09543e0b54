"""The public face of a library."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self, TypedDict, Unpack

from entrep.core.dates import DateLike
from entrep.core.errors import EntrepError
from entrep.core.files import MemoryFile, PathLike, read_bytes
from entrep.data.layout import group_in_name
from entrep.imaging.in_memory import FrameLike, FramesLike, frame_path, frame_paths
from entrep.inference import Model, engine_of
from entrep.library.examinations import edits, reports
from entrep.library.examinations.layout import Examination, find_examination, lay_out
from entrep.library.feedback.corrections import correct, undo
from entrep.library.feedback.lessons import Lesson, accept, learn
from entrep.library.feedback.review import Prompt, queue
from entrep.library.ingest.from_memory import add_from_memory
from entrep.library.ingest.importer import Added, Importer
from entrep.library.ingest.listing import ImportOptions
from entrep.library.ingest.reports import keep_report, new_import_id
from entrep.library.ingest.sources import listing_of
from entrep.library.maintenance.backup import backup
from entrep.library.maintenance.check import Checked, check
from entrep.library.maintenance.export import Exported, export
from entrep.library.maintenance.rebuild import Rebuilt, rebuild
from entrep.library.maintenance.remove import Removed, remove, resume_removals
from entrep.library.maintenance.save_model import save_model
from entrep.library.query.descriptions import stored_descriptions
from entrep.library.query.entries import Hits, with_pictures
from entrep.library.query.filters import Filter, matching
from entrep.library.query.search import image_query_of, search_by_image, search_by_text, stored_twin
from entrep.library.session import LibrarySession, create
from entrep.library.storage.changes import Change
from entrep.library.storage.examinations import examinations_of
from entrep.library.storage.layout import is_library
from entrep.library.storage.patients import Patient, matching_patients, numbered_patient, patient_with_id
from entrep.library.storage.store import LibraryStore
from entrep.retrieval.text_pipeline import Description


class Filters(TypedDict, total=False):
    region: str | None
    type: str | None
    finding: str | None
    device: str | None
    patient: str | None
    since: DateLike | None
    until: DateLike | None


class Library:
    """A searchable archive. It points at the user's files and never changes them.

    It is safe to share between threads. An `author` that is left out is the computer's user.
    """

    def __init__(self, session: LibrarySession) -> None:
        self._session = session

    @classmethod
    def open(cls, folder: PathLike, *, model: Model | PathLike | None = None) -> Self:
        """Open a library, or with a model create one. An existing library accepts only its own model."""
        folder = Path(folder)
        engine = None if model is None else engine_of(model)
        if not is_library(folder):
            if engine is None:
                raise EntrepError(f"{folder}: no library here. Make one with `entrep index`.")
            create(folder, engine)
        store = LibraryStore(folder)
        stored = store.settings().get("model")
        if stored is None or (engine and stored != engine.manifest.fingerprint):
            store.close()
            raise EntrepError(
                f"{folder}: was built by another model ({stored}, not {engine.manifest.fingerprint}). "
                "To change it and keep every label, run `entrep library rebuild LIBRARY --model MODEL`."
                if stored and engine
                else f"{store.path}: is empty or damaged. Restore the library from a backup."
            )
        resume_removals(store)
        return cls(LibrarySession(store, engine))

    def close(self) -> None:
        self._session.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._session.store.count()

    def add(
        self,
        files: FramesLike,
        *,
        patient: str | None = None,
        patient_folders: bool = False,
        restore: bool = False,
        patient_level: int | None = None,
        columns: Mapping[str, str] | None = None,
        date: DateLike | None = None,
    ) -> Added:
        """Add frames, videos and DICOM files, also in folders and zips, with what tables say about them.

        `patient` and `date` are for files that give none. `patient_level` says which folders are patients:
        0 is a given folder itself, and 1 those in it. `columns` maps a table's headings to fields.
        Of frames in memory, the library keeps copies.
        """
        options = ImportOptions(patient, patient_folders, patient_level, columns, str(date) if date else None)
        paths = frame_paths(files)
        if any(isinstance(path, MemoryFile) for path in paths):
            return add_from_memory(self._session, paths, options, restore)
        listing = listing_of(paths, self._session.regions(), options)
        added = (importer := Importer(self._session, listing, restore=restore)).run()
        keep_report(self._session.store, new_import_id(), importer)
        return added

    def similar(
        self, file: FrameLike, k: int = 10, *, other_patients: bool = False, **filters: Unpack[Filters]
    ) -> Hits:
        """Return other views of this frame's site, or with `other_patients` like cases, one a patient."""
        content = read_bytes(path := frame_path(file))
        with self._session.reading() as snapshot:
            query = image_query_of(snapshot, content, path, group_in_name(path))
            if isinstance(path, MemoryFile) and path.from_pixels:
                query = stored_twin(snapshot, query) or query
            return with_pictures(
                snapshot, search_by_image(snapshot, query, k, other_patients, Filter(**filters))
            )

    def search(self, words: str, k: int = 10, **filters: Unpack[Filters]) -> Hits:
        """Return the frames that best fit the words, in English or Vietnamese.

        Words that the model is blind to find only frames whose records say them. A filter only narrows.
        """
        with self._session.reading() as snapshot:
            return with_pictures(snapshot, search_by_text(snapshot, words, k, Filter(**filters)))

    def describe(self, file: FrameLike, k: int = 5) -> Description:
        """Rank descriptions and findings for a frame. The library's descriptions are candidates too."""
        path, snapshot = frame_path(file), self._session.snapshot()
        return replace(
            snapshot.text_pipeline.describe(path, k, stored_descriptions(snapshot)), path=Path(path)
        )

    def frames(self, **filters: Unpack[Filters]) -> list[int]:
        """Return the numbers of the frames that pass the filters."""
        snapshot = self._session.snapshot()
        return snapshot.ids[matching(snapshot, Filter(**filters))].tolist()

    def review(self, count: int = 20) -> list[Prompt]:
        """Return the frames that most need a person: conflicting sides first, then the most uncertain."""
        with self._session.reading() as snapshot:
            return queue(snapshot, count)

    def correct(
        self,
        frame: int,
        *,
        region: str | None = None,
        type: str | None = None,
        description: str | None = None,
        description_en: str | None = None,
        author: str | None = None,
    ) -> Change:
        """Store a person's label. None leaves a value as it is, and "" takes it away."""
        values = {"region": region, "type": type, "description": description}
        return correct(self._session, frame, values | {"description_en": description_en}, author)

    def patients(self, text: str = "") -> list[Patient]:
        """Find patients by any part of an ID, with or without diacritics, spaces or hyphens."""
        store = self._session.store
        with store.reading():
            return [numbered_patient(store, number) for number in matching_patients(store, text)]

    def examinations(self, patient: str) -> list[Examination]:
        """Lay out each of the patient's days by region, the latest first."""
        with self._session.reading() as snapshot:
            stored = examinations_of(snapshot.store, patient_with_id(snapshot.store, patient))
            return [lay_out(snapshot, examination) for examination in stored]

    def reassign(
        self,
        frames: Iterable[int],
        *,
        patient: str | None = None,
        date: DateLike | None = None,
        author: str | None = None,
    ) -> Change:
        """Correct frames' patient or date. "" takes a value away. A video's frames move together."""
        return edits.reassign(self._session.store, frames, patient, date, author)

    def merge_patients(self, patient: str, *, into: str, author: str | None = None) -> Change:
        """File one ID's frames and reports under another, also those that come later."""
        return edits.merge(self._session.store, patient, into, author)

    def choose(self, frame: int, *, region: str | None = None, author: str | None = None) -> Change:
        """Make this the frame that its examination shows for its region, or for another `region`."""
        return edits.choose(self._session, frame, region, author)

    def conclude(
        self, patient: str, text: str, *, date: DateLike | None = None, author: str | None = None
    ) -> Change:
        """Write an examination's conclusion. Without a date it is the patient's latest."""
        store = self._session.store
        return edits.conclude(store, find_examination(store, patient, date).number, text, author)

    def report(
        self,
        patient: str,
        *,
        date: DateLike | None = None,
        language: str = "en",
        previous: bool | None = None,
        sign: bool = False,
        version: int | None = None,
        author: str | None = None,
    ) -> reports.ExaminationReport:
        """Return an examination's report: the signed one if nothing has changed since, or else a draft.

        `previous` prints the last visit beside it, and is otherwise as it was last signed.
        `sign` needs an `author`, and keeps it as a new version. `version` gives an earlier one as it was.
        """
        reports.check_language(language)
        number = find_examination(self._session.store, patient, date).number
        if version is not None:
            if sign or previous is not None:
                raise EntrepError(
                    "A signed version stays as it was. Ask for it without signing or a last visit."
                )
            return reports.signed_version(self._session.store, number, version, language, patient)
        if sign:
            reports.sign(self._session, number, previous, author)
        with self._session.reading() as snapshot:
            return reports.current_report(snapshot, number, language, previous, author)

    @property
    def heading(self) -> str:
        """The lines at the top of each report, such as the clinic's name and address."""
        return edits.heading_of(self._session.store)

    @heading.setter
    def heading(self, text: str) -> None:
        edits.set_heading(self._session.store, text)

    def undo(self, change: int, *, author: str | None = None) -> Change:
        return undo(self._session, change, author)

    def learn(self) -> Lesson:
        """Refit the heads on the library's labels. Nothing changes until the lesson is accepted."""
        return learn(self._session)

    def accept(self, lesson: int, *, author: str | None = None) -> Change:
        return accept(self._session, lesson, author)

    def save_model(self, out: PathLike) -> Path:
        """Write the model with the lesson in use as a model folder, for another PC or for `evaluate`."""
        with self._session.reading() as snapshot:
            return save_model(snapshot, Path(out))

    def export(self, frames: Iterable[int], out: PathLike, *, only_cropped: bool = False) -> Exported:
        """Write a `.zip` dataset, a `.csv` or an `.xlsx` file, without what identifies patients.

        Frames with no field of view to crop to are named in `may_hold_text`. `only_cropped` leaves them out.
        """
        return export(self._session.snapshot(), frames, Path(out), only_cropped)

    def remove(self, frames: Iterable[int], *, author: str | None = None) -> Removed:
        """Take frames out for good, with their vectors, thumbnails and labels. Return how many.

        A patient who is left without frames goes too, with their reports.
        If some of their data is still on the disk, the error says why. The next open or check tries again.
        """
        with self._session.keeping_caches():
            return remove(self._session.store, frames, author=author)

    def check(self, *, clean: bool = False) -> Checked:
        """Report damage, and files that nothing refers to. `clean` deletes those files."""
        return check(self._session, clean)

    def backup(self, out: PathLike) -> Path:
        """Copy the library into a new folder, also while it is in use. Return where the copy is."""
        return backup(self._session.store, Path(out))

    def rebuild(self, model: Model | PathLike | None = None) -> Rebuilt:
        """Encode every frame again, with the library's own model or another. Every label stays."""
        return rebuild(self._session, None if model is None else engine_of(model))
