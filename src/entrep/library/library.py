"""The public face of a library."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypedDict, Unpack

from entrep.core.errors import EntrepError
from entrep.core.files import PathLike, as_paths, read_bytes
from entrep.data.layout import group_in_name
from entrep.library import changes, queries, review
from entrep.library.changes import Change
from entrep.library.entries import Hits
from entrep.library.filters import Filter, matching
from entrep.library.ingest import Added, Import
from entrep.library.sources import listing_of
from entrep.library.state import State, create
from entrep.library.store import DATABASE, Store
from entrep.runtime.model import Files, Model, engine_of
from entrep.runtime.wording import Description

if TYPE_CHECKING:
    from entrep.library.export import Exported
    from entrep.library.lessons import Lesson
    from entrep.library.rebuild import Rebuilt
    from entrep.library.upkeep import Checked


class Filters(TypedDict, total=False):
    region: str | None
    type: str | None
    finding: str | None
    device: str | None
    patient: str | None
    since: str | date | None
    until: str | date | None


class Library:
    """A searchable archive. It points at the user's files and never changes them.

    It is safe to share between threads. An `author` that is left out is the computer's user.
    """

    def __init__(self, state: State) -> None:
        self._state = state

    @classmethod
    def open(cls, folder: PathLike, *, model: Model | PathLike | None = None) -> "Library":
        """Open a library, or with a model create one. An existing library accepts only its own model."""
        folder = Path(folder)
        given = None if model is None else engine_of(model)
        if not (folder / DATABASE).is_file():
            if given is None:
                raise EntrepError(f"{folder}: no library here. Make one with `entrep index`.")
            create(folder, given)
        store = Store(folder)
        own = store.settings().get("model")
        if own is None or (given and own != given.manifest.fingerprint):
            store.close()
            raise EntrepError(
                f"{folder}: was built by another model ({own}, not {given.manifest.fingerprint}). "
                "To change it and keep every label, run `entrep library rebuild LIBRARY --model MODEL`."
                if own and given
                else f"{store.path}: is empty or damaged. Restore the library from a backup."
            )
        return cls(State(store, given))

    def close(self) -> None:
        self._state.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._state.store.count()

    def add(
        self,
        files: Files,
        *,
        patient: str | None = None,
        patient_folders: bool = False,
        restore: bool = False,
    ) -> Added:
        """Add frames, videos and DICOM files, also in folders and zips, with what tables say about them."""
        listing = listing_of(as_paths(files), self._state.regions(), patient, patient_folders)
        return Import(self._state, listing, restore=restore).run()

    def similar(
        self, file: PathLike, k: int = 10, *, other_patients: bool = False, **filters: Unpack[Filters]
    ) -> Hits:
        """Return other views of this frame's site, or with `other_patients` like cases, one a patient."""
        shelf, path = self._state.shelf(), Path(file)
        probe = queries.probe_of(shelf, read_bytes(path), file, group_in_name(path))
        return queries.by_frame(shelf, probe, k, other_patients, Filter(**filters))

    def search(self, words: str, k: int = 10, **filters: Unpack[Filters]) -> Hits:
        """Return the frames that best fit the words, in English or Vietnamese.

        Words that the model is blind to find only frames whose records say them, unless a filter is set.
        """
        return queries.by_words(self._state.shelf(), words, k, Filter(**filters))

    def describe(self, file: PathLike, k: int = 5) -> Description:
        """Rank descriptions and findings for a frame. The library's descriptions are candidates too."""
        shelf = self._state.shelf()
        return shelf.wording.describe(Path(file), k, queries.stored_descriptions(shelf))

    def frames(self, **filters: Unpack[Filters]) -> list[int]:
        """Return the numbers of the frames that pass the filters."""
        shelf = self._state.shelf()
        return shelf.ids[matching(shelf, Filter(**filters))].tolist()

    def review(self, count: int = 20) -> list[review.Prompt]:
        """Return the frames that most need a person: doubted sides first, and then the least sure."""
        return review.queue(self._state.shelf(), count)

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
        values = {
            "region": region,
            "type": type,
            "description": description,
            "description_en": description_en,
        }
        return changes.correct(self._state, frame, values, author)

    def undo(self, change: int, *, author: str | None = None) -> Change:
        return changes.undo(self._state, change, author)

    def learn(self) -> "Lesson":
        """Refit the heads on the library's labels. Nothing changes until the lesson is accepted."""
        from entrep.library.lessons import learn

        return learn(self._state)

    def accept(self, lesson: int, *, author: str | None = None) -> Change:
        from entrep.library.lessons import accept

        return accept(self._state, lesson, author)

    def export(self, frames: Iterable[int], out: PathLike) -> "Exported":
        """Write a `.zip` dataset, a `.csv` or an `.xlsx` file, without what identifies patients."""
        from entrep.library.export import export

        return export(self._state.shelf(), frames, Path(out))

    def remove(self, frames: Iterable[int], *, author: str | None = None) -> int:
        """Take frames out for good, with their vectors, thumbnails and labels. Return how many."""
        from entrep.library.upkeep import remove

        return remove(self._state.store, frames, author)

    def check(self) -> "Checked":
        from entrep.library.upkeep import check

        return check(self._state)

    def backup(self, out: PathLike) -> None:
        """Copy the library into a new folder, also while it is in use."""
        from entrep.library.upkeep import backup

        backup(self._state.store, Path(out))

    def rebuild(self, model: Model | PathLike | None = None) -> "Rebuilt":
        """Encode every frame again, with the library's own model or another. Every label stays."""
        from entrep.library.rebuild import rebuild

        return rebuild(self._state, None if model is None else engine_of(model))


def state_of(library: Library) -> State:
    """For entrep's own packages. The state is not public."""
    return library._state
