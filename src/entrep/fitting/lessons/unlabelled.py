"""Fit what needs no labels to a clinic's own frames: the image vector, and the flag for unfamiliar ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from entrep.fitting.image_vector import fit_whitening, image_vectors
from entrep.fitting.novelty import fit_novelty
from entrep.fitting.views import AS_TAKEN, View, ViewFeatures
from entrep.model.heads.bundle import Heads
from entrep.model.manifest import ImageEncoderInfo

# With fewer frames, the base model's own image vector is as good, and the flag would be raised on most
# others.
MIN_FRAMES = 100
SHRINKAGE = 3.0
_FOLDS, _PASSED = 5, 0.99
_SAME_PATIENT_QUANTILE = 0.9


@dataclass(frozen=True)
class Background:
    """A sample of a library's frames, labelled or not. `patients` is 0 where a frame names none.

    `in_other_camera` holds the first frames' features as a random camera shows them, for a base model only.
    """

    features: np.ndarray
    patients: np.ndarray
    in_other_camera: np.ndarray


def _nearest_of_same_patient(vectors: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Pair frames with their patient's most alike, which is nearly always another view of the same site."""
    same = (patients[:, None] == patients) & (patients > 0) & ~np.eye(len(patients), dtype=bool)
    nearest = np.where(same, vectors @ vectors.T, -np.inf).argmax(axis=1)
    return np.c_[np.arange(len(patients)), nearest][same.any(axis=1)]


def likely_groups(vectors: np.ndarray, patients: np.ndarray, min_cosine: float = -1) -> np.ndarray:
    """Put each frame that names no patient with the one that it is most like, if that is nearly the same."""
    groups = patients.astype(int)
    # A fixed limit means nothing in a space that was fitted without patients.
    limit = (
        max(min_cosine, np.quantile(vectors[:500] @ vectors.T, _SAME_PATIENT_QUANTILE)) if len(groups) else 0
    )
    for row in np.flatnonzero(patients == 0):
        cosines = np.where(groups > 0, vectors @ vectors[row], -2)
        groups[row] = groups[cosines.argmax()] if cosines.max() >= limit else groups.max() + 1
    return groups


def fit_unlabelled(heads: Heads, background: Background, infos: Sequence[ImageEncoderInfo]) -> Heads:
    frames, views, count = background.features, background.in_other_camera, len(background.in_other_camera)
    if len(frames) < MIN_FRAMES or heads.image is None:
        return heads
    vectors = image_vectors(heads.image, frames)
    links = np.r_[
        np.c_[np.arange(count), len(frames) + np.arange(count)],
        _nearest_of_same_patient(vectors, background.patients),
    ]
    # With one video's frames in several folds, none would look new, and the limit would be far too low.
    folds = (
        np.unique(likely_groups(vectors[:count], background.patients[:count]), return_inverse=True)[1]
        % _FOLDS
    )
    both = ViewFeatures([AS_TAKEN, View(1)], np.array([frames[:count], views]), infos)
    novelty = fit_novelty(both, folds, passed=_PASSED)
    return replace(heads, image=fit_whitening(np.r_[frames, views], links, SHRINKAGE), novelty=novelty)
