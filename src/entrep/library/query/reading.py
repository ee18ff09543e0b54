"""Show a person how a query or a description was read."""

from dataclasses import dataclass

from entrep.language.ontology import Ontology
from entrep.language.records import folded_words
from entrep.language.statements import PHRASE, Certainty, ParsedText, Statement

_PREFIXES = {"present": "", "absent": "not ", "suspected": "suspected ", "past": "past "}


@dataclass(frozen=True)
class NamedStatement:
    """A statement, with `text` as its English wording.

    `concept` is None for words outside the ontology, and `name` then holds them. `site` is None where a
    finding implies it. `corrected_from` holds the words that were taken to be misspelt.
    """

    concept: str | None
    name: str
    site: str | None
    side: str | None
    grades: tuple[str, ...]
    certainty: Certainty
    text: str
    corrected_from: str | None


# An "and" of "or"s.
Clauses = list[list[NamedStatement]]


def _parts(statement: Statement) -> list[str]:
    return [part for part in (statement.concept, statement.site, statement.side, *statement.grades) if part]


def _as_typed(phrase: str, parsed: ParsedText) -> str:
    """A phrase is folded, and Vietnamese is hard to read without its diacritics."""
    typed = {" ".join(folded_words([word])): word for word in (*parsed.other_words, *parsed.denied_words)}
    return " ".join(typed.get(word, word) for word in phrase.removeprefix(PHRASE).split())


def _named(statement: Statement, parsed: ParsedText, ontology: Ontology) -> NamedStatement:
    concept = None if statement.concept.startswith(PHRASE) else statement.concept
    name = ontology.name(concept) if concept else _as_typed(statement.concept, parsed)
    # A state, such as "open", says little without its site.
    implied = ontology.implied([concept]) if concept and ontology.kind[concept] != "states" else ()
    site, side = (None if part in implied else part for part in (statement.site, statement.side))
    grades, certainty = statement.grades, statement.certainty
    details = ", ".join(ontology.name(part) for part in (site, side, *grades) if part)
    text = _PREFIXES[certainty] + name + f" ({details})" * bool(details)
    misspelt = (term.words for term in parsed.terms if term.corrected and term.concept in _parts(statement))
    corrected_from = " ".join(dict.fromkeys(misspelt)) or None
    return NamedStatement(concept, name, site, side, grades, certainty, text, corrected_from)


def named_clauses(parsed: ParsedText, ontology: Ontology) -> Clauses:
    """What no statement holds, such as a side alone or a denied unknown word, is shown too."""
    parts = {part for statement in parsed.statements for part in _parts(statement)}
    shown = ontology.implied(parts & ontology.concepts.keys()) | parts
    rest = [
        Statement(term.concept, certainty="absent" if term.negated else "present")
        for term in parsed.terms
        if term.concept not in shown
    ]
    phrases = folded_words(part.removeprefix(PHRASE) for part in parts if part.startswith(PHRASE))
    if denied := [word for word in parsed.denied_words if not folded_words([word]) <= phrases]:
        rest.append(Statement(PHRASE + " ".join(denied), certainty="absent"))
    clauses = [*parsed.clauses, *([statement] for statement in rest)]
    return [[_named(statement, parsed, ontology) for statement in clause] for clause in clauses]
