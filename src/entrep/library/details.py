"""All that a library knows about one frame, one video, or itself."""

from dataclasses import dataclass

import numpy as np

from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.language.ontology import ABNORMAL
from entrep.language.stated import wordings_of
from entrep.library.changes import Change, changes
from entrep.library.entries import Entry, entry
from entrep.library.filters import patient_key
from entrep.library.pictures import video_of
from entrep.library.queries import describe, newest_first, stored_probe
from entrep.library.shelf import Shelf
from entrep.runtime.describe import Finding
from entrep.runtime.engine import Prediction
from entrep.runtime.wording import Phrase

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


def _over_time(shelf: Shelf, row: int, own: Entry) -> list[Entry]:
    codes, regions = shelf.columns["patient"].codes, shelf.regions
    if not codes[row]:
        return []

    def organ(name: str | None) -> str | None:
        return name and regions.label(name).organ

    rows = newest_first(shelf, codes == codes[row])
    elsewhere = shelf.where_region(lambda *said: organ(regions.settle(*said)) != organ(own.settled))
    return [
        entry(shelf, n)
        for n in rows[np.argsort(elsewhere[rows], kind="stable")][:_MOST_OF_A_PATIENT].tolist()
    ]


def frame_details(shelf: Shelf, frame: int) -> FrameDetails:
    store, row, probe = shelf.store, shelf.row(frame), stored_probe(shelf, frame)
    own, described, patient = entry(shelf, row), describe(shelf, probe, _SHOWN), shelf.columns["patient"][row]
    return FrameDetails(
        own,
        {name: Fact(*fact) for name, fact in store.sourced(frame).items() if fact[0]},
        shelf.engine.predict(own.path, probe.reading),
        described.descriptions,
        described.findings,
        None if patient is None else patient_key(store, patient),
        _over_time(shelf, row, own),
        changes(store, "frame = ?", frame, limit=50),
    )


def video_details(shelf: Shelf, video: int) -> VideoDetails:
    _, duration = video_of(shelf.store, video)
    frames = [entry(shelf, row) for row in np.flatnonzero(shelf.contents == video).tolist()]
    timeline = [
        Span(start, end, own.frame, own.settled)
        for own in frames
        for start, end in shelf.store.frame(own.frame).spans or ()
    ]
    return VideoDetails(duration, frames, sorted(timeline, key=lambda span: span.start))


def overview(shelf: Shelf) -> Overview:
    engine, parser = shelf.engine, shelf.wording.parser
    ontology = parser.ontology
    concepts = {key: Name(key, ontology.name(key), (c.vi + c.en)[0]) for key, c in ontology.concepts.items()}

    def region(name: str) -> Name:
        label = shelf.regions.label(name)
        if not label.prompts and name in concepts:
            return concepts[name]
        return Name(name, wordings_of(label)[0], wordings_of(label)[:2][-1])

    used = np.unique(shelf.columns["stated"].codes).tolist()
    named = set(engine.heads.concepts.rules).union(*(shelf.described.records[n].present for n in used))
    devices = sorted(shelf.columns["device"].distinct())
    return Overview(
        frames=len(shelf),
        checked=int((shelf.columns["checked"].codes > 0).sum()),
        wrong_sides=int(shelf.wrong_side.sum()),
        regions=[*map(region, shelf.regions.names)],
        findings=sorted(c for c in named if ontology.kind.get(c) == "findings" and c != ABNORMAL),
        devices=devices,
        concepts=[*concepts.values()],
        model=engine.manifest.fingerprint,
        lesson=shelf.store.settings()["lesson"] or None,
        zero_shot=engine.heads.zero_shot,
        synthetic=engine.manifest.synthetic or SYNTHETIC_DEVICE in devices,
    )
