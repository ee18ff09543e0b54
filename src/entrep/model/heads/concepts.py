"""A concept's probability: its probability given each region, marginalised over the regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from entrep.core.method_cache import cached_method
from entrep.model.heads.outputs import HeadOutputs

# Any other rule is a position in `HeadOutputs.conditional`.
ALWAYS, NEVER, UNSEEN = -1, -2, -3
# The assumed probability that a report names a finding that the frame shows. Reports alone cannot tell it.
MENTIONED = 0.8
# It joins a finding to its own grade, side or site. That concept's probability is conditional on the finding.
DETAIL = "|"


def with_detail(concept: str, detail: str) -> str:
    return f"{concept}{DETAIL}{detail}"


def by_rule(outputs: HeadOutputs, rule: np.ndarray) -> np.ndarray:
    """Return a concept's probability in each region, given its rule for each."""
    probabilities = np.full_like(outputs.regions, rule == ALWAYS, np.float32)
    probabilities[..., rule >= 0] = outputs.conditional[..., rule[rule >= 0]]
    return probabilities


@dataclass(frozen=True)
class Concepts:
    """`rules` gives each concept a rule for each region."""

    regions: int = 1
    rules: Mapping[str, Sequence[int]] = field(default_factory=dict)
    calibrated: bool = False

    def rule(self, concept: str) -> np.ndarray:
        return np.array(self.rules.get(concept, [UNSEEN] * self.regions))

    def seen(self, concept: str) -> np.ndarray:
        """Mark the regions in which the concept can be recognised."""
        return self.rule(concept) >= ALWAYS

    @cached_property
    def has_details(self) -> bool:
        return any(DETAIL in concept for concept in self.rules)

    def over_regions(self, outputs: HeadOutputs, given_region: np.ndarray) -> np.ndarray:
        return np.einsum("...r,...r->...", outputs.regions, given_region)

    def probability(self, outputs: HeadOutputs, concept: str) -> np.ndarray:
        return self.over_regions(outputs, by_rule(outputs, self.rule(concept)))

    @cached_method(1)
    def _applies(self, width: int) -> np.ndarray:
        """Mark, for each region, the conditional outputs that were learnt in it."""
        applies = np.zeros((self.regions, width), np.float32)
        for concept, rule in self.rules.items():
            for region, position in enumerate(rule):
                if position >= 0 and DETAIL not in concept:
                    applies[region, position] = 1
        return applies

    def learnt(self, outputs: HeadOutputs) -> np.ndarray:
        """Return each conditional output's marginal probability, once however many concepts share it.

        That of a finding's detail is 0, since it means nothing without the finding.
        """
        applies = self._applies(outputs.conditional.shape[-1])
        in_region = np.empty_like(outputs.conditional)
        return np.einsum("...r,rc->...c", outputs.regions, applies, out=in_region) * outputs.conditional
