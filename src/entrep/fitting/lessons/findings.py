"""Refit the findings head on more records: correct its outputs, and add outputs for new findings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.fitting.concepts import DescribedFrames, choose_concepts, class_rule, labels_for
from entrep.fitting.findings import PRESENT, UNLABELLED, finding_loss, fit_findings
from entrep.fitting.lessons.residual import PcaBasis, fit_residual
from entrep.language.parser import Parser
from entrep.model.heads.bundle import Heads
from entrep.model.heads.concepts import Concepts
from entrep.model.heads.linear import Linear, sigmoid


@dataclass(frozen=True)
class _Column:
    """One output of the head. `old` is the output that it corrects, or None for a new one."""

    old: int | None
    labels: tuple[int, ...]


def _rules(parser: Parser, frames: DescribedFrames, old: Heads) -> tuple[dict[str, list[int]], list[_Column]]:
    """Concepts that shared an output go on sharing it only while their new labels agree."""
    taught, taught_columns = choose_concepts(parser, frames)
    types, old_types = len(frames.types), len(old.type.classes) if old.type else 0
    regions = max(len(frames.labels), 1)
    columns: dict[_Column, int] = {}
    rules = {}
    for concept in sorted({*taught, *old.concepts.rules}):
        before = np.full(regions, -1)
        before[: old.concepts.regions if old.region else None] = old.concepts.rule(concept)
        rule = np.array(taught.get(concept, class_rule(parser, frames.labels, concept)))
        known = (frames.regions >= 0) & (before >= old_types)[frames.regions]
        for region, position in enumerate(rule.tolist()):
            if before[region] >= old_types:
                labels = np.where(known, labels_for(frames, concept), UNLABELLED)
                column = _Column(int(before[region]) - old_types, tuple(labels.tolist()))
            elif position >= types:
                labels = taught_columns[position - types]
                if parser.ontology.kind.get(concept, "findings") == "findings" and {*labels.tolist()} <= {
                    PRESENT,
                    UNLABELLED,
                }:
                    # With no negative example, every frame of the organ would get the finding.
                    rule[region] = class_rule(parser, frames.labels, concept)[region]
                    continue
                column = _Column(None, tuple(labels.tolist()))
            else:
                continue
            rule[region] = types + columns.setdefault(column, len(columns))
        if Concepts(regions, {concept: rule.tolist()}).seen(concept).any():
            rules[concept] = rule.tolist()
    return rules, list(columns)


def _labels(columns: Sequence[_Column], numbers: Sequence[int]) -> np.ndarray:
    return np.array([columns[number].labels for number in numbers]).T


def teach_findings(
    parser: Parser,
    frames: DescribedFrames,
    old: Heads,
    features: np.ndarray,
    basis: PcaBasis,
    folds: np.ndarray,
) -> tuple[Concepts, Linear | None, np.ndarray, bool]:
    """Return the rules, the head, its out-of-fold probabilities, and whether those could be had."""
    rules, columns = _rules(parser, frames, old)
    width = old.findings.weight.shape[1] if old.findings else old.width
    weight, bias = np.zeros((len(columns), width), np.float32), np.zeros(len(columns), np.float32)
    probabilities, validated = np.zeros((len(features), len(columns))), True
    if (kept := [n for n, column in enumerate(columns) if column.old is not None]) and old.findings:
        sources, labels = np.array([columns[n].old for n in kept]), _labels(columns, kept)
        offset, labelled = old.findings(features)[:, sources], (labels != UNLABELLED).any(axis=1)
        fit = fit_residual(basis, offset, lambda z, rows: finding_loss(z, labels[rows]), labelled, folds)
        weight[kept] = old.findings.weight[sources]
        weight[kept, : old.width] += fit.head.weight
        bias[kept] = old.findings.bias[sources] + fit.head.bias
        probabilities[:, kept] = sigmoid(fit.out_of_fold)
    if new := [n for n, column in enumerate(columns) if column.old is None]:
        head, out_of_fold = fit_findings(features[None, :, : old.width], _labels(columns, new)[None], folds)
        weight[new, : old.width], bias[new], validated = head.weight, head.bias, out_of_fold is not None
        probabilities[:, new] = 0 if out_of_fold is None else sigmoid(out_of_fold)
    calibrated = validated and (old.concepts.calibrated or not kept)
    concepts = Concepts(max(len(frames.labels), 1), rules, calibrated)
    return concepts, Linear(weight, bias) if columns else None, probabilities, validated
