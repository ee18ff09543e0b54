"""The sites as the coordinator sees them: it asks all of them one question, and adds up the answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from entrep.fitting.moments import Moments
from entrep.fitting.standardise import Standardiser
from entrep.training.export.graphs import ImageGraph

NO_FOLD = -1


@dataclass(frozen=True)
class Pca:
    """Principal components of standardised features: `directions`, by falling sum of `squares`."""

    count: int
    standardise: Standardiser
    squares: np.ndarray
    directions: np.ndarray

    @classmethod
    def of(cls, moments: Moments) -> "Pca":
        return cls(moments.count, moments.standardiser(), *moments.pca())


@dataclass(frozen=True)
class SharedEncoder:
    """A graph that every site has run, and its features' moments: in one part, or one for each fold."""

    name: str
    graph: ImageGraph
    parts: Sequence[Moments]

    @cached_property
    def pca(self) -> Pca:
        return Pca.of(Moments.joined(self.parts))

    @cached_property
    def pca_without(self) -> dict[int, Pca]:
        """The PCA without each fold that holds some frames but not all."""
        folds = [fold for fold, part in enumerate(self.parts) if 0 < part.count < self.pca.count]
        return {fold: Pca.of(without(self.parts, fold)) for fold in folds}


def without(parts: Sequence[Moments], fold: int) -> Moments:
    return Moments.joined(part for number, part in enumerate(parts) if number != fold)


class Sites(ABC):
    @abstractmethod
    def ask(self, question: str, **arguments: object) -> list[Any]:
        """Return each site's answer, always in the same order. A question is a method of `Site`."""

    def total(self, question: str, **arguments: object) -> list[Any]:
        """Add up answers that are lists of numbers and arrays."""
        answers = zip(*self.ask(question, **arguments), strict=True)
        return [np.sum(terms, axis=0, dtype=np.float64) for terms in answers]

    def moments(self, question: str, **arguments: object) -> Moments:
        return Moments.joined(Moments(**answer) for answer in self.ask(question, **arguments))

    def view(self, name: str, graph: ImageGraph, folds: Sequence[int] = (NO_FOLD,)) -> SharedEncoder:
        self.ask("encode", view=name, graph=graph.content, info=graph.info.model_dump())
        return SharedEncoder(name, graph, [self.moments("moments", view=name, fold=fold) for fold in folds])
