"""Soft-voting ensembles: calibrate each member, weigh the members, and calibrate their vote."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.fitting.calibration import calibrate_classes
from entrep.fitting.folds import validation_mask
from entrep.model.heads.classifier import Classifier, EnsembleMember, soft_vote
from entrep.model.heads.linear import Linear, log_softmax


@dataclass(frozen=True)
class MemberLogits:
    """One member's heads by where their features start, and the member's out-of-fold logits.

    `out_of_fold` is views × frames × classes, where a view is the frame or its mirror image.
    """

    heads: Sequence[tuple[int, Linear]]
    out_of_fold: np.ndarray


def _shares(likelihoods: np.ndarray) -> np.ndarray:
    """Fit mixture weights by expectation-maximisation. `likelihoods` is members × frames."""
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(200):
        responsibility = shares[:, None] * (likelihoods + 1e-12)
        # A pseudo-count for each member keeps a share from reaching zero.
        counts = (responsibility / responsibility.sum(axis=0)).sum(axis=1) + 1
        shares = counts / counts.sum()
    return shares


def fit_ensemble(
    classes: Sequence[str], candidates: Sequence[MemberLogits], targets: np.ndarray, folds: np.ndarray
) -> tuple[Classifier, np.ndarray | None]:
    """Also return the vote's out-of-fold log-probabilities, if there were enough to calibrate on."""
    validated = validation_mask(targets, folds)
    scales, shares = [1.0] * len(candidates), np.full(len(candidates), 1 / len(candidates))
    temperature = joint = None
    if validated.any():
        truth = targets[validated]
        scales = [calibrate_classes(c.out_of_fold.mean(axis=0)[validated], truth)[0] for c in candidates]
        votes = [
            soft_vote(list(c.out_of_fold / scale), [1 / len(c.out_of_fold)] * len(c.out_of_fold))
            for c, scale in zip(candidates, scales, strict=True)
        ]
        shares = _shares(np.exp([vote[validated, truth] for vote in votes]))
        joint = soft_vote(votes, shares.tolist())
        temperature = calibrate_classes(joint[validated], truth, brier=True)[0]
        joint = log_softmax(joint / temperature)
    members = tuple(
        EnsembleMember(start, Linear(head.weight / scale, head.bias / scale), float(share) / len(c.heads))
        for c, scale, share in zip(candidates, scales, shares, strict=True)
        for start, head in c.heads
    )
    return Classifier(tuple(classes), members, temperature), joint
