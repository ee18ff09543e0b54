"""The chance that a frame shows a concept, from its region and from heads that hold within a region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

# Any other rule is a position among the chances that follow the regions'.
ALWAYS, NEVER, UNSEEN = -1, -2, -3


@dataclass(frozen=True)
class Concepts:
    """`rules` gives each concept a rule for each region.

    A frame's `evidence` is its regions' probabilities, then its types', then its findings'.
    """

    regions: int = 1
    rules: Mapping[str, Sequence[int]] = field(default_factory=dict)
    calibrated: bool = False

    def rule(self, concept: str) -> np.ndarray:
        return np.array(self.rules.get(concept, [UNSEEN] * self.regions))

    def seen(self, concept: str) -> np.ndarray:
        """Mark the regions in which the concept can be recognised."""
        return self.rule(concept) >= ALWAYS

    def given_region(self, evidence: np.ndarray, concept: str) -> np.ndarray:
        rule = self.rule(concept)
        learnt = evidence[..., np.where(rule >= 0, self.regions + rule, 0)]
        return np.where(rule >= 0, learnt, rule == ALWAYS)

    def over_regions(self, evidence: np.ndarray, given_region: np.ndarray) -> np.ndarray:
        return (evidence[..., : self.regions] * given_region).sum(axis=-1)

    def chance(self, evidence: np.ndarray, concept: str) -> np.ndarray:
        return self.over_regions(evidence, self.given_region(evidence, concept))

    def learnt(self, evidence: np.ndarray) -> np.ndarray:
        """Return the chance of each thing that was learnt, counted once however many concepts share it."""
        holds = np.zeros((self.regions, evidence.shape[-1] - self.regions), np.float32)
        for rule in self.rules.values():
            for region, position in enumerate(rule):
                if position >= 0:
                    holds[region, position] = 1
        return (
            np.einsum("...r,rc->...c", evidence[..., : self.regions], holds) * evidence[..., self.regions :]
        )
