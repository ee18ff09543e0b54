"""Fit the region, the type and the findings across sites."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from entrep.cluster.federation.descent import PULL, STRETCHES, ballots, fit_linear
from entrep.cluster.federation.site import FINDINGS
from entrep.cluster.federation.sites import NO_FOLD, Sites, View
from entrep.core.progress import note
from entrep.fitting.concepts import Described, Sighting, choose_outputs
from entrep.heads import findings, logistic
from entrep.heads.classifier import LEAST_TO_CALIBRATE, Classifier, Voter
from entrep.heads.concepts import Concepts
from entrep.heads.linear import Linear
from entrep.language.parser import Parser

_STEPS_A_MEMBER = 5


@dataclass(frozen=True)
class Candidate:
    """One member: the view that the model keeps, and for each fold one that did not learn from it."""

    kept: View
    by_fold: Sequence[View]


def _scaled(head: Linear, factor: float) -> Linear:
    return Linear(head.weight * factor, head.bias * factor)


def _every_share(members: int) -> np.ndarray:
    steps = _STEPS_A_MEMBER * members
    return (
        np.array([np.diff([0, *cuts, steps]) for cuts in combinations(range(1, steps), members - 1)]) / steps
    )


def fit_classifier(
    sites: Sites, task: str, classes: Sequence[str], counts: np.ndarray, members: Sequence[Candidate]
) -> tuple[Classifier, dict[str, float]]:
    """Choose each member's penalty and scale, and then their shares. `counts` is folds × classes."""
    judged = counts < counts.sum(axis=0)  # A class that lies wholly in one fold cannot be predicted there.
    validated = counts[judged].sum() >= LEAST_TO_CALIBRATE

    def judge(voting: list[Any], shares: np.ndarray) -> list[np.ndarray]:
        losses, right = sites.total(
            "judge_classes", task=task, members=voting, shares=shares, stretches=STRETCHES, judged=judged
        )
        return [losses + PULL, right]

    heads, chosen = [], []
    for member in members:
        strength, stretch = logistic.UNVALIDATED_STRENGTH, 1.0
        if validated:
            trials = ballots(sites, member.by_fold, task, len(classes), logistic.STRENGTHS)
            losses = np.array([judge([trial], np.ones((1, 1)))[0][0] for trial in trials])
            best, at = np.unravel_index(losses.argmin(), losses.shape)
            strength, stretch = logistic.STRENGTHS[best], float(STRETCHES[at])
            chosen.append([own | {"head": _scaled(own["head"], stretch)} for own in trials[best]])
        [[head]] = fit_linear(sites, member.kept, task, len(classes), [NO_FOLD], [strength])
        heads.append(_scaled(head, stretch))

    shares, temperature, figures = np.full(len(members), 1 / len(members)), None, {}
    if validated:
        losses, right = judge(chosen, every := _every_share(len(members)))
        best, at = np.unravel_index(losses.argmin(), losses.shape)
        shares, temperature = every[best], float(1 / STRETCHES[at])
        figures["accuracy"] = float(right[best] / counts[judged].sum())
    else:
        note(f"The {task} head gives no probabilities: there are too few frames or groups to calibrate it.")
    starts = np.cumsum([0, *(member.kept.graph.info.width for member in members)]).tolist()
    return Classifier(tuple(classes), tuple(map(Voter, starts, heads, shares.tolist())), temperature), figures


def _sightings(sites: Sites, frames: Described) -> dict[str, Sighting]:
    """Two concepts were always named together if that holds at every site."""
    seen = defaultdict(list)
    for number, answer in enumerate(sites.ask("sightings", typed_regions=frames.typed_regions)):
        for concept, own in answer.items():
            seen[concept].append(Sighting(own["regions"], own["groups"], (number, own["key"])))
    return {
        concept: Sighting(
            np.any([own.regions for own in parts], axis=0),
            sum(own.groups for own in parts),
            tuple(own.key for own in parts if own.groups),
        )
        for concept, parts in seen.items()
    }


def fit_concepts(
    sites: Sites, parser: Parser, frames: Described, first: Candidate, calibrated: bool
) -> tuple[Concepts, Linear | None]:
    """`frames` gives only the classes."""
    rules, outputs = choose_outputs(parser, frames, _sightings(sites, frames))
    head, validated = None, True
    if outputs:
        present, judged, by_fold = sites.total("choose_findings", outputs=outputs, folds=len(first.by_fold))
        centre = np.log((present + 1) / (judged - present + 1))
        strength, stretch = findings.UNVALIDATED_STRENGTH, 1.0
        if validated := bool(by_fold.sum() >= LEAST_TO_CALIBRATE and (by_fold > 0).sum() > 1):
            losses = PULL + [
                sites.total("judge_findings", ballot=own, centre=centre, stretches=STRETCHES)[0]
                for own in ballots(sites, first.by_fold, FINDINGS, len(outputs), findings.STRENGTHS)
            ]
            best, at = np.unravel_index(losses.argmin(), losses.shape)
            strength, stretch = findings.STRENGTHS[best], float(STRETCHES[at])
        [[plain]] = fit_linear(sites, first.kept, FINDINGS, len(outputs), [NO_FOLD], [strength])
        head = Linear(stretch * plain.weight, (centre + stretch * (plain.bias - centre)).astype(np.float32))
    return Concepts(max(len(frames.labels), 1), rules, calibrated and validated), head
