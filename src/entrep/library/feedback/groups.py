"""Teach by groups: show frames that look alike, so that one answer names them all.

A group is a frame that active learning would ask about, with its nearest neighbours that have no label.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from entrep.core.errors import Conflict, EntrepError
from entrep.library.feedback.active_learning import select_informative
from entrep.library.feedback.corrections import label_fields
from entrep.library.feedback.review import most_uncertain, unit_vectors
from entrep.library.query.entries import Entry, entries
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import Change, link_frames, log
from entrep.library.storage.store import GROUP_LABEL, PERSON
from entrep.retrieval.top_k import top_k

Question = Literal["region", "type"]
# As many as can be checked at a glance, for a side or a small sign.
MAX_GROUP = 8
_MIN_COSINE = 0.3
_UNANSWERED_UNCERTAINTY = 0.5


@dataclass(frozen=True)
class FrameGroup:
    """The first frame is the one that the others resemble."""

    question: Question
    frames: list[Entry]


def answered(snapshot: LibrarySnapshot, question: Question) -> np.ndarray:
    """Mark the frames that have this label. "Cannot tell" answers for the region too."""
    labelled = snapshot.columns[question].codes > 0
    return labelled | snapshot.columns["checked"].where("region".__eq__) if question == "region" else labelled


def _predictions(snapshot: LibrarySnapshot, question: Question) -> tuple[np.ndarray, np.ndarray]:
    """Return each frame's likeliest answer, and the probability that it is wrong."""
    outputs = snapshot.vectors.outputs
    if not getattr(snapshot.engine.heads, question):
        return np.zeros(len(snapshot), int), np.ones(len(snapshot))
    probabilities = outputs.regions if question == "region" else outputs.types
    uncertainty = np.where(snapshot.flagged, _UNANSWERED_UNCERTAINTY, 1 - probabilities.max(axis=1))
    return probabilities.argmax(axis=1), uncertainty


def like_groups(
    snapshot: LibrarySnapshot, question: Question, count: int, skipped: Collection[int] = ()
) -> list[FrameGroup]:
    columns, (answers, uncertainty) = snapshot.columns, _predictions(snapshot, question)
    labelled = answered(snapshot, question)
    eligible = snapshot.legible & ~labelled & ~np.isin(snapshot.ids, np.array([*skipped]))
    if not len(rows := most_uncertain(snapshot, uncertainty, eligible, count)):
        return []
    vectors, known = unit_vectors(snapshot, rows, labelled)
    free, sides, groups = np.ones(len(rows), bool), columns["side"].codes[rows], list[FrameGroup]()
    for first in select_informative(vectors, known, uncertainty[rows], 2 * count):
        if free[first] and len(groups) < count:
            cosines = vectors @ vectors[first]
            cosines[first] = np.inf
            alike = (
                free
                & (cosines >= _MIN_COSINE)
                & (answers[rows] == answers[rows[first]])
                & (sides == sides[first])
            )
            members = top_k(cosines, MAX_GROUP, alike)
            free[members] = False
            groups.append(FrameGroup(question, entries(snapshot, rows[members].tolist())))
    return groups


def label_group(
    session: LibrarySession, frames: Iterable[int], values: Mapping[str, str | None], author: str | None
) -> Change:
    """Store one answer for several frames. One that a person has answered meanwhile keeps that answer."""
    store, fields = session.store, label_fields(session.regions(), values, {})
    with store.writing():
        if not (frames := [store.frame(frame).id for frame in dict.fromkeys(frames)]):
            raise EntrepError("No frames are selected.")
        facts = {frame: store.facts_with_sources(frame) for frame in frames}
        if not (
            open_frames := [
                f for f in frames if all(facts[f].get(name, ("", ""))[1] != PERSON for name in fields)
            ]
        ):
            raise Conflict("Someone has answered for these frames meanwhile, so yours was not saved.")
        change = log(store, GROUP_LABEL, author, fields | {"frames": len(open_frames)})
        link_frames(store, change.id, open_frames)
        store.refresh(open_frames)
    return change
