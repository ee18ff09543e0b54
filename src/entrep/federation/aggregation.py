"""The sites as the coordinator sees them: it asks all of them one question, and adds up the answers."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from entrep.fitting.moments import Moments

NO_FOLD = -1


def quantile(counts: np.ndarray, edges: np.ndarray, share: float) -> float:
    """Return the upper edge of the histogram's bin that holds the quantile."""
    return float(edges[1 + np.searchsorted(np.cumsum(counts), share * counts.sum())])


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
