"""Refit the region or the type head on more labels, which may add classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from entrep.core.labels import LabelSet
from entrep.fitting.lessons.residual import PcaBasis, fit_residual
from entrep.fitting.logistic import class_loss
from entrep.model.heads.classifier import Classifier, EnsembleMember
from entrep.model.heads.linear import log_softmax


@dataclass(frozen=True)
class RefittedClassifier:
    """`allowed` marks the classes that each frame's label allows. `out_of_fold` are probabilities."""

    head: Classifier
    allowed: np.ndarray
    out_of_fold: np.ndarray


def region_classes(old: Sequence[str], given: Sequence[str | None], labels: LabelSet) -> list[str]:
    """Return the old classes, and then those that the labels add.

    A side is learnt only beside the other one: from left ears alone, every ear would be called left.
    Until then, and where no label gives a side, the organ is a class of its own.
    """
    named = {*old, *filter(None, given)}
    new = [c.name for c in labels.classes if c.name in named and (c.mirror or c.name) in named]
    organ = {label.name: label.organ for label in labels.classes}
    classes = list(dict.fromkeys([*old, *(name for name in new if organ[name] not in old)]))
    covered = {organ.get(name, name) for name in classes}
    return classes + sorted({organ.get(name, name) for name in named} - covered)


def allowed_classes(classes: Sequence[str], given: Sequence[str | None], labels: LabelSet) -> np.ndarray:
    organ = {label.name: label.organ for label in labels.classes}

    def allows(name: str | None) -> list[bool]:
        if name is None or name in classes:
            return [name == candidate for candidate in classes]
        return [organ.get(name, name) == organ.get(candidate, candidate) for candidate in classes]

    return np.array([*map(allows, given)], bool).reshape(len(given), len(classes))


def teach(
    old: Classifier | None,
    classes: Sequence[str],
    allowed: np.ndarray,
    features: np.ndarray,
    basis: PcaBasis,
    folds: np.ndarray,
) -> RefittedClassifier | None:
    """Return None where there is no old head, and the labels do not name two classes."""
    if old is None and allowed.any(axis=0).sum() < 2:
        return None
    old = old and replace(old, classes=tuple(classes))
    offset = old.log_probabilities(features) if old else np.zeros(allowed.shape)
    fit = fit_residual(basis, offset, class_loss(allowed), allowed.sum(axis=1) > 0, folds)
    if old:
        head = replace(old, correction=fit.head)
    else:
        head = Classifier(tuple(classes), (EnsembleMember(0, fit.head, 1.0),), 1.0 if fit.validated else None)
    return RefittedClassifier(head, allowed, np.exp(log_softmax(fit.out_of_fold)))
