"""Read a description while a person types it, before anything is stored."""

from collections.abc import Mapping
from dataclasses import dataclass

from entrep.core.names import normalize_text
from entrep.language.records import ParsedRecord
from entrep.library.feedback.corrections import check_lengths, region_fields
from entrep.library.query.mending import mend
from entrep.library.query.reading import Clauses, named_clauses
from entrep.library.query.snapshot import LibrarySnapshot


@dataclass(frozen=True)
class DraftReading:
    """`clauses` holds each description's statements, by the field's name.

    `mended` holds descriptions that agree with the region, and is None where these already do.
    """

    clauses: dict[str, Clauses]
    mended: dict[str, str] | None


def read_draft(
    snapshot: LibrarySnapshot, frame: int, region: str | None, texts: Mapping[str, str]
) -> DraftReading:
    """`region` is what the person has chosen. None stands for the stored one."""
    record, parser = snapshot.store.frame(frame).record, snapshot.text_pipeline.parser
    texts = {name: normalize_text(text) for name, text in texts.items()}
    check_lengths(texts.values())
    if region is None:
        region = record.get("region")
    elif region:
        region = region_fields(snapshot.regions, region, record)["region"]
    organ = ParsedRecord.read(parser, (), snapshot.regions.stored_label(region)).organ
    clauses = {name: named_clauses(parser.read(text, organ), parser.ontology) for name, text in texts.items()}
    return DraftReading(clauses, mend(snapshot, region, texts))
