"""Bring a frame's descriptions into line with the region that a person gave it."""

import re
from collections.abc import Mapping

from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord, folded_words
from entrep.language.sides import count_side_words, swap_sides
from entrep.language.statements import Statement
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.store import DESCRIPTIONS, Facts


def _on_other_side(parser: Parser, text: str) -> str:
    """Swap the sides, but not the way that a septum bends."""

    def directions(wording: str) -> set[Statement]:
        return {s for s in parser.read(wording).statements if parser.ontology.is_direction(s.concept)}

    numbers = range(count_side_words(text))
    if bends := directions(text):
        return swap_sides(text, {n for n in numbers if directions(swap_sides(text, {n})) == bends})
    return swap_sides(text)


def _with_states(parser: Parser, text: str, excluded: Mapping[str, str]) -> str:
    """Reword the states that the region rules out. "The cords open and close" names both, and stays."""
    parsed = parser.read(text)
    for term in parsed.terms:
        state = excluded.get(term.concept)
        if state and state not in parsed.present and term.words and not term.negated:
            wordings = parser.ontology.concepts[state]
            vietnamese = folded_words(parser.ontology.concepts[term.concept].vi) >= folded_words([term.words])
            name = (wordings.vi + wordings.en if vietnamese else wordings.en + wordings.vi)[0]
            text = re.sub(rf"\b{re.escape(term.words)}\b", name, text, flags=re.IGNORECASE)
    return text


def mend(snapshot: LibrarySnapshot, region: str | None, facts: Mapping[str, str]) -> Facts | None:
    """Return both descriptions as they would read for this region, or None if they agree with it already.

    One that names only the other side has its sides swapped, and one with the opposite state gets the
    region's. Those about another organ are emptied.
    """
    regions, texts = snapshot.regions, {name: facts.get(name, "") for name in DESCRIPTIONS}
    if not (label := regions.stored_label(region)):
        return None
    parser, side = snapshot.text_pipeline.parser, regions.side(region)

    def conflicts(text: str) -> bool:
        return bool(text) and ParsedRecord.read(parser, [text], label, side=side).conflicts

    excluded = regions.excluded_states(label.name)
    swapped = {
        name: _on_other_side(parser, text) if conflicts(text) else text for name, text in texts.items()
    }
    if any(map(conflicts, swapped.values())):
        return dict.fromkeys(texts, "")
    mended = {name: text and _with_states(parser, text, excluded) for name, text in swapped.items()}
    return None if mended == texts else mended


def mend_record(snapshot: LibrarySnapshot, record: Mapping[str, str]) -> Facts | None:
    """An imported region is no surer than the description beside it, so only a person's overrules it."""
    return mend(snapshot, record.get("region"), record) if record.get("checked") == "region" else None


def overruled(snapshot: LibrarySnapshot, record: Mapping[str, str]) -> Facts:
    """Return the record as it will be once its descriptions are mended."""
    return {
        name: value for name, value in {**record, **(mend_record(snapshot, record) or {})}.items() if value
    }
