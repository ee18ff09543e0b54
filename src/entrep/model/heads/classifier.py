"""Soft voting among linear heads, calibrated on out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.model.heads.linear import Linear, log_softmax

_NEW_CLASS_LOG_PRIOR = -3.0


@dataclass(frozen=True)
class EnsembleMember:
    """A head on the features from `start` on, with its share of the vote."""

    start: int
    logits: Linear
    share: float


@dataclass(frozen=True)
class Classifier:
    """`temperature` is None where there was too little to calibrate on.

    `correction` was learnt later, from a library's labels. It may have added classes after the members'.
    """

    classes: tuple[str, ...]
    members: tuple[EnsembleMember, ...]
    temperature: float | None
    correction: Linear | None = None

    def log_probabilities(self, features: np.ndarray) -> np.ndarray:
        votes = [member.logits(features[..., member.start :]) for member in self.members]
        shares = [member.share for member in self.members]
        logs = log_softmax(soft_vote(votes, shares) / (self.temperature or 1))
        if added := len(self.classes) - logs.shape[-1]:
            logs = np.concatenate([logs, np.full((*logs.shape[:-1], added), _NEW_CLASS_LOG_PRIOR)], axis=-1)
        return log_softmax(logs + self.correction(features)) if self.correction else logs

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.exp(self.log_probabilities(features))


def soft_vote(logits: Sequence[np.ndarray], shares: Sequence[float]) -> np.ndarray:
    """Return the logarithm of the weighted mean of the probabilities."""
    return np.logaddexp.reduce([log_softmax(x) + np.log(s) for x, s in zip(logits, shares, strict=True)])
