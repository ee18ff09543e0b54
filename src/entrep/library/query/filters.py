"""Narrow a library before ranking, so that k hits come back whenever k frames match."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial, reduce

import numpy as np

from entrep.core.dates import read_date
from entrep.core.errors import EntrepError, suggest
from entrep.core.growing_arrays import Rows
from entrep.core.names import name_key
from entrep.core.records import TYPES
from entrep.language.matching import NO, SILENT, YES
from entrep.language.ontology import ABNORMAL
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.store import LibraryStore
from entrep.retrieval.by_text import matches_all_terms

_KEY_PREFIX = "patient-"


@dataclass(frozen=True)
class Filter:
    """A filter tests a frame's stored value, or the model's prediction where there is none.

    `patient` is an ID or its key. `since` and `until` are inclusive.
    """

    region: str | None = None
    type: str | None = None
    finding: str | None = None
    device: str | None = None
    patient: str | None = None
    since: str | date | None = None
    until: str | date | None = None


def patient_key(store: LibraryStore, patient: object) -> str:
    """Return what stands for a patient in addresses and exports."""
    return _KEY_PREFIX + store.pseudonym(repr(patient))


def _in_region(snapshot: LibrarySnapshot, wanted: str, rows: Rows) -> np.ndarray:
    regions = snapshot.regions
    name = regions.resolve(wanted)
    within = {name, *regions.parts(name)}
    return snapshot.region_columns.where_settled(lambda region: region in within, rows)


def _of_type(snapshot: LibrarySnapshot, wanted: str, rows: Rows) -> np.ndarray:
    if (kind := name_key(wanted)) not in TYPES:
        raise EntrepError(f'"{wanted[:60]}" is not a type. {suggest(wanted, TYPES)}')
    heads, stored, frames = (
        snapshot.engine.heads,
        snapshot.columns["type"].take(rows),
        snapshot.described.take(rows),
    )
    predicted = np.zeros(len(frames), bool)
    if heads.type:
        likeliest = frames.vectors.outputs.in_blocks(lambda block: block.types.argmax(axis=1))
        predicted = (likeliest == heads.type.classes.index(kind)) & ~frames.flagged
        if heads.typed_regions:
            find, typed = snapshot.regions.find, heads.typed_regions
            predicted &= snapshot.region_columns.where_settled(lambda name: find(name) in typed, rows)
    abnormal = frames.of_records(lambda records: records.says(ABNORMAL), SILENT)
    unstored = np.where(abnormal == SILENT, predicted, abnormal == (YES if kind == ABNORMAL else NO))
    return np.where(stored.codes > 0, stored.codes == stored.code(kind), unstored)


def _with_finding(snapshot: LibrarySnapshot, wanted: str, rows: Rows) -> np.ndarray:
    query = snapshot.text_pipeline.query(wanted)
    if not query.statement.terms or query.statement.other_words or query.statement.denied_words:
        raise EntrepError(f'"{wanted[:60]}" is not a finding of the ontology')
    return matches_all_terms(snapshot.described.take(rows), query)


def _of_device(snapshot: LibrarySnapshot, wanted: str, rows: Rows) -> np.ndarray:
    return snapshot.columns["device"].take(rows).where(lambda device: name_key(device) == name_key(wanted))


def _of_patient(snapshot: LibrarySnapshot, wanted: str) -> np.ndarray:
    """A merge changes the answer for frames that have not changed, so it is never carried over."""
    column = snapshot.columns["patient"]
    named = column.codes == column.code(name_key(snapshot.store.merged_id(wanted) or wanted))
    if not named.any() and wanted.startswith(_KEY_PREFIX):
        return column.where(lambda patient: patient_key(snapshot.store, patient) == wanted)
    return named


_TESTS: dict[str, Callable[[LibrarySnapshot, str, Rows], np.ndarray]] = {
    "region": _in_region,
    "type": _of_type,
    "finding": _with_finding,
    "device": _of_device,
    "since": lambda snapshot, day, rows: snapshot.columns["date"].take(rows).where(read_date(day).__le__),
    "until": lambda snapshot, day, rows: snapshot.columns["date"].take(rows).where(read_date(day).__ge__),
}


def matching(snapshot: LibrarySnapshot, wanted: Filter) -> np.ndarray:
    """The result is shared, and must not be changed."""

    def compute() -> np.ndarray:
        given = {name: value for name in _TESTS if (value := getattr(wanted, name)) is not None}
        masks = [
            snapshot.cache.by_row((name, value), partial(_TESTS[name], snapshot, str(value)))
            for name, value in given.items()
        ]
        masks += [] if wanted.patient is None else [_of_patient(snapshot, str(wanted.patient))]
        allowed = reduce(np.logical_and, masks or [np.ones(len(snapshot), bool)])
        allowed.flags.writeable = False
        return allowed

    return snapshot.cache.get(wanted, compute)
