"""Draft a region's line of a report: from stored descriptions, or else as the model's suggestion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from entrep.language.ontology import LANGUAGES, NORMAL
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.language.statements import Statement
from entrep.language.writing import translate, write_line
from entrep.library.examinations.best_frames import PlacedFrame
from entrep.library.query.active_model import wordings_in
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
    `unprinted` are the descriptions of frames that are only guessed to show this region.
    """

    stored: Facts = field(default_factory=dict)
    suggested: Facts = field(default_factory=dict)
    conflicts: bool = False
    differs: bool = False
    unprinted: tuple[str, ...] = ()


def _described(frames: Sequence[PlacedFrame], changes: Sequence[Change]) -> list[Facts]:
    """Return the records to word a line from: all, or the one that a person wrote on last in this region.

    A frame that was moved here after that keeps its description too, since the writer had not seen it.
    """
    records, arrived = {placed.frame.id: placed.frame.record for placed in frames}, dict[int, None]()
    for change in changes:
        if change.frame in records and change.frame and change.frame not in arrived:
            if change.details.keys() & DESCRIPTIONS:
                return [records[frame] for frame in (change.frame, *arrived)]
            if "region" in change.details:
                arrived[change.frame] = None
    return [*records.values()]


def _joined(records: Sequence[Mapping[str, str]]) -> Facts:
    texts = {name: dict.fromkeys(r[name] for r in records if r.get(name)) for name in DESCRIPTIONS}
    return {name: "; ".join(texts[name]) for name in DESCRIPTIONS if texts[name]}


def _predicted(snapshot: LibrarySnapshot, placed: PlacedFrame) -> Facts:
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
        statements = [Statement(state, ontology.site(state)) for state in states]
    lines = {name: write_line(zip(statements), ontology, language) for language, name in FIELD_OF.items()}
    return lines if statements else {}


def findings_named(parser: Parser, text: str, organ: str | None) -> set[str]:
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
    records = _described(
        [other for other in frames if other.placement.recorded == placement.recorded], changes
    )
    stored, of_all = _joined(records), _described(frames, changes)
    if not stored:
        return ReportLine({}, _joined(of_all) or _predicted(snapshot, frames[0]))
    others = (text for record in of_all if record not in records for text in wordings_in(record)[:1])
    line = ReportLine(
        stored, unprinted=tuple(text for text in dict.fromkeys(others) if text not in stored.values())
    )
    # Each is checked on its own: joined, a left and a right description would read as one of both ears.
    if any(mended := [mend(snapshot, placement.shown, record) for record in records]):
        return replace(
            line, suggested=_joined([m or r for m, r in zip(mended, records, strict=True)]), conflicts=True
        )
    if len(stored) == len(FIELD_OF):
        first, second = (findings_named(parser, text, organ) for text in stored.values())
        return replace(line, differs=first != second)
    text, missing = next(iter(stored.values())), (item for item in FIELD_OF.items() if item[1] not in stored)
    translated = {name: translate(text, parser, language, organ) for language, name in missing}
    return replace(line, suggested=_joined([{name: text or "" for name, text in translated.items()}]))
