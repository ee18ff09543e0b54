"""Learning curves: a linear head's held-out accuracy against the number of groups that it is fitted on."""

import numpy as np

from entrep.data.splits import stratified_group_split
from entrep.fitting.folds import fold_masks
from entrep.fitting.logistic import LogisticRegression
from entrep.fitting.tasks import Task
from entrep.model.training_facts import CurvePoint

# Nested subsets of an eighth, a quarter, a half and all. The first three together cost less than one fit.
_PARTS = (1, 1, 2, 4)


def learning_curve(
    regression: LogisticRegression,
    l2: float,
    out_of_fold: np.ndarray,
    task: Task,
    folds: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> tuple[CurvePoint, ...]:
    """`out_of_fold` is frames × classes, from cross-validation with `l2`, and gives the last point.

    There is no curve if a fold has too few training groups to divide.
    """
    truth, validated = task.targets[0], task.validated(folds)
    masks = [(task.labelled & ~test, validated & test) for test in fold_masks(folds)]
    if not validated.any() or min(len(set(groups[train])) for train, _ in masks) < len(_PARTS):
        return ()
    sizes, correct = np.zeros((len(_PARTS), 2)), np.zeros(len(_PARTS))
    for train, test in masks:
        part = np.full(len(truth), len(_PARTS))
        part[train] = stratified_group_split(truth[train].tolist(), groups[train], _PARTS, seed)
        for step in range(len(_PARTS)):
            subset, logits = part <= step, out_of_fold
            if step < len(_PARTS) - 1:
                # The loss is a sum, so the whole penalty would leave a small subset nothing but its bias.
                logits = regression.logits_after(subset, l2 * subset.sum() / train.sum())
            sizes[step] += len(set(groups[subset])), subset.sum()
            correct[step] += (logits.argmax(axis=1) == truth)[test].sum()
    points = zip(sizes / len(masks), correct / validated.sum(), strict=True)
    return tuple(CurvePoint(groups=size[0], frames=size[1], accuracy=accuracy) for size, accuracy in points)
