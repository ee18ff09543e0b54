"""Draft a region's line of a report: from stored descriptions, or else as the model's suggestion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from entrep.language.ontology import LANGUAGES, NORMAL
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.language.statements import Statement
from entrep.language.writing import translate, write_line
from entrep.library.examinations.best_frames import PlacedFrame
from entrep.library.query.mending import mend
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.changes import Change
from entrep.library.storage.store import DESCRIPTIONS, Facts
from entrep.model.heads.outputs import HeadOutputs
from entrep.retrieval.describe import findings_in

FIELD_OF = dict(zip(LANGUAGES, DESCRIPTIONS, strict=True))
_MIN_PROBABILITY = 0.25


@dataclass(frozen=True)
class ReportLine:
    """Both mappings are by a record's fields: `description_en`, and `description` for Vietnamese.

    Only what is `stored` is printed, and not even that where it `conflicts` with the region.
    `differs` says that the two stored languages name other findings, as after an edit of only one.
    """

    stored: Facts = field(default_factory=dict)
    suggested: Facts = field(default_factory=dict)
    conflicts: bool = False
    differs: bool = False


def _descriptions(frames: Sequence[PlacedFrame], changes: Sequence[Change]) -> Facts:
    """What a person wrote last stands for the region. Without that, no frame's description is dropped."""
    records = {placed.frame.id: placed.frame.record for placed in frames}
    written = (c.frame for c in changes if c.frame in records and c.details.keys() & DESCRIPTIONS)
    sources: list[Mapping[str, str]] = (
        [records[last]] if (last := next(written, None)) else [*records.values()]
    )
    texts = {name: dict.fromkeys(r[name] for r in sources if name in r) for name in DESCRIPTIONS}
    return {name: "; ".join(texts[name]) for name in DESCRIPTIONS if texts[name]}


def _predicted(snapshot: LibrarySnapshot, placed: PlacedFrame, organ: str | None) -> Facts:
    """Word the findings that the model sees, given that the frame shows this region.

    No stored description is offered, since one may hold another patient's details.
    """
    heads, ontology, regions = snapshot.engine.heads, snapshot.text_pipeline.parser.ontology, snapshot.regions
    if snapshot.flagged[placed.row] or not heads.can.describe:
        return {}
    outputs = snapshot.vectors.outputs[placed.row]
    if heads.region:
        region = regions.find(placed.placement.shown)
        within = [region in (name, regions.label(name).organ) for name in heads.region.classes]
        if not any(within):
            return {}
        given = (outputs.regions + 1e-9) * np.array(within)
        outputs = HeadOutputs.of((), given / given.sum(), outputs.types, outputs.findings)
    found = findings_in(heads, ontology, outputs)
    probabilities = [float(heads.concepts.probability(outputs, finding.concept)) for finding in found]
    # Where several findings share the probability, the likeliest is still offered.
    floor = min(0.5, max([_MIN_PROBABILITY, *probabilities]))
    likely = [
        finding for finding, probability in zip(found, probabilities, strict=True) if probability >= floor
    ]
    statements = [
        Statement(f.concept, grades=tuple(d for d in f.details if ontology.kind[d] == "modifiers"))
        for f in likely
        if ontology.kind[f.concept] == "findings"
    ]
    if not statements:
        # A state such as "open" is one of the organ's regions, and is unsure while only the organ is shown.
        is_organ = regions.parts(placed.placement.shown or "")
        states = (f.concept for f in likely if f.concept == NORMAL or not is_organ)
        statements = [Statement(state, ontology.site(state) or organ) for state in states]
    lines = {name: write_line(zip(statements), ontology, language) for language, name in FIELD_OF.items()}
    return lines if statements else {}


def _findings_named(parser: Parser, text: str, organ: str | None) -> set[str]:
    return {
        concept
        for concept in parser.read(text, organ).present
        if parser.ontology.kind.get(concept) == "findings"
    }


def draft_line(
    snapshot: LibrarySnapshot, frames: Sequence[PlacedFrame], changes: Sequence[Change]
) -> ReportLine:
    """`frames` are one region's, the chosen one first. `changes` are the active ones, the latest first."""
    parser, placement = snapshot.text_pipeline.parser, frames[0].placement
    organ = ParsedRecord.read(parser, (), snapshot.regions.stored_label(placement.shown)).organ
    # A frame that is only guessed to belong here must not put its description under a confirmed region.
    stored = _descriptions(
        [other for other in frames if other.placement.recorded == placement.recorded], changes
    )
    if (mended := mend(snapshot, placement.shown, stored)) is not None:
        return ReportLine(stored, {name: text for name, text in mended.items() if text}, conflicts=True)
    if not stored:
        return ReportLine({}, _descriptions(frames, changes) or _predicted(snapshot, frames[0], organ))
    if len(stored) == len(FIELD_OF):
        first, second = (_findings_named(parser, text, organ) for text in stored.values())
        return ReportLine(stored, differs=first != second)
    text, missing = next(iter(stored.values())), (item for item in FIELD_OF.items() if item[1] not in stored)
    translated = {name: translate(text, parser, language, organ) for language, name in missing}
    return ReportLine(stored, {name: line for name, line in translated.items() if line})
