"""The library's model as it is now, and how it reads a frame's record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from entrep.language.records import ParsedRecord
from entrep.library.regions import RegionNames
from entrep.library.storage.store import DESCRIPTIONS
from entrep.model.engine import Engine
from entrep.retrieval.text_pipeline import TextPipeline, Wordings


def wordings_in(record: Mapping[str, str]) -> Wordings:
    return tuple(dict.fromkeys(record[name] for name in DESCRIPTIONS if name in record))


class RecordLabels(NamedTuple):
    """All of a record that says what its frame shows."""

    wordings: Wordings = ()
    region: str | None = None
    type: str | None = None
    side: str | None = None
    checked: str | None = None


@dataclass(frozen=True)
class ActiveModel:
    """The model with the lesson in use, and what reads words and region names for it."""

    engine: Engine
    text_pipeline: TextPipeline
    regions: RegionNames

    def labels_in(self, record: Mapping[str, str]) -> RecordLabels:
        """The file's own side counts until a person chooses a side, or cannot tell the region."""
        side, region, checked = record.get("side"), record.get("region"), record.get("checked")
        if checked == "region" and (not region or self.regions.side(region)):
            side = None
        return RecordLabels(wordings_in(record), region, record.get("type"), side, checked)

    def parse(self, labels: RecordLabels) -> ParsedRecord:
        regions, parser, is_checked = self.regions, self.text_pipeline.parser, labels.checked == "region"
        said = labels.wordings, regions.stored_label(labels.region), labels.type
        record = ParsedRecord.read(parser, *said, side := regions.side(labels.region) or labels.side)
        # A side that only the file gives is no person's word, and overrules nothing.
        if is_checked and labels.side is None and record.conflicts:
            record = ParsedRecord.read(parser, *said, side, overrule=True)
        if (
            is_checked
            and (name := regions.find(labels.region))
            and (excluded := regions.excluded_states(name))
        ):
            kept = (s for s in record.statements if s.concept not in excluded or s.certainty == "absent")
            record = replace(record, statements=tuple(kept))
        return record
