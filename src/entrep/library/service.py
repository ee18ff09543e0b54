"""`Library` with the calls that only entrep's own app, commands and Ray jobs need. They are not public."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self, Unpack

from entrep.core.errors import EntrepError, NotFound
from entrep.core.names import normalize_text
from entrep.core.progress import silently, track
from entrep.library.background import BackgroundWork, change_preferences
from entrep.library.examinations.layout import Examination, PatientDetails
from entrep.library.examinations.reports import ReportStatus
from entrep.library.examinations.visits import PatientList, Visits
from entrep.library.feedback.corrections import correct
from entrep.library.feedback.drafts import DraftReading, read_draft
from entrep.library.feedback.groups import FrameGroup, Question, label_group, like_groups
from entrep.library.feedback.lessons import Lesson
from entrep.library.feedback.progress import TeachingProgress, teaching_progress
from entrep.library.feedback.review import Prompt, queue
from entrep.library.ingest.capture import CapturePreview, existing_folder, preview_capture
from entrep.library.ingest.encode import content_digest, encode_file
from entrep.library.ingest.importer import Added, Importer
from entrep.library.ingest.jobs import Job, Jobs, Order
from entrep.library.ingest.listing import ImportOptions
from entrep.library.ingest.patients import Preview, preview
from entrep.library.ingest.reports import keep_report, new_import_id
from entrep.library.ingest.sources import check_sources, listing_of
from entrep.library.ingest.watch import Watch
from entrep.library.library import Filters, Library
from entrep.library.maintenance.backup import unquoted
from entrep.library.maintenance.check import Checked
from entrep.library.maintenance.export import frames_that_may_hold_text
from entrep.library.maintenance.housekeeping import HousekeepingStatus
from entrep.library.maintenance.rebuild import Rebuilt
from entrep.library.maintenance.removal_scope import RemovalPreview, preview_removal
from entrep.library.maintenance.remove import Removed, UnfinishedRemoval, remove
from entrep.library.query import details, pictures, search
from entrep.library.query.entries import GUESS_NOTE, Hit, Hits, region_caption
from entrep.library.query.filters import Filter
from entrep.library.query.pictures import picture_of_file
from entrep.library.query.reading import NamedStatement
from entrep.library.query.warm_up import warm_up_steps
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import Change, log, recent_changes, signed
from entrep.library.storage.contents import EncodedFile, EncodedFrame, stored_thumbnail
from entrep.library.storage.examinations import SignedReport
from entrep.library.storage.layout import OUTGOING, SHARDS, is_library
from entrep.library.storage.patients import find_patient
from entrep.library.storage.preferences import BackupSchedule, CaptureFolder, Preferences
from entrep.library.storage.store import MARK, feature_blobs
from entrep.library.storage.work import working
from entrep.model.engine import Engine
from entrep.retrieval.text_pipeline import Description

# What its callers need to name. import-linter keeps them out of the subpackages.
# fmt: off
__all__ = [
    "GUESS_NOTE",
    "OUTGOING",
    "SHARDS",
    "Added",
    "BackgroundWork",
    "BackupSchedule",
    "CaptureFolder",
    "CapturePreview",
    "Change",
    "Checked",
    "DraftReading",
    "EncodedFile",
    "EncodedFrame",
    "Examination",
    "FrameGroup",
    "Hit",
    "Hits",
    "HousekeepingStatus",
    "ImportOptions",
    "Importer",
    "Job",
    "Jobs",
    "Lesson",
    "LibraryService",
    "NamedStatement",
    "Order",
    "PatientDetails",
    "PatientList",
    "Preferences",
    "Preview",
    "Prompt",
    "Question",
    "Rebuilt",
    "RemovalPreview",
    "ReportStatus",
    "SignedReport",
    "TeachingProgress",
    "UnfinishedRemoval",
    "check_sources",
    "content_digest",
    "details",
    "encode_file",
    "existing_folder",
    "feature_blobs",
    "is_library",
    "picture_of_file",
    "preview_capture",
    "region_caption",
    "search",
    "signed",
    "unquoted",
]
# fmt: on


class LibraryService(Library):
    def __init__(self, session: LibrarySession) -> None:
        super().__init__(session)
        self.folder, self.visits = session.store.folder, Visits(session)

    @classmethod
    def of(cls, library: Library) -> Self:
        return cls(library._session)

    def trained_model(self) -> Engine:
        return self._session.trained()

    def warm_up(self, stop: threading.Event) -> None:
        """Load what the first search would otherwise wait for. That search will report any fault."""

        def on_progress(_done: int, _total: int) -> None:
            if stop.is_set():
                raise EntrepError("Stopped.")

        with suppress(EntrepError), silently(on_progress):
            for step in track(warm_up_steps(self._session.snapshot()), 0, "Warming up"):
                step()
            self._session.prepare_descriptions()

    def background_work(self) -> BackgroundWork:
        return BackgroundWork(self._session)

    def change_preferences(self, changes: Mapping[str, object]) -> None:
        """For a library that is not served yet."""
        change_preferences(self._session.store, changes)

    def like_groups(self, question: Question, count: int, skipped: Collection[int] = ()) -> list[FrameGroup]:
        with self._session.reading() as snapshot:
            return like_groups(snapshot, question, count, skipped)

    def label_group(self, frames: Sequence[int], values: Mapping[str, str | None], author: str) -> Change:
        return label_group(self._session, frames, values, author)

    def teaching_progress(self) -> TeachingProgress:
        with self._session.reading() as snapshot:
            return teaching_progress(snapshot)

    def watch(self, folders: Sequence[Path], options: ImportOptions, report: Callable[[Added], None]) -> None:
        Watch(self._session, folders, options).follow(threading.Event(), report)

    def preview(self, sources: list[Path], options: ImportOptions) -> Preview:
        return preview(self._session.store, listing_of(sources, self._session.regions(), options))

    def importer(self, sources: list[Path], options: ImportOptions, restore: bool) -> Importer:
        """As `add`, for a caller that has the files encoded elsewhere. Run it, then keep its report."""
        return Importer(self._session, listing_of(sources, self._session.regions(), options), restore=restore)

    def keep_report(self, importer: Importer) -> None:
        keep_report(self._session.store, new_import_id(), importer)

    def overview(self) -> details.Overview:
        return details.overview(self._session.snapshot())

    def browse(self, start: int, count: int, **filters: Unpack[Filters]) -> search.Page:
        with self._session.reading() as snapshot:
            return search.browse(snapshot, Filter(**filters), start, count)

    def frames_that_fit(self, words: str, **filters: Unpack[Filters]) -> list[int]:
        with self._session.reading() as snapshot:
            return search.frames_that_fit(snapshot, words, Filter(**filters)).tolist()

    def similar_to(
        self,
        frame: int | bytes,
        k: int,
        other_patients: bool,
        whose: str | None = None,
        **filters: Unpack[Filters],
    ) -> Hits:
        """`frame` is a stored frame's number, or a picture's file. `whose` is that picture's patient."""
        with self._session.reading() as snapshot:
            query = search.image_query_of(snapshot, frame, group=whose)
            return search.search_by_image(snapshot, query, k, other_patients, Filter(**filters))

    def describe_frame(self, frame: int | bytes, k: int) -> Description:
        snapshot = self._session.snapshot()
        return search.describe(snapshot, search.image_query_of(snapshot, frame), k)

    def frame_details(self, frame: int) -> details.FrameDetails:
        with self._session.reading() as snapshot:
            return details.frame_details(snapshot, frame)

    def picture_details(self, content: bytes) -> details.PictureDetails:
        with self._session.reading() as snapshot:
            return details.picture_details(snapshot, content)

    def read_draft(self, frame: int, region: str | None, texts: dict[str, str]) -> DraftReading:
        with self._session.reading() as snapshot:
            return read_draft(snapshot, frame, region, texts)

    def video_details(self, video: int) -> details.VideoDetails:
        with self._session.reading() as snapshot:
            return details.video_details(snapshot, video)

    def thumbnail(self, frame: int) -> bytes:
        return stored_thumbnail(self._session.store, frame)

    def picture(self, frame: int) -> bytes:
        return pictures.picture(self._session.store, frame)

    def working(self) -> AbstractContextManager[object]:
        """Keep sweeps away from the files that the block writes in the library's folder."""
        return working(self._session.store)

    def may_hold_text(self, frames: Sequence[int]) -> list[int]:
        return frames_that_may_hold_text(self._session.store, frames)

    def explanation(self, frame: int, head: str) -> bytes:
        return pictures.explanation(self._session.store, self._session.engine(), frame, head)

    def playable(self, video: int) -> Path:
        return pictures.playable(self._session.store, video)

    def mark(self, subject: str, frame: int, relevant: bool | None, author: str | None) -> Change:
        return log(self._session.store, MARK, author, {"relevant": relevant}, frame, normalize_text(subject))

    def review_without(self, frames: Collection[int], count: int) -> list[Prompt]:
        with self._session.reading() as snapshot:
            return queue(snapshot, count, frames)

    def correct_as_seen(
        self, frame: int, values: Mapping[str, str | None], revision: int | None, author: str
    ) -> Change:
        return correct(self._session, frame, values, author, revision)

    def remove_patient(self, patient: str, author: str | None = None) -> Removed:
        """`patient` is an ID or its key. It may have only reports."""
        with self._session.keeping_caches():
            return remove(self._session.store, *self._of_patient(patient), author=author)

    def preview_removal(self, frames: Sequence[int], patient: str | None) -> RemovalPreview:
        return preview_removal(
            self._session.store, *((frames, None) if patient is None else self._of_patient(patient))
        )

    def _of_patient(self, patient: str) -> tuple[list[int], str | None]:
        if find_patient(self._session.store, patient):
            return [], patient
        if not (frames := self.frames(patient=patient)):
            raise NotFound("The library has no frames of that patient.")
        return frames, None

    def changes(self, count: int, before: int = 2**62) -> list[Change]:
        return recent_changes(self._session.store, count, before)
