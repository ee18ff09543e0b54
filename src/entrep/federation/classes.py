"""Fit the region, the type and the findings across sites."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from entrep.core.progress import note
from entrep.federation.aggregation import NO_FOLD, Sites
from entrep.federation.components import SharedEncoder
from entrep.federation.descent import calibrate_trials, fit_fold_heads, fit_linear
from entrep.federation.site import FINDINGS
from entrep.fitting import findings, logistic
from entrep.fitting.concepts import ConceptSupport, DescribedFrames, choose_outputs
from entrep.fitting.folds import MIN_FRAMES_TO_CALIBRATE
from entrep.language.parser import Parser
from entrep.model.heads.classifier import Classifier, EnsembleMember
from entrep.model.heads.concepts import Concepts
from entrep.model.heads.linear import Linear

_STEPS_A_MEMBER = 5


@dataclass(frozen=True)
class FederatedMember:
    """One member: the encoder that the model keeps, and for each fold one that did not learn from it."""

    kept: SharedEncoder
    by_fold: Sequence[SharedEncoder]


def _scaled(head: Linear, factor: float) -> Linear:
    return Linear(head.weight * factor, head.bias * factor)


def _share_grid(members: int) -> np.ndarray:
    steps = _STEPS_A_MEMBER * members
    splits = combinations(range(1, steps), members - 1)
    return np.array([np.diff([0, *cuts, steps]) for cuts in splits]) / steps


def fit_classifier(
    sites: Sites, task: str, classes: Sequence[str], counts: np.ndarray, members: Sequence[FederatedMember]
) -> tuple[Classifier, dict[str, float]]:
    """Choose each member's penalty and scale, and then their shares. `counts` is folds × classes."""
    mask = counts < counts.sum(axis=0)  # A class that lies wholly in one fold cannot be predicted there.
    validated = counts[mask].sum() >= MIN_FRAMES_TO_CALIBRATE
    validate = partial(sites.total, "validate_classes", task=task, mask=mask)

    heads, chosen = [], []
    for member in members:
        l2, scale = logistic.DEFAULT_L2, 1.0
        if validated:
            trials = fit_fold_heads(sites, member.by_fold, task, len(classes), logistic.L2_GRID)
            curves = (validate(members=[trial], shares=np.ones((1, 1)))[0][0] for trial in trials)
            best, member_temperature = calibrate_trials(curves)
            l2, scale = logistic.L2_GRID[best], 1 / member_temperature
            chosen.append([fold | {"head": _scaled(fold["head"], scale)} for fold in trials[best]])
        [[head]] = fit_linear(sites, member.kept, task, len(classes), [NO_FOLD], [l2])
        heads.append(_scaled(head, scale))

    shares, temperature, figures = np.full(len(members), 1 / len(members)), None, {}
    if validated:
        losses, correct = validate(members=chosen, shares=(grid := _share_grid(len(members))))
        best, temperature = calibrate_trials(losses)
        shares = grid[best]
        figures["accuracy"] = float(correct[best] / counts[mask].sum())
    else:
        note(f"The {task} head gives no probabilities: there are too few frames or groups to calibrate it.")
    starts = np.cumsum([0, *(member.kept.graph.info.width for member in members)]).tolist()
    ensemble = tuple(map(EnsembleMember, starts, heads, shares.tolist()))
    return Classifier(tuple(classes), ensemble, temperature), figures


def _concept_support(sites: Sites, frames: DescribedFrames) -> dict[str, ConceptSupport]:
    """Two concepts share a key only if they share one at every site."""
    by_concept = defaultdict(list)
    for number, answer in enumerate(sites.ask("concept_support", typed_regions=frames.typed_regions)):
        for concept, part in answer.items():
            by_concept[concept].append(ConceptSupport(part["regions"], part["groups"], (number, part["key"])))
    return {
        concept: ConceptSupport(
            np.any([part.regions for part in parts], axis=0),
            sum(part.groups for part in parts),
            tuple(part.key for part in parts if part.groups),
        )
        for concept, parts in by_concept.items()
    }


def fit_concepts(
    sites: Sites, parser: Parser, frames: DescribedFrames, first: FederatedMember, calibrated: bool
) -> tuple[Concepts, Linear | None]:
    """`frames` gives only the classes."""
    rules, outputs = choose_outputs(parser, frames, _concept_support(sites, frames))
    head, validated = None, True
    if outputs:
        present, labelled, by_fold = sites.total("choose_findings", outputs=outputs, folds=len(first.by_fold))
        centre = np.log((present + 1) / (labelled - present + 1))
        l2, scale = findings.DEFAULT_L2, 1.0
        if validated := bool(by_fold.sum() >= MIN_FRAMES_TO_CALIBRATE and (by_fold > 0).sum() > 1):
            best, temperature = calibrate_trials(
                sites.total("validate_findings", fold_heads=trial, centre=centre)[0]
                for trial in fit_fold_heads(sites, first.by_fold, FINDINGS, len(outputs), findings.L2_GRID)
            )
            l2, scale = findings.L2_GRID[best], 1 / temperature
        [[raw]] = fit_linear(sites, first.kept, FINDINGS, len(outputs), [NO_FOLD], [l2])
        head = Linear(scale * raw.weight, (centre + scale * (raw.bias - centre)).astype(np.float32))
    return Concepts(max(len(frames.labels), 1), rules, calibrated and validated), head
