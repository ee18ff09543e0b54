"""A patch head for the findings, which are often small. It joins the linear head as a product of experts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.fitting.findings import UNLABELLED, Block, calibrate_findings, finding_loss, prior_log_odds
from entrep.fitting.patch_head import MIN_FRAMES, SHARES, PatchHeadTrainer, PatchTask
from entrep.model.heads.linear import Linear


@dataclass(frozen=True)
class Patches:
    """`tokens` has an array a view, or none for no patch head. `pooling` holds the units fitted so far."""

    tokens: Sequence[np.ndarray] = ()
    pooling: Linear | None = None
    seed: int = 0


@dataclass(frozen=True)
class FindingsHead:
    """`head` reads the features and then the units of `pooling`. `out_of_fold` are logits."""

    head: Linear
    out_of_fold: np.ndarray | None
    pooling: Linear | None


def _mixture(linear: np.ndarray, patch: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the factors on the two heads' logits that held-out groups prefer."""
    centre = prior_log_odds(labels)
    fits = {s: calibrate_findings(centre, (1 - s) * linear + s * patch, labels) for s in SHARES}
    share = min(fits, key=lambda s: fits[s][1])
    return (1 - share) / fits[share][0], share / fits[share][0]


def with_patch_head(
    linear: FindingsHead, patches: Patches, labels: np.ndarray, blocks: Sequence[Block], folds: np.ndarray
) -> FindingsHead:
    """`labels` is views × frames × outputs. The new units follow those of `patches.pooling`."""
    labelled, centre = (labels != UNLABELLED).any(axis=2), prior_log_odds(labels[0])
    if not patches.tokens or linear.out_of_fold is None or labelled[0].sum() < MIN_FRAMES:
        return linear
    # Many rare outputs need more steps and less decay than a few classes do.
    task = PatchTask(labels, labelled, lambda z, y: finding_loss(z, y)[1], centre, 1000, 8e-3, 0.3)
    trainer = PatchHeadTrainer(patches.tokens, task, patches.seed)
    logits, factors = trainer.out_of_fold(folds), np.zeros((len(centre), 2))
    for columns, _ in blocks:
        factors[columns] = _mixture(linear.out_of_fold[:, columns], logits[:, columns], labels[0][:, columns])
    by_linear, by_patch = factors.T
    if not by_patch.any():
        return linear
    pooling, output = trainer.fit()
    earlier = patches.pooling or Linear(pooling.weight[:0], pooling.bias[:0])
    unread, shift = np.zeros((len(centre), len(earlier.bias))), (1 - by_linear - by_patch) * centre
    weight = np.c_[by_linear[:, None] * linear.head.weight, unread, by_patch[:, None] * output.weight]
    bias = by_linear * linear.head.bias + by_patch * output.bias + shift
    return FindingsHead(
        Linear(weight.astype(np.float32), bias.astype(np.float32)),
        by_linear * linear.out_of_fold + by_patch * logits + shift,
        Linear(np.r_[earlier.weight, pooling.weight], np.r_[earlier.bias, pooling.bias]),
    )
