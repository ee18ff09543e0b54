"""Gather a library's labelled frames to learn from."""

from pathlib import Path

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.labels import LabelSet
from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.fitting.lessons.refit import Examples
from entrep.library.query.mending import overruled
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.query.subjects import terms_of
from entrep.library.storage.changes import active_changes
from entrep.library.storage.store import MARK

MAX_EXAMPLES = 2000
_MAX_BACKGROUND = 2000
_SAME_PATIENT_QUANTILE = 0.9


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
    patients, images = snapshot.columns["patient"].codes[rows], snapshot.exact("image", rows)
    groups = patients.astype(int)
    # A model that never saw patients has only a guess at the limit, which may join every frame.
    floor = np.quantile(images[:500] @ images.T, _SAME_PATIENT_QUANTILE)
    limit = max(snapshot.engine.heads.ranking.same_patient, floor)
    for row in np.flatnonzero(patients == 0):
        cosines = np.where(groups > 0, images @ images[row], -1)
        groups[row] = groups[cosines.argmax()] if cosines.max() >= limit else groups.max() + 1
    return groups


def examples_in(snapshot: LibrarySnapshot) -> tuple[np.ndarray, Examples]:
    """Return the rows too. People's labels are taken first, and a side that is in doubt is left out."""
    columns, remarks, rng = snapshot.columns, _remarks(snapshot), np.random.default_rng(0)
    remarked = np.isin(snapshot.ids, np.array([*remarks]))
    labelled = columns["region"].where(snapshot.regions.find) | (columns["type"].codes > 0) | remarked
    labelled |= columns["wordings"].codes > 0
    by_people = remarked | (columns["checked"].codes > 0)
    usable = snapshot.legible | by_people
    rows = rng.permutation(np.flatnonzero(labelled & usable & ~snapshot.region_columns.wrong_side))
    rows = np.sort(rows[np.argsort(~by_people[rows], kind="stable")][:MAX_EXAMPLES])
    if not len(rows):
        raise EntrepError("There is nothing to learn from yet. Confirm or correct some frames first.")
    ids, records = snapshot.ids[rows].tolist(), []
    for frame in map(snapshot.store.frame, ids):
        facts = overruled(snapshot, frame.record)
        fields = {name: facts.get(name) for name in ("type", "description", "description_en")}
        region = snapshot.regions.find(frame.record.get("region"))
        records.append(Record(str(frame.id), Path(str(frame.id)), region, **fields))
    labels = LabelSet(name="this library", classes=tuple(map(snapshot.regions.label, snapshot.regions.names)))
    background = rng.permutation(snapshot.ids[usable])[:_MAX_BACKGROUND].tolist()
    return rows, Examples(
        Dataset(snapshot.store.folder, tuple(records), labels),
        [remarks.get(frame, ()) for frame in ids],
        snapshot.store.features(ids),
        _groups(snapshot, rows),
        snapshot.store.features(background),
    )
