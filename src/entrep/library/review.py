"""Choose the frames that most need a person's eye."""

from dataclasses import dataclass

import numpy as np

from entrep.core.errors import check_count
from entrep.heads.linear import Standardiser, unit
from entrep.library.entries import Entry, entry
from entrep.library.shelf import Shelf
from entrep.search.informative import informative
from entrep.search.order import best

_CANDIDATES, _REMEMBERED = 1000, 500
_UNFAMILIAR_DOUBT = 0.5


@dataclass(frozen=True, kw_only=True)
class Prompt(Entry):
    """`reason` is "side", "label" (the model disagrees), "unfamiliar", "unsure" or "new" (untaught)."""

    reason: str


def _chance_of_label(shelf: Shelf, regions: np.ndarray) -> np.ndarray:
    """Return the model's probability for each frame's stored region, or NaN where it cannot give one."""
    head, column = shelf.engine.heads.region, shelf.columns["region"]
    classes = [shelf.regions.label(name) for name in head.classes] if head else []
    names = [*map(shelf.regions.find, column.values)]
    allows = np.array(
        [[name is not None and name in (c.name, c.parent) for c in classes] for name in names], bool
    )
    allowed = allows.reshape(len(names), len(classes))[column.codes]
    return np.where(allowed.any(axis=1), (regions[:, : len(classes)] * allowed).sum(axis=1), np.nan)


def _doubts(shelf: Shelf) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance that something about each frame is wrong, and whether its label is doubted."""
    heads, evidence = shelf.engine.heads, shelf.vectors.evidence
    labelled = shelf.columns["region"].codes > 0
    if heads.zero_shot or not (heads.region or heads.concepts.rules):
        return np.where(labelled, 0.01, 1.0), np.zeros(len(shelf), bool)
    regions, learnt = evidence[:, : heads.concepts.regions], heads.concepts.learnt(evidence)
    backed = _chance_of_label(shelf, regions)
    region = np.where(np.isnan(backed), regions.max(axis=1), backed)
    findings = np.where(shelf.columns["wordings"].codes > 0, 1, np.maximum(learnt, 1 - learnt).prod(axis=1))
    disputed = (backed < 0.5) & ~shelf.flagged
    # A stored region that the model agrees with is seldom worth a person's time.
    doubts = 1 - np.where(backed >= 0.5, 1 - 0.1 * (1 - region), region) * findings
    return np.where(shelf.flagged, _UNFAMILIAR_DOUBT, doubts), disputed


def _worth_asking(shelf: Shelf, doubts: np.ndarray, open_: np.ndarray, count: int) -> list[int]:
    """Doubt alone would fill the list with one hard video, and teaches no better than chance."""
    # The jitter spreads the candidates over the archive where all are equally doubtful.
    rows = best(doubts + 1e-6 * (shelf.ids * 0.6180339887 % 1), max(_CANDIDATES, count), open_)
    if not len(rows) or not count:
        return []
    answered = np.flatnonzero(shelf.columns["checked"].codes)[-_REMEMBERED:]
    features = shelf.store.features(shelf.ids[np.r_[rows, answered]].tolist())[:, : shelf.engine.heads.width]
    plain = unit(Standardiser.fit(features)(features)).astype(np.float32)
    picks = rows[informative(plain[: len(rows)], plain[len(rows) :], doubts[rows], count)].tolist()
    return sorted(picks, key=lambda row: -doubts[row])


def queue(shelf: Shelf, count: int) -> list[Prompt]:
    """A wrong side is a safety fault, so those frames come before all others."""
    check_count("count", count)
    doubts, disputed = _doubts(shelf)
    sides = best(doubts, count, shelf.wrong_side).tolist()
    open_ = shelf.legible & (shelf.columns["checked"].codes == 0) & ~shelf.wrong_side
    unsure = "new" if shelf.engine.heads.zero_shot or not shelf.engine.heads.concepts.rules else "unsure"
    reasons = dict.fromkeys(sides, "side") | {
        row: "unfamiliar" if shelf.flagged[row] else "label" if disputed[row] else unsure
        for row in _worth_asking(shelf, doubts, open_, count - len(sides))
    }
    return [Prompt(**vars(entry(shelf, row)), reason=reason) for row, reason in reasons.items()]
