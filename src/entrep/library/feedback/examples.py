"""Gather a library's labelled frames to learn from."""

from math import log
from pathlib import Path

import numpy as np

from entrep.core.labels import LabelSet
from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.fitting.lessons.examples import Examples
from entrep.fitting.lessons.unlabelled import MIN_FRAMES, Background, likely_groups
from entrep.fitting.views import LESSON_VIEWS, View
from entrep.library.feedback.active_learning import scatter
from entrep.library.feedback.views import view_features
from entrep.library.query.mending import overruled
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.query.subjects import terms_of
from entrep.library.storage.changes import active_changes
from entrep.library.storage.store import MARK

MAX_EXAMPLES = 2000
_MAX_BACKGROUND = 1000
# Each view takes as long to encode as a frame does, the first time.
_MAX_WITH_VIEWS, _MAX_IN_OTHER_CAMERA = 400, 400
_GROWTH = 1.25


def _remarks(snapshot: LibrarySnapshot) -> dict[int | None, list[str]]:
    """Say in words what people's marks on hits mean.

    A relevant hit shows what was asked for. One that is not lacks the finding, if only that was asked for.
    """
    ontology, remarks = snapshot.text_pipeline.parser.ontology, dict[int | None, list[str]]()
    marks = reversed(active_changes(snapshot.store, MARK))
    for (frame, subject), relevant in {(m.frame, m.subject): m.details["relevant"] for m in marks}.items():
        terms = terms_of(subject or "")
        if not terms or any(concept not in ontology.concepts for concept, _ in terms):
            continue
        if relevant:
            phrases = ["no " * denied + ontology.name(concept) for concept, denied in terms]
            remarks.setdefault(frame, []).append("; ".join(phrases))
        elif relevant is False and len(terms) == 1 and ontology.kind[terms[0][0]] == "findings":
            remarks.setdefault(frame, []).append("no " * (not terms[0][1]) + ontology.name(terms[0][0]))
    return remarks


def _groups(snapshot: LibrarySnapshot, rows: np.ndarray) -> np.ndarray:
    """Frames with no stated patient count as one patient's where they look nearly the same."""
    if not len(rows):
        return np.zeros(0, int)
    heads, patients = snapshot.engine.heads, snapshot.columns["patient"].codes[rows]
    return likely_groups(
        snapshot.exact("image", rows), patients, -1 if heads.base else heads.ranking.same_patient
    )


def _scattered(ids: np.ndarray) -> np.ndarray:
    """Return an order that is as good as random.

    A growing sample keeps most frames, and their encoded views.
    """
    return np.argsort(scatter(ids))


def size_step(frames: int) -> int:
    """Round a library's size down, in steps of a quarter."""
    return int(_GROWTH ** int(log(frames, _GROWTH))) if frames else 0


def _background(snapshot: LibrarySnapshot, usable: np.ndarray) -> Background:
    """A large library keeps its sample, and so its image vector, until it has grown by a quarter."""
    store, count = snapshot.store, len(snapshot)
    rows = np.flatnonzero(usable[: count if count <= _MAX_BACKGROUND else size_step(count)])
    rows = rows[_scattered(snapshot.ids[rows])[:_MAX_BACKGROUND]]
    ids = snapshot.ids[rows].tolist()
    viewed = ids[:_MAX_IN_OTHER_CAMERA] if snapshot.engine.heads.base and len(ids) >= MIN_FRAMES else []
    views = view_features(store, snapshot.engine, viewed, [View(1)])[:, 0]
    return Background(store.features(ids), snapshot.columns["patient"].codes[rows], views)


def examples_in(snapshot: LibrarySnapshot) -> tuple[np.ndarray, Examples]:
    """Return the rows too. People's labels are taken first, and a side that is in doubt is left out."""
    columns, remarks = snapshot.columns, _remarks(snapshot)
    remarked = np.isin(snapshot.ids, np.array([*remarks]))
    labelled = columns["region"].where(snapshot.regions.find) | (columns["type"].codes > 0) | remarked
    labelled |= columns["wordings"].codes > 0
    by_people = remarked | (columns["checked"].codes > 0)
    usable = snapshot.legible | by_people
    rows = np.flatnonzero(labelled & usable & ~snapshot.region_columns.wrong_side)
    rows = rows[_scattered(snapshot.ids[rows])]
    rows = rows[np.argsort(~by_people[rows], kind="stable")]
    rows, viewed = np.sort(rows[:MAX_EXAMPLES]), rows[:_MAX_WITH_VIEWS]
    ids, records = snapshot.ids[rows].tolist(), []
    for frame in map(snapshot.store.frame, ids):
        facts = overruled(snapshot, frame.record)
        fields = {name: facts.get(name) for name in ("type", "description", "description_en")}
        region = snapshot.regions.find(frame.record.get("region"))
        records.append(Record(str(frame.id), Path(str(frame.id)), region, **fields))
    labels = LabelSet(name="this library", classes=tuple(map(snapshot.regions.label, snapshot.regions.names)))
    views = view_features(snapshot.store, snapshot.engine, snapshot.ids[viewed].tolist(), LESSON_VIEWS)
    return rows, Examples(
        Dataset(snapshot.store.folder, tuple(records), labels),
        [remarks.get(frame, ()) for frame in ids],
        snapshot.store.features(ids),
        _groups(snapshot, rows),
        _background(snapshot, usable),
        dict(zip(np.searchsorted(rows, viewed).tolist(), views, strict=True)),
    )
