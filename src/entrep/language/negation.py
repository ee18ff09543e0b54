"""Negation scope by trigger words, as in NegEx. The scope is a clause or a list, not a fixed window."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from entrep.language.lexicon import LexiconMatch
from entrep.language.ontology import NORMAL, Ontology
from entrep.language.tokens import COMMA, STOP

_LIST = (COMMA, "alternative", "conjunction")
_BREAKS = (*_LIST, STOP, "contrast", "affirmation")


@dataclass
class Clause:
    """The spans between two breaks. `denied` holds the positions of those that a negation reaches."""

    after: str
    spans: list[LexiconMatch] = field(default_factory=list)
    denied: set[int] = field(default_factory=set)


def role_of(span: LexiconMatch) -> str | None:
    if span.sense:
        return span.sense.role
    return None if span.tokens[0].is_word else span.tokens[0].folded


def _split_clauses(spans: Sequence[LexiconMatch]) -> list[Clause]:
    clauses = [Clause(STOP)]
    for span in spans:
        role, last = role_of(span), clauses[-1]
        if role == "affirmation" and last.spans and role_of(last.spans[-1]) == "negation":
            continue
        if role in _BREAKS and (last.spans or last.after != COMMA):
            clauses.append(Clause(role))
        elif role in _BREAKS:
            last.after = role
        elif role != "filler":
            last.spans.append(span)
    return [clause for clause in clauses if clause.spans]


def _continues(rest: Sequence[Clause], ontology: Ontology) -> bool:
    """Is this clause one more item of a denied list, as in "no wax, pus or blood"?"""
    concepts = [span.sense.concept for span in rest[0].spans if span.sense and span.sense.concept]
    if NORMAL in concepts or any(span.sense and span.sense.denied for span in rest[0].spans):
        return False
    if rest[0].after == "conjunction":
        return not any(ontology.kind[concept] == "anatomy" for concept in concepts)
    for clause in rest:
        if clause.after != COMMA or any(role_of(span) == "negation" for span in clause.spans):
            return clause.after == "alternative"
    return False


def negation_scopes(spans: Sequence[LexiconMatch], ontology: Ontology) -> list[Clause]:
    """A negation reaches to the end of its clause or list. With nothing after it, it reaches back."""
    clauses = _split_clauses(spans)
    in_scope = False
    for number, clause in enumerate(clauses):
        in_scope = in_scope and _continues(clauses[number:], ontology)
        for position, span in enumerate(clause.spans):
            role = role_of(span)
            if role == "negation" and position < len(clause.spans) - 1:
                in_scope = True
            elif role in ("negation", "negation_after"):
                clause.denied.update(range(position))
            elif in_scope:
                clause.denied.add(position)
    return clauses
