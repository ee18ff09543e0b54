"""Soft voting among linear heads, calibrated on out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.heads.linear import Linear, held_out
from entrep.heads.logistic import fit_temperature, log_softmax

LEAST_TO_CALIBRATE = 20
_LOG_CHANCE_IF_NEW = -3.0


@dataclass(frozen=True)
class Voter:
    """A head on the features from `start` on, with its share of the vote."""

    start: int
    logits: Linear
    share: float


@dataclass(frozen=True)
class Classifier:
    """`temperature` is None where there was too little to calibrate on.

    `correction` was learnt later, from a library's labels. It may have added classes after the voters'.
    """

    classes: tuple[str, ...]
    voters: tuple[Voter, ...]
    temperature: float | None
    correction: Linear | None = None

    def log_probabilities(self, features: np.ndarray) -> np.ndarray:
        votes = [voter.logits(features[..., voter.start :]) for voter in self.voters]
        logs = log_softmax(vote(votes, [voter.share for voter in self.voters]) / (self.temperature or 1))
        if added := len(self.classes) - logs.shape[-1]:
            logs = np.concatenate([logs, np.full((*logs.shape[:-1], added), _LOG_CHANCE_IF_NEW)], axis=-1)
        return log_softmax(logs + self.correction(features)) if self.correction else logs

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.exp(self.log_probabilities(features))


@dataclass(frozen=True)
class Candidate:
    """One member's heads by where their features start, and the member's out-of-fold logits.

    `out_of_fold` is views × frames × classes, where a view is the frame or its mirror image.
    """

    heads: Sequence[tuple[int, Linear]]
    out_of_fold: np.ndarray


def vote(logits: Sequence[np.ndarray], shares: Sequence[float]) -> np.ndarray:
    """Return the logarithm of the weighted mean of the probabilities."""
    return np.logaddexp.reduce([log_softmax(x) + np.log(s) for x, s in zip(logits, shares, strict=True)])


def predictable(targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Mark the frames to calibrate on, or none if they are too few.

    A frame whose class lies wholly in its own fold cannot be predicted, and would only teach doubt.
    """
    judged = np.zeros(len(targets), bool)
    for held in held_out(folds):
        judged[held] = np.isin(targets[held], targets[~held])
    return judged & (judged.sum() >= LEAST_TO_CALIBRATE)


def _shares(likelihoods: np.ndarray) -> np.ndarray:
    """Fit mixture weights by expectation-maximisation, given members × frames chances of the truth."""
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(200):
        credit = shares[:, None] * (likelihoods + 1e-12)
        # One imagined frame for each member keeps a share from reaching zero.
        counts = (credit / credit.sum(axis=0)).sum(axis=1) + 1
        shares = counts / counts.sum()
    return shares


def elect(
    classes: Sequence[str], candidates: Sequence[Candidate], targets: np.ndarray, folds: np.ndarray
) -> tuple[Classifier, np.ndarray | None]:
    """Calibrate each member, weigh the members, and calibrate their vote.

    Also return the vote's out-of-fold log-probabilities, if there were enough to calibrate on.
    """
    judged = predictable(targets, folds)
    scales, shares = [1.0] * len(candidates), np.full(len(candidates), 1 / len(candidates))
    temperature = joint = None
    if judged.any():
        truth = targets[judged]
        scales = [fit_temperature(c.out_of_fold.mean(axis=0)[judged], truth)[0] for c in candidates]
        members = [
            vote(list(c.out_of_fold / scale), [1 / len(c.out_of_fold)] * len(c.out_of_fold))
            for c, scale in zip(candidates, scales, strict=True)
        ]
        shares = _shares(np.exp([member[judged, truth] for member in members]))
        joint = vote(members, shares.tolist())
        temperature = fit_temperature(joint[judged], truth)[0]
        joint = log_softmax(joint / temperature)
    voters = tuple(
        Voter(start, Linear(head.weight / scale, head.bias / scale), float(share) / len(candidate.heads))
        for candidate, scale, share in zip(candidates, scales, shares, strict=True)
        for start, head in candidate.heads
    )
    return Classifier(tuple(classes), voters, temperature), joint
