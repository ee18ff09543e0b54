"""Smooth a video's regions over time: a scope does not jump from one ear to the other between two frames.

Viterbi decoding cuts the video into runs of one region, where each change of region has a cost. A run's
frames then share their mean probabilities. A mean, unlike a product, gives no confidence for mere repetition.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from entrep.core.labels import Label

# In nats. A second of video costs -log(probability) of its region, so at most 3.9.
_MIN_PROBABILITY, _SIDE_COST, _ORGAN_COST = 0.02, 6.0, 1.5
# After this long with nothing readable, the scope may be anywhere.
_WITHDRAWN_SECONDS = 2.0

Interval = tuple[float, float]


def _change_costs(classes: Sequence[Label]) -> np.ndarray:
    """A change of state, such as the cords opening, is free."""
    sides = np.array([[a.mirror == b.name != a.name for b in classes] for a in classes])
    organs = np.array([[a.organ != b.organ for b in classes] for a in classes])
    return np.where(sides, _SIDE_COST, _ORGAN_COST * organs)


def _viterbi(costs: np.ndarray, changes: np.ndarray, nearness: np.ndarray) -> list[int]:
    total, steps = costs[0], []
    for cost, weight in zip(costs[1:], nearness, strict=True):
        options = total[:, None] + weight * changes
        steps.append(options.argmin(axis=0))
        total = options.min(axis=0) + cost
    path = [int(total.argmin())]
    for step in reversed(steps):
        path.append(int(step[path[-1]]))
    return path[::-1]


def _runs(path: Sequence[int], nearness: np.ndarray) -> Iterator[slice]:
    cuts = (n for n in range(1, len(path)) if path[n] != path[n - 1] or not nearness[n - 1])
    return (slice(*ends) for ends in pairwise([0, *cuts, len(path)]))


def _are_pages(spans: Sequence[Sequence[Interval]]) -> bool:
    """A TIFF's pages are stored as a video of one a second, but are stills in no order."""
    return all(len(own) == 1 and own[0][1] - own[0][0] == 1 for own in spans)


def smooth_regions(
    probabilities: np.ndarray,
    spans: Sequence[Sequence[Interval]],
    classes: Sequence[Label],
    corrected: Mapping[int, int],
) -> np.ndarray:
    """Take and return keyframes × classes. `spans` are the intervals that each keyframe stands for.

    `corrected` maps keyframes to the classes that people gave them. Such a side holds for the whole run.
    """
    if _are_pages(spans):
        return probabilities
    timeline = sorted((start, end, keyframe) for keyframe, own in enumerate(spans) for start, end in own)
    starts, ends, keyframes = map(np.array, zip(*timeline, strict=True))
    seconds, by_span = np.maximum(ends - starts, 0.01), probabilities[keyframes]
    nearness = np.clip(1 - (starts[1:] - ends[:-1]) / _WITHDRAWN_SECONDS, 0, 1)
    costs = -seconds[:, None] * np.log(np.maximum(by_span, _MIN_PROBABILITY))
    path = _viterbi(costs, _change_costs(classes), nearness)
    for run in _runs(path, nearness):
        by_span[run] = np.average(by_span[run], axis=0, weights=seconds[run])
        region, positions = classes[path[run.start]], range(run.start, run.stop)
        given = {n: corrected[keyframes[n]] for n in positions if keyframes[n] in corrected}
        sides = [n for n in given if region.mirror and classes[given[n]].name in (region.name, region.mirror)]
        for n in positions if sides else ():
            by_span[n] = np.arange(len(classes)) == given[min(sides, key=lambda other: abs(other - n))]
    totals = np.zeros_like(probabilities)
    np.add.at(totals, keyframes, seconds[:, None] * by_span)
    return totals / np.bincount(keyframes, seconds)[:, None]
