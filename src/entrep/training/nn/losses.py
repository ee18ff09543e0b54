"""Focal loss, a hierarchical loss and InfoNCE. Frames whose label is unknown add nothing."""

import torch
from torch import Tensor
from torch.nn import functional

from entrep.fitting.tasks import UNKNOWN


def focal(logits: Tensor, targets: Tensor, gamma: float = 0, smoothing: float = 0) -> Tensor:
    """Focal loss: the mean of (1 − p)^γ times the cross-entropy. Ours adds label smoothing."""
    loss = functional.cross_entropy(
        logits, targets, ignore_index=UNKNOWN, reduction="none", label_smoothing=smoothing
    )
    if gamma:
        probability = logits.softmax(dim=1).gather(1, targets.clamp(min=0)[:, None])[:, 0]
        loss = loss * (1 - probability).clamp(min=1e-6) ** gamma
    return loss.mean()


def organ_loss(logits: Tensor, targets: Tensor, organs: Tensor) -> Tensor:
    """Cross-entropy of the organ, whose probability is the sum of its classes'."""
    siblings = organs[targets.clamp(min=0)][:, None] == organs
    loss = logits.logsumexp(dim=1) - logits.masked_fill(~siblings, -torch.inf).logsumexp(dim=1)
    return (loss * (targets != UNKNOWN)).mean()


def info_nce(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Symmetric InfoNCE: row i of `first` and row i of `second` are the positive pair."""
    logits = functional.normalize(first) @ functional.normalize(second).T / temperature
    targets = torch.arange(len(logits), device=logits.device)
    return (functional.cross_entropy(logits, targets) + functional.cross_entropy(logits.T, targets)) / 2
