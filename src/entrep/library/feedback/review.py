"""Choose the frames that most need a person's eye."""

from dataclasses import dataclass

import numpy as np

from entrep.core.errors import check_count
from entrep.fitting.standardise import Standardiser
from entrep.library.feedback.active_learning import select_informative
from entrep.library.query.entries import Entry, entry
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.model.heads.linear import l2_normalize
from entrep.retrieval.top_k import top_k

_CANDIDATES, _REMEMBERED = 1000, 500
_UNFAMILIAR_DOUBT = 0.5


@dataclass(frozen=True, kw_only=True)
class Prompt(Entry):
    """`reason` is "side", "label" (the model disagrees), "unfamiliar", "unsure" or "new" (untaught)."""

    reason: str


def _chance_of_label(snapshot: LibrarySnapshot, regions: np.ndarray) -> np.ndarray:
    """Return the model's probability for each frame's stored region, or NaN where it cannot give one."""
    head, column = snapshot.engine.heads.region, snapshot.columns["region"]
    classes = [snapshot.regions.label(name) for name in head.classes] if head else []
    names = [*map(snapshot.regions.find, column.values)]
    allows = np.array(
        [[name is not None and name in (c.name, c.parent) for c in classes] for name in names], bool
    )
    allowed = allows.reshape(len(names), len(classes))[column.codes]
    return np.where(allowed.any(axis=1), (regions[:, : len(classes)] * allowed).sum(axis=1), np.nan)


def _uncertainty(snapshot: LibrarySnapshot) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance that something about each frame is wrong, and whether its label is doubted."""
    heads, outputs = snapshot.engine.heads, snapshot.vectors.outputs
    labelled = snapshot.columns["region"].codes > 0
    if not (heads.region or heads.can.recognise_concepts):
        return np.where(labelled, 0.01, 1.0), np.zeros(len(snapshot), bool)
    regions, learnt = outputs.regions, heads.concepts.learnt(outputs)
    backed = _chance_of_label(snapshot, regions)
    region = np.where(np.isnan(backed), regions.max(axis=1), backed)
    findings = np.where(
        snapshot.columns["wordings"].codes > 0, 1, np.maximum(learnt, 1 - learnt).prod(axis=1)
    )
    disputed = (backed < 0.5) & ~snapshot.flagged
    # A stored region that the model agrees with is seldom worth a person's time.
    uncertainty = 1 - np.where(backed >= 0.5, 1 - 0.1 * (1 - region), region) * findings
    return np.where(snapshot.flagged, _UNFAMILIAR_DOUBT, uncertainty), disputed


def _worth_asking(
    snapshot: LibrarySnapshot, uncertainty: np.ndarray, open_: np.ndarray, count: int
) -> list[int]:
    """Doubt alone would fill the list with one hard video, and teaches no better than chance."""
    # The jitter spreads the candidates over the archive where all are equally doubtful.
    rows = top_k(uncertainty + 1e-6 * (snapshot.ids * 0.6180339887 % 1), max(_CANDIDATES, count), open_)
    if not len(rows) or not count:
        return []
    answered = np.flatnonzero(snapshot.columns["checked"].codes)[-_REMEMBERED:]
    features = snapshot.store.features(snapshot.ids[np.r_[rows, answered]].tolist())[
        :, : snapshot.engine.heads.width
    ]
    plain = l2_normalize(Standardiser.fit(features)(features)).astype(np.float32)
    picks = rows[
        select_informative(plain[: len(rows)], plain[len(rows) :], uncertainty[rows], count)
    ].tolist()
    return sorted(picks, key=lambda row: -uncertainty[row])


def queue(snapshot: LibrarySnapshot, count: int) -> list[Prompt]:
    """A wrong side is a safety fault, so those frames come before all others."""
    check_count("count", count)
    uncertainty, disputed = _uncertainty(snapshot)
    sides = top_k(uncertainty, count, snapshot.region_columns.wrong_side).tolist()
    open_ = snapshot.legible & (snapshot.columns["checked"].codes == 0) & ~snapshot.region_columns.wrong_side
    unsure = "unsure" if snapshot.engine.heads.can.recognise_concepts else "new"
    reasons = dict.fromkeys(sides, "side") | {
        row: "unfamiliar" if snapshot.flagged[row] else "label" if disputed[row] else unsure
        for row in _worth_asking(snapshot, uncertainty, open_, count - len(sides))
    }
    return [Prompt(**vars(entry(snapshot, row)), reason=reason) for row, reason in reasons.items()]
