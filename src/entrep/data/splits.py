"""Stratified group splits, as in StratifiedGroupKFold, but with unequal shares and a chi-square cost."""

from collections.abc import Hashable, Sequence

import numpy as np

from entrep.core.records import Record


def stratum(record: Record) -> Hashable:
    return record.region, record.type


def stratified_group_split(
    strata: Sequence[Hashable], groups: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Return each frame's part.

    Large groups go first, each to the part where it brings the classes' counts nearest to their
    shares. The error is a chi-square, so rare classes and small parts are not crowded out.
    """
    numbers = {key: number for number, key in enumerate(dict.fromkeys(strata))}
    _, group_of = np.unique(groups, return_inverse=True)
    counts = np.zeros((group_of.max() + 1, len(numbers)))
    np.add.at(counts, (group_of, np.array([numbers[key] for key in strata])), 1)
    targets = np.outer(np.divide(shares, sum(shares)), counts.sum(axis=0))

    rng = np.random.default_rng(seed)
    # The jitter lets a seed change the split even where no two groups have the same size.
    order = np.argsort(-counts.sum(axis=1) * rng.uniform(0.7, 1.3, len(counts)))
    assigned = np.zeros_like(targets)
    part_of = np.zeros(len(counts), int)
    for placed, group in enumerate(order):
        cost = ((counts[group] * (2 * assigned + counts[group])) / targets).sum(axis=1)
        empty = assigned.sum(axis=1) == 0
        if empty.sum() >= len(order) - placed:
            cost[~empty] = np.inf
        best = np.flatnonzero(np.isclose(cost, cost.min()))
        part_of[group] = best[np.argmin(assigned[best].sum(axis=1) / targets[best].sum(axis=1))]
        assigned[part_of[group]] += counts[group]
    return part_of[group_of]


def folds(records: Sequence[Record], groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return each frame's fold. With fewer groups than folds, each group is a fold."""
    return stratified_group_split(
        [stratum(record) for record in records], groups, [1] * min(count, len(set(groups))), seed
    )
