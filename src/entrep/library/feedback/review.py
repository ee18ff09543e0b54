"""Choose the frames that most need a person's eye."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from entrep.core.errors import check_count
from entrep.fitting.standardise import Standardiser
from entrep.library.feedback.active_learning import scatter, select_informative
from entrep.library.query.entries import Entry, entries
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.model.heads.linear import l2_normalize
from entrep.retrieval.top_k import top_k

_CANDIDATES, _MAX_LABELLED = 1000, 500
_UNFAMILIAR_UNCERTAINTY = 0.5


@dataclass(frozen=True, kw_only=True)
class Prompt(Entry):
    """`reason` is "side", "label" (the model disagrees), "unfamiliar", "unsure" or "new" (untaught)."""

    reason: str


def _label_probability(snapshot: LibrarySnapshot, regions: np.ndarray) -> np.ndarray:
    """Return the model's probability for each frame's stored region, or NaN where it cannot give one."""
    head, column = snapshot.engine.heads.region, snapshot.columns["region"]
    classes = [snapshot.regions.label(name) for name in head.classes] if head else []
    names = [*map(snapshot.regions.find, column.values)]
    allows = [[name is not None and name in (c.name, c.parent) for c in classes] for name in names]
    allowed = np.array(allows, bool).reshape(len(names), len(classes))[column.codes]
    return np.where(allowed.any(axis=1), (regions[:, : len(classes)] * allowed).sum(axis=1), np.nan)


def _uncertainty(snapshot: LibrarySnapshot) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability that something about each frame is wrong, and whether its label is disputed."""
    heads, outputs = snapshot.engine.heads, snapshot.vectors.outputs
    labelled = snapshot.columns["region"].codes > 0
    if not (heads.region or heads.can.recognise_concepts):
        return np.where(labelled, 0.01, 1.0), np.zeros(len(snapshot), bool)
    regions, learnt = outputs.regions, heads.concepts.learnt(outputs)
    agreement = _label_probability(snapshot, regions)
    region = np.where(np.isnan(agreement), regions.max(axis=1), agreement)
    described = snapshot.columns["wordings"].codes > 0
    findings = np.where(described, 1, np.maximum(learnt, 1 - learnt).prod(axis=1))
    disputed = (agreement < 0.5) & ~snapshot.flagged
    # A stored region that the model agrees with is seldom worth a person's time.
    uncertainty = 1 - np.where(agreement >= 0.5, 1 - 0.1 * (1 - region), region) * findings
    return np.where(snapshot.flagged, _UNFAMILIAR_UNCERTAINTY, uncertainty), disputed


def most_uncertain(
    snapshot: LibrarySnapshot, uncertainty: np.ndarray, eligible: np.ndarray, count: int
) -> np.ndarray:
    """Return the rows to choose `count` from. The jitter spreads them where all are equally uncertain."""
    return top_k(uncertainty + 1e-6 * scatter(snapshot.ids), max(_CANDIDATES, count), eligible)


def unit_vectors(
    snapshot: LibrarySnapshot, rows: np.ndarray, labelled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standardised features of these rows, and of the frames that were `labelled` last."""
    frames = snapshot.ids[np.r_[rows, np.flatnonzero(labelled)[-_MAX_LABELLED:]]].tolist()
    features = snapshot.store.features(frames)[:, : snapshot.engine.heads.width]
    vectors = l2_normalize(Standardiser.fit(features)(features)).astype(np.float32)
    return vectors[: len(rows)], vectors[len(rows) :]


def _informative_rows(
    snapshot: LibrarySnapshot, uncertainty: np.ndarray, count: int, free: np.ndarray
) -> list[int]:
    """Uncertainty sampling alone would fill the list with one hard video, and is no better than random."""
    checked = snapshot.columns["checked"].codes > 0
    eligible = free & snapshot.legible & ~checked & ~snapshot.region_columns.wrong_side
    rows = most_uncertain(snapshot, uncertainty, eligible, count)
    if not len(rows) or not count:
        return []
    picks = select_informative(*unit_vectors(snapshot, rows, checked), uncertainty[rows], count)
    return sorted(rows[picks].tolist(), key=lambda row: -uncertainty[row])


def queue(snapshot: LibrarySnapshot, count: int, leave_out: Collection[int] = ()) -> list[Prompt]:
    """A wrong side is a safety fault, so those frames come before all others."""
    check_count("count", count)
    uncertainty, disputed = _uncertainty(snapshot)
    free = ~np.isin(snapshot.ids, np.array([*leave_out]))
    sides = top_k(uncertainty, count, free & snapshot.region_columns.wrong_side).tolist()
    unsure = "unsure" if snapshot.engine.heads.can.recognise_concepts else "new"
    reasons = dict.fromkeys(sides, "side") | {
        row: "unfamiliar" if snapshot.flagged[row] else "label" if disputed[row] else unsure
        for row in _informative_rows(snapshot, uncertainty, count - len(sides), free)
    }
    listed = zip(entries(snapshot, [*reasons]), reasons.values(), strict=True)
    return [Prompt(**vars(entry), reason=reason) for entry, reason in listed]
