"""All that a library knows about one frame, one video, or itself."""

from dataclasses import dataclass

import numpy as np

from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.language.ontology import ABNORMAL
from entrep.language.records import wordings_of
from entrep.library.query.entries import Entry, entry
from entrep.library.query.filters import patient_key
from entrep.library.query.search import describe, newest_first, stored_image_query
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.changes import Change, changes_of_frame
from entrep.library.storage.contents import video_of
from entrep.model.engine import Prediction
from entrep.retrieval.describe import Finding
from entrep.retrieval.text_pipeline import Phrase

_SHOWN, _MOST_OF_A_PATIENT = 5, 120


@dataclass(frozen=True)
class Fact:
    """`source` is "person", "table", "tags" or "name"."""

    value: str
    source: str


@dataclass(frozen=True)
class FrameDetails:
    """`over_time` holds the patient's frames of this organ first, each part from the newest."""

    entry: Entry
    facts: dict[str, Fact]
    prediction: Prediction
    descriptions: list[Phrase]
    findings: list[Finding]
    patient_key: str | None
    over_time: list[Entry]
    changes: list[Change]


@dataclass(frozen=True)
class Span:
    """`region` follows the record where it speaks, and otherwise the model."""

    start: float
    end: float
    frame: int
    region: str | None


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
class Overview:
    """`findings` are those that the model or a stored description knows. `concepts` names all there are."""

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


def _over_time(snapshot: LibrarySnapshot, row: int, own: Entry) -> list[Entry]:
    codes, regions = snapshot.columns["patient"].codes, snapshot.regions
    if not codes[row]:
        return []

    def organ(name: str | None) -> str | None:
        return name and regions.label(name).organ

    rows = newest_first(snapshot, codes == codes[row])
    elsewhere = snapshot.region_columns.where(
        lambda *said: organ(regions.settle(*said)) != organ(own.settled)
    )
    return [
        entry(snapshot, n)
        for n in rows[np.argsort(elsewhere[rows], kind="stable")][:_MOST_OF_A_PATIENT].tolist()
    ]


def frame_details(snapshot: LibrarySnapshot, frame: int) -> FrameDetails:
    store, row, image_query = snapshot.store, snapshot.row(frame), stored_image_query(snapshot, frame)
    own, described, patient = (
        entry(snapshot, row),
        describe(snapshot, image_query, _SHOWN),
        snapshot.columns["patient"][row],
    )
    return FrameDetails(
        own,
        {name: Fact(*fact) for name, fact in store.sourced(frame).items() if fact[0]},
        snapshot.engine.predict(own.path, image_query.encoding),
        described.descriptions,
        described.findings,
        None if patient is None else patient_key(store, patient),
        _over_time(snapshot, row, own),
        changes_of_frame(store, frame),
    )


def video_details(snapshot: LibrarySnapshot, video: int) -> VideoDetails:
    _, duration = video_of(snapshot.store, video)
    frames = [entry(snapshot, row) for row in np.flatnonzero(snapshot.contents == video).tolist()]
    timeline = [
        Span(start, end, own.frame, own.settled)
        for own in frames
        for start, end in snapshot.store.frame(own.frame).spans or ()
    ]
    return VideoDetails(duration, frames, sorted(timeline, key=lambda span: span.start))


def overview(snapshot: LibrarySnapshot) -> Overview:
    engine, parser = snapshot.engine, snapshot.text_pipeline.parser
    ontology = parser.ontology
    concepts = {key: Name(key, ontology.name(key), (c.vi + c.en)[0]) for key, c in ontology.concepts.items()}

    def region(name: str) -> Name:
        label = snapshot.regions.label(name)
        if not label.prompts and name in concepts:
            return concepts[name]
        return Name(name, wordings_of(label)[0], wordings_of(label)[:2][-1])

    used = np.unique(snapshot.columns["stated"].codes).tolist()
    named = set(engine.heads.concepts.rules).union(*(snapshot.described.records[n].present for n in used))
    devices = sorted(snapshot.columns["device"].distinct())
    return Overview(
        frames=len(snapshot),
        checked=int((snapshot.columns["checked"].codes > 0).sum()),
        wrong_sides=int(snapshot.region_columns.wrong_side.sum()),
        regions=[*map(region, snapshot.regions.names)],
        findings=sorted(c for c in named if ontology.kind.get(c) == "findings" and c != ABNORMAL),
        devices=devices,
        concepts=[*concepts.values()],
        model=engine.manifest.fingerprint,
        lesson=snapshot.store.settings()["lesson"] or None,
        zero_shot=engine.heads.can.guess_any_words,
        synthetic=engine.manifest.synthetic or SYNTHETIC_DEVICE in devices,
    )
