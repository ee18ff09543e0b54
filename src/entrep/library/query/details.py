"""All that a library knows about one frame, one video, or itself."""

from dataclasses import dataclass

import numpy as np

from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.language.ontology import ABNORMAL
from entrep.language.records import wordings_of
from entrep.library.query.entries import Entry, entry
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
    """`over_time` holds the patient's frames of this organ first, each part from the newest.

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
class Span:
    """`region` is the stored one where there is one, and otherwise the predicted one."""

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


def _over_time(snapshot: LibrarySnapshot, row: int, frame_entry: Entry) -> list[Entry]:
    codes, regions = snapshot.columns["patient"].codes, snapshot.regions
    if not codes[row]:
        return []

    def organ(name: str | None) -> str | None:
        return name and regions.label(name).organ

    rows = newest_first(snapshot, codes == codes[row])
    elsewhere = snapshot.region_columns.where_settled(lambda name: organ(name) != organ(frame_entry.settled))
    rows = rows[np.argsort(elsewhere[rows], kind="stable")]
    return [entry(snapshot, n) for n in rows[:_MAX_PATIENT_FRAMES].tolist()]


def frame_details(snapshot: LibrarySnapshot, frame: int) -> FrameDetails:
    store, row, image_query = snapshot.store, snapshot.row(frame), image_query_of(snapshot, frame)
    frame_entry, patient = entry(snapshot, row), snapshot.columns["patient"][row]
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


def video_details(snapshot: LibrarySnapshot, video: int) -> VideoDetails:
    _, duration = video_of(snapshot.store, video)
    frames = [entry(snapshot, row) for row in np.flatnonzero(snapshot.contents == video).tolist()]
    timeline = [
        Span(start, end, keyframe.frame, keyframe.settled)
        for keyframe in frames
        for start, end in snapshot.store.frame(keyframe.frame).spans or ()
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

    used = np.unique(snapshot.columns["record"].codes).tolist()
    known = set(engine.heads.concepts.rules).union(*(snapshot.described.records[n].present for n in used))
    devices = sorted(snapshot.columns["device"].distinct())
    return Overview(
        frames=len(snapshot),
        checked=int((snapshot.columns["checked"].codes > 0).sum()),
        wrong_sides=int(snapshot.region_columns.wrong_side.sum()),
        regions=[*map(region, snapshot.regions.names)],
        findings=sorted(c for c in known if ontology.kind.get(c) == "findings" and c != ABNORMAL),
        devices=devices,
        concepts=[*concepts.values()],
        model=engine.manifest.fingerprint,
        lesson=snapshot.store.settings()["lesson"] or None,
        zero_shot=engine.heads.can.guess_any_words,
        synthetic=engine.manifest.synthetic or SYNTHETIC_DEVICE in devices,
    )
