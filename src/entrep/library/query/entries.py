"""What a list of frames says about each one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from textwrap import shorten
from typing import Any

from entrep.core.notebook import MAX_PICTURES, dataframe, html_pictures
from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.language.statements import Term
from entrep.library.query.active_model import wordings_in
from entrep.library.query.mending import mend_record
from entrep.library.query.reading import Clauses
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.contents import stored_thumbnail
from entrep.library.storage.originals import locate_all, readable_name
from entrep.library.storage.store import Frame

GUESS_NOTE = "A region with a question mark is the model's guess."
_CAPTION_CHARACTERS = 100


@dataclass(frozen=True, kw_only=True)
class Entry:
    """`region` is the model's answer, None for a flagged frame, and `label` the stored one.
    `settled` is what filters go by: the stored region, refined or filled in by the prediction.
    `shown` is what to tell a person: the same, but only the organ where the model is unsure of the side.
    It is `guessed` unless the record alone says it.

    `name` is the file's, or the one that an upload came with. `revision` changes when the record does.
    A video's frame has the video's number, its path, and a `time` in seconds. `wordings` holds the
    description in each language, and `description` is the first. It is `overruled` where it contradicts
    the region that a person gave.
    """

    frame: int
    path: Path
    region: str | None
    label: str | None
    settled: str | None
    side: str | None
    type: str | None
    description: str | None
    wordings: tuple[str, ...]
    flag: str | None
    patient: str | None
    date: str | None
    device: str | None
    video: int | None
    time: float | None
    missing: bool
    checked: bool
    wrong_side: bool
    overruled: bool = False
    name: str = ""
    shown: str | None = None
    guessed: bool = False
    examination: int | None = None
    revision: int = 0


@dataclass(frozen=True, kw_only=True)
class Hit(Entry):
    """`score` orders hits and is not a confidence. `relevant` is a person's mark for this search.

    `fits` says whether the frame shows all that the words ask for, and is None where nobody can tell.
    """

    score: float
    why: tuple[str, ...] = ()
    fits: bool | None = None
    relevant: bool | None = None


def region_caption(listed: Entry) -> str:
    """A recorded side is never hidden, and a guess ends in a question mark."""
    region = (listed.shown or "") + "?" * listed.guessed
    return f"{region} ({listed.side})".strip() if listed.side and listed.side not in region else region


def _caption(rank: int, hit: Hit) -> list[str | None]:
    return [
        f"{rank}. {region_caption(hit)}",
        f"score {hit.score:.2f}",
        "does not fit" if hit.fits is False else None,
        hit.flag and f"flagged as {hit.flag}",
        hit.description and shorten(hit.description, _CAPTION_CHARACTERS, placeholder="…"),
        hit.name + ("" if hit.time is None else f" at {hit.time:.1f} s"),
    ]


class Hits(list[Hit]):
    """The best hit first. `reading` is how the words were read, and `warnings` what to tell the user.

    `subject` names the search, for marking its hits. `clauses` holds the words' statements: a hit must fit
    one statement of each clause.
    """

    def __init__(
        self,
        hits: Iterable[Hit],
        reading: Iterable[Term],
        warnings: Iterable[str],
        subject: str,
        clauses: Clauses | None = None,
    ) -> None:
        super().__init__(hits)
        self.reading, self.warnings, self.subject = list(reading), list(warnings), subject
        self.clauses = clauses or []
        self._thumbnails: dict[int, bytes] = {}
        self._synthetic = False

    def body(self) -> dict[str, object]:
        return {"hits": list(self)} | {name: value for name, value in vars(self).items() if name[0] != "_"}

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with each hit's `rank` and fields."""
        rows = ({"rank": rank} | vars(hit) for rank, hit in enumerate(self, 1))
        return dataframe(rows, [*dict.fromkeys(("rank", "score", *(field.name for field in fields(Hit))))])

    def _repr_html_(self) -> str:
        shown = enumerate(self[:MAX_PICTURES], 1)
        pictures = [(self._thumbnails.get(hit.frame), _caption(rank, hit)) for rank, hit in shown]
        notes = [*self.warnings, *[GUESS_NOTE] * any(hit.guessed for hit in self)]
        return html_pictures(pictures, len(self), notes=notes, synthetic=self._synthetic)


def with_pictures(snapshot: LibrarySnapshot, hits: Hits) -> Hits:
    """Fetch the thumbnails now, since a notebook may show the hits after the library is closed."""
    hits._thumbnails = {hit.frame: stored_thumbnail(snapshot.store, hit.frame) for hit in hits[:MAX_PICTURES]}
    hits._synthetic = snapshot.engine.manifest.synthetic or any(h.device == SYNTHETIC_DEVICE for h in hits)
    return hits


def entries(snapshot: LibrarySnapshot, rows: Sequence[int]) -> list[Entry]:
    """The rows are distinct."""
    frames = snapshot.store.frames(snapshot.ids[[*rows]].tolist())
    places = locate_all(snapshot.store, {frame.content for frame in frames})
    return [_entry(snapshot, row, f, *places[f.content]) for row, f in zip(rows, frames, strict=True)]


def _entry(snapshot: LibrarySnapshot, row: int, frame: Frame, path: Path, missing: bool) -> Entry:
    record, wordings = frame.record, wordings_in(frame.record)
    predicted, side = snapshot.region_columns.predicted[row], snapshot.columns["side"][row]
    placement = snapshot.region_columns.placement(row)
    return Entry(
        frame=frame.id,
        path=path,
        region=predicted,
        label=record.get("region"),
        settled=snapshot.regions.settle(record.get("region"), side, predicted),
        side=side,
        type=record.get("type"),
        description=next(iter(wordings), None),
        wordings=wordings,
        flag=snapshot.columns["flag"][row],
        patient=record.get("group"),
        date=record.get("date"),
        device=record.get("device"),
        video=None if frame.time is None else frame.content,
        time=frame.time,
        missing=missing,
        checked="checked" in record,
        wrong_side=bool(snapshot.region_columns.wrong_side[row]),
        overruled=mend_record(snapshot, record) is not None,
        name=readable_name(snapshot.store, path, frame.content),
        shown=placement.shown,
        guessed=placement.guessed,
        examination=frame.examination,
        revision=frame.revision,
    )
