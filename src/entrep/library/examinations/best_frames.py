"""Sort an examination's frames by region, and rank each region's by sharpness, exposure and confidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from entrep.core.labels import Label
from entrep.imaging.decode import decode
from entrep.imaging.near_duplicates import signature
from entrep.imaging.quality import exposure, fine_detail
from entrep.library.query.region_columns import Placement
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.changes import Change
from entrep.library.storage.contents import stored_thumbnail
from entrep.library.storage.store import CHOICE, DESCRIPTIONS, Frame

# Two frames show one view if their coarse detail has this correlation.
_SAME_VIEW = 0.6
# A copy has at least such a correlation with its original, and less than such a share of its fine detail.
# The open and the closed cords of one video lie just outside these limits.
_COPY_LIMITS = (0.98, 1.0), (0.94, 0.8), (_SAME_VIEW, 0.55)
# Going from 80% to 99% sure is worth as much as twice the detail.
_CONFIDENCE_WEIGHT, _CERTAIN = 0.22, 0.995
_MAX_CACHED = 10_000


@dataclass(frozen=True)
class _Quality:
    detail: float
    exposure: float
    signature: np.ndarray


@dataclass(frozen=True)
class PlacedFrame:
    frame: Frame
    row: int
    placement: Placement


def _quality(snapshot: LibrarySnapshot, frame: int) -> _Quality:
    """It is measured on the thumbnail, which every frame has, also where its original is missing."""
    if (quality := snapshot.by_frame.get(frame)) is None:
        view = decode(stored_thumbnail(snapshot.store, frame), f"The thumbnail of frame {frame}")
        if len(snapshot.by_frame) >= _MAX_CACHED:
            snapshot.by_frame.clear()
        quality = snapshot.by_frame[frame] = _Quality(fine_detail(view), exposure(view), signature(view))
    return quality


def _score(placement: Placement, quality: _Quality) -> float:
    probability = np.clip(placement.probability, 1 - _CERTAIN, _CERTAIN) if placement.guessed else _CERTAIN
    log_odds = log(probability / (1 - probability))
    return log(quality.detail + 1e-6) + 2 * log(quality.exposure + 1e-6) + _CONFIDENCE_WEIGHT * log_odds


def _outdone(regions: Sequence[Label | None], qualities: Sequence[_Quality]) -> tuple[np.ndarray, np.ndarray]:
    """Mark the frames that have a sharper view in their own region, and the blurred copies of another's.

    Blur can change the model's answer or its confidence, and a blurred copy would then be alone elsewhere.
    """
    detail, lit = np.array([(quality.detail, quality.exposure) for quality in qualities]).T
    signatures = np.array([quality.signature for quality in qualities])
    names, organs = np.array([(label.name, label.organ) if label else ("", "") for label in regions]).T
    # Each row is a frame, and each column one that may outdo it. Noise must not let a dark frame do so.
    correlations, same_region = signatures @ signatures.T, names[:, None] == names
    same_view = (detail[:, None] < detail) & (lit > 0.8 * lit[:, None]) & (correlations >= _SAME_VIEW)
    is_copy = (names[:, None] == organs) & (names != "")  # It only lacks the side that the sharper one has.
    for correlation, share in _COPY_LIMITS:
        is_copy |= (correlations >= correlation) & (detail[:, None] < share * detail)
    return (same_view & same_region).any(axis=1), (same_view & is_copy & ~same_region).any(axis=1)


def by_region(
    snapshot: LibrarySnapshot, frames: Sequence[Frame], changes: Sequence[Change]
) -> dict[str | None, list[PlacedFrame]]:
    """Each region's best frame comes first, unless a person chose another. None holds those of no region.

    `changes` are the frames' active ones.
    """
    if not frames:
        return {}
    rows = [snapshot.row(frame.id) for frame in frames]
    placed = [*map(PlacedFrame, frames, rows, map(snapshot.region_columns.placement, rows))]
    qualities = [_quality(snapshot, frame.id) for frame in frames]
    labels = [snapshot.regions.label(shown) if (shown := p.placement.shown) else None for p in placed]
    outdone, misplaced = _outdone(labels, qualities)
    choices = {change.frame: change.id for change in reversed(changes) if change.kind == CHOICE}

    def rank(n: int) -> tuple[object, ...]:
        frame, placement = frames[n], placed[n].placement
        usable = not outdone[n], snapshot.legible[rows[n]], not snapshot.region_columns.wrong_side[rows[n]]
        return choices.get(frame.id, 0), usable, not placement.guessed, _score(placement, qualities[n])

    regions = defaultdict(list)
    for n in sorted(range(len(frames)), key=rank, reverse=True):
        is_set_aside = misplaced[n] and not placed[n].placement.recorded and frames[n].id not in choices
        regions[None if is_set_aside else placed[n].placement.shown].append(placed[n])
    for organ in [*filter(None, regions)]:
        # Once both sides have a frame, those of an unsure side are not needed, unless someone wrote on them.
        parts, facts = (
            snapshot.regions.parts(organ),
            {name for p in regions[organ] for name in p.frame.record},
        )
        if parts and regions.keys() >= {*parts} and not facts & {"checked", *DESCRIPTIONS}:
            regions[None] += regions.pop(organ)
    return dict(regions)
