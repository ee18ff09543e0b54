"""How good the library's model is now, on patients that it did not learn from, and what to label next."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from entrep.core.records import TYPES
from entrep.library.feedback.groups import Question, answered
from entrep.library.query.filters import Filter, matching
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.lessons import held_out_answers

# A class with fewer frames than this is asked for by name.
_ENOUGH_FRAMES = 8
# The regions are good enough to go on to the type.
_GOOD_ENOUGH, _MIN_HELD_OUT = 0.85, 40


@dataclass(frozen=True)
class ClassProgress:
    """`labelled` counts its frames. Of those that the lesson in use `held_out`, it got `right` right."""

    name: str
    labelled: int
    held_out: int
    right: int


@dataclass(frozen=True)
class TeachingProgress:
    """`question` is the one to answer next. `wanted` are the classes with few frames, or many errors.

    `by_patient` says that nearly all labelled frames name their patient. Others are held out by likeness.
    `missing_types` names each organ whose frames were all given one type, with the other type.
    """

    regions: list[ClassProgress]
    types: list[ClassProgress]
    by_patient: bool
    question: Question
    wanted: list[str]
    missing_types: list[tuple[str, str]]


def _classes(snapshot: LibrarySnapshot, question: Question, names: list[str]) -> list[ClassProgress]:
    column, regions = snapshot.columns[question], snapshot.regions
    name_of = regions.find if question == "region" else str
    labelled, held_out, right = Counter[object](), Counter[object](), Counter[object]()
    for code, count in enumerate(np.bincount(column.codes).tolist()):
        labelled[code and name_of(column.values[code])] += count
    for frame, answer in held_out_answers(snapshot.store, snapshot.store.settings()["lesson"]).items():
        if (stored := column[snapshot.row(frame)]) and (given := answer.get(question)):
            held_out[name_of(stored)] += 1
            right[name_of(stored)] += name_of(stored) == given
    return [ClassProgress(name, labelled[name], held_out[name], right[name]) for name in names]


def _wanted(classes: list[ClassProgress], partners: dict[str, str | None]) -> list[str]:
    """A side's frames count for its partner too, which learns from their mirror images."""
    counts = {own.name: own.labelled for own in classes}
    if few := [
        name for name in counts if counts[name] + counts.get(partners.get(name) or "", 0) < _ENOUGH_FRAMES
    ]:
        return few
    weak = (own for own in classes if own.right < _GOOD_ENOUGH * own.held_out)
    return [own.name for own in sorted(weak, key=lambda own: own.right / own.held_out)]


def _missing_types(snapshot: LibrarySnapshot) -> list[tuple[str, str]]:
    types, regions, missing = snapshot.columns["type"], snapshot.regions, list[tuple[str, str]]()
    for organ in sorted({regions.label(name).organ for name in regions.names}):
        given = types.codes[matching(snapshot, Filter(region=organ))]
        missing += [(organ, kind) for kind in TYPES if given.any() and types.code(kind) not in given]
    return missing


def teaching_progress(snapshot: LibrarySnapshot) -> TeachingProgress:
    labels, columns = snapshot.regions.labels, snapshot.columns
    regions, types = _classes(snapshot, "region", [*labels.names]), _classes(snapshot, "type", [*TYPES])
    held_out, right = (sum(getattr(own, name) for own in regions) for name in ("held_out", "right"))
    unnamed = snapshot.legible & ~answered(snapshot, "region")
    is_done = (held_out >= _MIN_HELD_OUT and right >= _GOOD_ENOUGH * held_out) or (
        len(snapshot) and not unnamed.any()
    )
    patients = columns["patient"].codes[(columns["region"].codes > 0) | (columns["type"].codes > 0)]
    partners = {label.name: label.mirror for label in labels.classes}
    return TeachingProgress(
        regions,
        types,
        bool((patients > 0).sum() >= 0.9 * len(patients)),
        "type" if is_done else "region",
        _wanted(types if is_done else regions, partners),
        _missing_types(snapshot),
    )
