"""Name a search by its meaning, so that a mark holds for every wording. Libraries store these names."""

from entrep.language.ontology import Ontology
from entrep.language.statements import PHRASE, ParsedText
from entrep.library.storage.store import LibraryStore

_WORDS_PREFIX = "words:"


def _structure(parsed: ParsedText, ontology: Ontology) -> list[object]:
    """Return the statements, if the terms alone would also stand for another meaning."""
    statements = parsed.statements
    observed = [s for s in statements if ontology.kind.get(s.concept) != "anatomy"]
    sides = {s.side for s in observed} | {s.side for s in statements if s.side}
    grades = {frozenset(s.grades) for s in observed if s.certainty != "absent"}
    qualified = any(
        s.certainty in ("suspected", "past") or (s.certainty == "absent" and s.grades) for s in observed
    )
    if not (qualified or len(sides) > 1 or len(grades) > 1 or any(len(c) > 1 for c in parsed.clauses)):
        return []
    clauses = {
        tuple(sorted((s.concept, s.side or "", tuple(sorted(s.grades)), s.certainty) for s in clause))
        for clause in parsed.clauses
    }
    return [*sorted(clauses)]


def subject_of(parsed: ParsedText, ontology: Ontology, store: LibraryStore) -> str:
    """The terms are in plain text, and the rest is hashed: unknown words may be a name."""
    terms = (
        "-" * term.negated + term.concept for term in parsed.terms if not term.concept.startswith(PHRASE)
    )
    rest = parsed.other_words, parsed.denied_words, *_structure(parsed, ontology)
    return (
        f"{_WORDS_PREFIX}{','.join(dict.fromkeys(terms))}:{store.pseudonym(repr(rest)) if any(rest) else ''}"
    )


def terms_of(subject: str) -> list[tuple[str, bool]]:
    """Return each concept and whether it is denied, for a search whose terms are its whole meaning."""
    if not subject.startswith(_WORDS_PREFIX) or not subject.endswith(":"):
        return []
    terms = subject[len(_WORDS_PREFIX) : -1].split(",")
    return [(term.removeprefix("-"), term[0] == "-") for term in terms if term]
