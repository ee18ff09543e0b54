"""The region and type heads of frozen encoders: logistic regression, and for the region a patch head too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from entrep.fitting.calibration import calibrate_classes
from entrep.fitting.learning_curve import learning_curve
from entrep.fitting.logistic import LogisticRegression
from entrep.fitting.patch_head import MIN_FRAMES, SHARES, PatchHeadTrainer, PatchTask, cross_entropy_gradient
from entrep.fitting.tasks import UNKNOWN, Task
from entrep.fitting.views import ViewFeatures
from entrep.model.heads.linear import Linear
from entrep.model.training_facts import CurvePoint


@dataclass(frozen=True)
class FrozenHead:
    """`head` reads the features and then the units of `patch_pooling`, if that is set.

    The logits are those of each frame as taken, from heads that did not see its group (`out_of_fold`, which
    has a row for the mirror images too, where they are among the views) or its device (`out_of_device`).
    """

    head: Linear
    out_of_fold: np.ndarray
    out_of_device: np.ndarray | None = None
    patch_pooling: Linear | None = None
    learning_curve: tuple[CurvePoint, ...] = ()


def _with_patch_head(
    linear: FrozenHead,
    trainer: PatchHeadTrainer,
    rows: np.ndarray,
    task: Task,
    folds: np.ndarray,
    devices: np.ndarray | None,
) -> FrozenHead:
    """Add the two heads' logits, a product of experts, in the shares that held-out groups prefer."""
    validated = task.validated(folds)
    patch_logits, truth = trainer.out_of_fold(folds)[:, rows], task.targets[0, validated]

    def mixed(linear_part: np.ndarray, patch_part: np.ndarray, share: float) -> np.ndarray:
        return (1 - share) * linear_part + share * patch_part

    def loss(share: float) -> float:
        return calibrate_classes(mixed(linear.out_of_fold[0], patch_logits, share)[validated], truth)[1]

    if not (share := min(SHARES, key=loss)):
        return linear
    pooling, output = trainer.fit()
    weight = np.c_[(1 - share) * linear.head.weight, share * output.weight[rows]]
    by_device = None
    if devices is not None and linear.out_of_device is not None:
        by_device = mixed(linear.out_of_device, trainer.out_of_fold(devices)[:, rows], share)
    head = Linear(weight, mixed(linear.head.bias, output.bias[rows], share))
    out_of_fold = mixed(linear.out_of_fold[:1], patch_logits, share)
    return FrozenHead(head, out_of_fold, by_device, pooling, linear.learning_curve)


def fit_frozen_head(
    task: Task,
    features: ViewFeatures,
    folds: np.ndarray,
    devices: np.ndarray | None = None,
    tokens: Sequence[np.ndarray] = (),
    seed: int = 0,
    auxiliary: int = 0,
    groups: np.ndarray | None = None,
) -> FrozenHead:
    """`devices` numbers each frame's device, for leave-one-device-out. `tokens` has an array a view.

    The head gives no weight to the last `auxiliary` encoders. With `groups`, it gets a learning curve.
    """
    width, features = features.values.shape[2], features.without_auxiliary(auxiliary)
    targets, validated = features.per_view(task.targets), task.validated(folds)
    regression = LogisticRegression(features.values, targets, len(task.classes), features.emphasis)
    l2, logits = regression.choose_l2(folds, validated)
    by_device = None if devices is None else regression.out_of_fold(devices, [l2])[0, 0]
    head = regression.fit(l2)
    head = replace(head, weight=np.pad(head.weight, ((0, 0), (0, width - head.weight.shape[1]))))
    curve = () if groups is None else learning_curve(regression, l2, logits[0], task, folds, groups, seed)
    linear = FrozenHead(head, logits[[not view.camera for view in features.views]], by_device, None, curve)
    if not tokens or validated.sum() < MIN_FRAMES:
        return linear
    # Max pooling forgets where a patch lay, so the patch head takes a class and its mirror partner as one.
    classes = np.arange(len(task.classes))
    merged, rows = np.unique(np.minimum(classes, task.swap or classes), return_inverse=True)
    patch_task = PatchTask(rows[targets], targets != UNKNOWN, cross_entropy_gradient, np.zeros(len(merged)))
    trainer = PatchHeadTrainer(tokens, patch_task, seed)
    return _with_patch_head(linear, trainer, rows, task, folds, devices)
