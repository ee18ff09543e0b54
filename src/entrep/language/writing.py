"""Write statements as a line of a report, in English or Vietnamese."""

from collections.abc import Iterable

from entrep.language.ontology import Ontology
from entrep.language.parser import Parser
from entrep.language.statements import PHRASE, Statement

_CERTAINTIES = {
    "en": {"present": "", "absent": "no ", "suspected": "suspected ", "past": "history of "},
    "vi": {"present": "", "absent": "không ", "suspected": "nghi ", "past": "tiền sử "},
}
_OR = {"en": " or ", "vi": " hoặc "}


def _written(statement: Statement, ontology: Ontology, language: str) -> str:
    """The form "site: finding (side, grades)" needs no grammar, so it serves both languages."""
    concept, site = statement.concept, statement.site
    text = _CERTAINTIES[language][statement.certainty] + ontology.name(concept, language)
    is_disease_of_site = ontology.site(concept) == site and not ontology.is_quality(concept)
    if site and site != ontology.named_site(concept) and not is_disease_of_site:
        text = f"{ontology.name(site, language)}: {text}"
    details = [ontology.name(part, language) for part in (statement.side, *statement.grades) if part]
    return f"{text} ({', '.join(details)})" if details else text


def write_line(clauses: Iterable[Iterable[Statement]], ontology: Ontology, language: str) -> str:
    """`clauses` is an "and" of "or"s, of the ontology's concepts."""
    return "; ".join(
        _OR[language].join(_written(s, ontology, language) for s in clause) for clause in clauses
    )


def translate(text: str, parser: Parser, language: str, organ: str | None) -> str | None:
    """Return a description in the other language, or None unless that reads back as the same statements.

    Statements hold neither measurements nor unknown words, so a text with those is not translated.
    """
    parsed = parser.read(text, organ)
    unknown = parsed.other_words or parsed.denied_words or any(PHRASE in s.concept for s in parsed.statements)
    if unknown or any(map(str.isdigit, text)) or not parsed.clauses:
        return None
    line = write_line(parsed.clauses, parser.ontology, language)
    return (
        line
        if {*map(frozenset, parser.read(line, organ).clauses)} == {*map(frozenset, parsed.clauses)}
        else None
    )
