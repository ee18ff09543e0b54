"""The type and the findings as detection tasks: which frames show one, and the model's probability of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.evaluation.answers import Answers
from entrep.language.ontology import ABNORMAL, NORMAL
from entrep.language.records import ParsedRecord
from entrep.model.engine import Engine
from entrep.model.heads.outputs import HeadOutputs
from entrep.scoring.curves import roc_auc


@dataclass(frozen=True)
class Detection:
    """`probabilities` is None for a finding that the model did not learn."""

    frames: Sequence[str]
    positive: np.ndarray
    probabilities: np.ndarray | None

    @property
    def auc(self) -> float | None:
        if self.probabilities is None or self.positive.all() or not self.positive.any():
            return None
        return roc_auc(self.positive, self.probabilities)


def _outputs(engine: Engine, answers: Answers, records: Sequence[Record]) -> HeadOutputs:
    features = answers.features()
    return engine.heads.outputs(np.array([features[record.name] for record in records]))


def type_detection(engine: Engine, data: Dataset, answers: Answers) -> Detection | None:
    """The type head's probability of abnormal, whatever region or flag a frame is given."""
    head, readable = engine.heads.type, answers.features()
    records = [record for record in data.records if record.type and record.name in readable]
    if not (head and records and ABNORMAL in head.classes):
        return None
    probabilities = _outputs(engine, answers, records).types[:, head.classes.index(ABNORMAL)]
    return Detection(
        [r.name for r in records], np.array([r.type == ABNORMAL for r in records]), probabilities
    )


def finding_detections(engine: Engine, data: Dataset, answers: Answers) -> dict[str, Detection]:
    """Return the findings that the descriptions name, the commonest first.

    Each is judged within the organs that show it, since telling an ear from a larynx would inflate its AUC.
    """
    readable = answers.features()
    records = [record for record in data.records if record.descriptions and record.name in readable]
    if not records:
        return {}
    parser, concepts = answers.text_pipeline.parser, engine.heads.concepts
    ontology, by_name = parser.ontology, {label.name: label for label in data.labels.classes}
    labels = [by_name.get(record.region or "") for record in records]
    organs = np.array([label.organ if label else "" for label in labels])
    named: dict[str, np.ndarray] = {}
    for row, (record, label) in enumerate(zip(records, labels, strict=True)):
        for concept in ParsedRecord.read(parser, record.descriptions, label).present - {NORMAL, ABNORMAL}:
            if ontology.kind[concept] == "findings":
                named.setdefault(concept, np.zeros(len(records), bool))[row] = True
    outputs, detections = _outputs(engine, answers, records), {}
    for concept, positive in sorted(named.items(), key=lambda item: (-item[1].sum(), item[0])):
        # A parent that is named only through one narrower finding would repeat that finding's row.
        if any(concept in ontology.broader(other) and (named[other] == positive).all() for other in named):
            continue
        rows = np.flatnonzero(np.isin(organs, organs[positive]))
        probabilities = concepts.probability(outputs, concept)[rows] if concept in concepts.rules else None
        frames = [records[row].name for row in rows]
        detections[ontology.name(concept)] = Detection(frames, positive[rows], probabilities)
    return detections
