"""All that a library knows about one frame, one video, or itself."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.language.ontology import ABNORMAL, LANGUAGES
from entrep.language.records import wordings_of
from entrep.library.query.entries import Entry, entries
from entrep.library.query.filters import patient_key
from entrep.library.query.mending import mend_record
from entrep.library.query.search import describe, image_query_of, newest_first
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.changes import Change, changes_of_frame
from entrep.library.storage.contents import video_of
from entrep.model.engine import Prediction
from entrep.retrieval.describe import Finding
from entrep.retrieval.text_pipeline import Phrase

_MAX_DESCRIPTIONS, _MAX_PATIENT_FRAMES = 5, 120


@dataclass(frozen=True)
class Fact:
    """`source` is "person", "table", "tags", "name" or "default"."""

    value: str
    source: str


@dataclass(frozen=True)
class FrameDetails:
    """`over_time` holds frames of each of the patient's visits, from the newest, this region's first.

    `mended` holds the labels that would bring an overruled description into line with the region.
    """

    entry: Entry
    facts: dict[str, Fact]
    prediction: Prediction
    descriptions: list[Phrase]
    findings: list[Finding]
    patient_key: str | None
    over_time: list[Entry]
    changes: list[Change]
    mended: dict[str, str] | None


@dataclass(frozen=True)
class PictureDetails:
    """What the model says of a picture that is not in the library."""

    prediction: Prediction
    descriptions: list[Phrase]
    findings: list[Finding]


@dataclass(frozen=True)
class Span:
    """`region` is the frame's `settled` one. `shown` and `guessed` are the frame's too."""

    start: float
    end: float
    frame: int
    region: str | None
    shown: str | None
    guessed: bool


@dataclass(frozen=True)
class VideoDetails:
    duration: float
    frames: list[Entry]
    timeline: list[Span]


@dataclass(frozen=True)
class Name:
    id: str
    en: str
    vi: str


@dataclass(frozen=True)
class RegionName(Name):
    organ: str
    side: str | None


@dataclass(frozen=True)
class Overview:
    """`regions` are the model's, and `recordable` all that a record can hold.

    `findings` are those that the model or a stored description knows. `concepts` names all there are.
    """

    frames: int
    checked: int
    wrong_sides: int
    regions: list[Name]
    findings: list[str]
    devices: list[str]
    concepts: list[Name]
    model: str
    lesson: int | None
    zero_shot: bool
    synthetic: bool
    recordable: list[RegionName]


def _over_time(snapshot: LibrarySnapshot, row: int, frame_entry: Entry) -> list[Entry]:
    """The visits share the limit, so that none is left out."""
    codes, regions = snapshot.columns["patient"].codes, snapshot.regions
    if not codes[row]:
        return []

    def distance(other: int) -> tuple[bool, ...]:
        shown = frame_entry.shown, snapshot.region_columns.placement(other).shown
        organs = {region and regions.label(region).organ for region in shown}
        return other != row, shown[0] != shown[1], len(organs) > 1

    rows = newest_first(snapshot, codes == codes[row]).tolist()
    visits = [sorted(visit, key=distance) for _, visit in groupby(rows, snapshot.columns["date"].__getitem__)]
    share = max(1, _MAX_PATIENT_FRAMES // len(visits))
    return entries(snapshot, [other for visit in visits for other in visit[:share]])


def frame_details(snapshot: LibrarySnapshot, frame: int) -> FrameDetails:
    store, row, image_query = snapshot.store, snapshot.row(frame), image_query_of(snapshot, frame)
    [frame_entry], patient = entries(snapshot, [row]), snapshot.columns["patient"][row]
    described = describe(snapshot, image_query, _MAX_DESCRIPTIONS)
    return FrameDetails(
        frame_entry,
        {name: Fact(*fact) for name, fact in store.facts_with_sources(frame).items() if fact[0]},
        snapshot.engine.predict(frame_entry.path, image_query.encoding),
        described.descriptions,
        described.findings,
        None if patient is None else patient_key(store, patient),
        _over_time(snapshot, row, frame_entry),
        changes_of_frame(store, frame),
        mend_record(snapshot, store.frame(frame).record),
    )


def picture_details(snapshot: LibrarySnapshot, content: bytes) -> PictureDetails:
    image_query = image_query_of(snapshot, content)
    described = describe(snapshot, image_query, _MAX_DESCRIPTIONS)
    prediction = snapshot.engine.predict(Path(), image_query.encoding)
    return PictureDetails(prediction, described.descriptions, described.findings)


def video_details(snapshot: LibrarySnapshot, video: int) -> VideoDetails:
    _, duration = video_of(snapshot.store, video)
    frames = entries(snapshot, np.flatnonzero(snapshot.contents == video).tolist())
    timeline = [
        Span(start, end, keyframe.frame, keyframe.settled, keyframe.shown, keyframe.guessed)
        for keyframe in frames
        for start, end in snapshot.store.frame(keyframe.frame).spans or ()
    ]
    return VideoDetails(duration, frames, sorted(timeline, key=lambda span: span.start))


def region_name(snapshot: LibrarySnapshot, name: str) -> RegionName:
    label, ontology = snapshot.regions.label(name), snapshot.text_pipeline.parser.ontology
    if not label.prompts and name in ontology.concepts:
        wordings = tuple(ontology.name(name, language) for language in LANGUAGES)
    else:
        wordings = wordings_of(label)[:2]
    return RegionName(name, wordings[0], wordings[-1], label.organ, snapshot.regions.side(name))


def overview(snapshot: LibrarySnapshot) -> Overview:
    engine, ontology = snapshot.engine, snapshot.text_pipeline.parser.ontology
    used = snapshot.columns["record"].used_codes()
    known = {*engine.heads.concepts.rules, *snapshot.table.records.index.take(used).shown_concepts()}
    devices = sorted(snapshot.columns["device"].distinct())
    return Overview(
        frames=len(snapshot),
        checked=int((snapshot.columns["checked"].codes > 0).sum()),
        wrong_sides=int(snapshot.region_columns.wrong_side.sum()),
        regions=[region_name(snapshot, name) for name in snapshot.regions.names],
        findings=sorted(c for c in known if ontology.kind.get(c) == "findings" and c != ABNORMAL),
        devices=devices,
        concepts=[Name(key, ontology.name(key), ontology.name(key, "vi")) for key in ontology.concepts],
        model=engine.manifest.fingerprint,
        lesson=snapshot.store.settings()["lesson"] or None,
        zero_shot=engine.heads.can.guess_any_words,
        synthetic=engine.manifest.synthetic or SYNTHETIC_DEVICE in devices,
        recordable=[region_name(snapshot, name) for name in snapshot.regions.recordable],
    )
