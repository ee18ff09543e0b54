"""Work out how far each "no", "without" or "không" reaches."""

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
    return None if span.tokens[0].is_word else span.tokens[0].plain


def _cut(spans: Sequence[LexiconMatch]) -> list[Clause]:
    found = [Clause(STOP)]
    for span in spans:
        role, last = role_of(span), found[-1]
        if role == "affirmation" and last.spans and role_of(last.spans[-1]) == "negation":
            continue
        if role in _BREAKS and (last.spans or last.after != COMMA):
            found.append(Clause(role))
        elif role in _BREAKS:
            last.after = role
        elif role != "filler":
            last.spans.append(span)
    return [phrase for phrase in found if phrase.spans]


def _continues(rest: Sequence[Clause], ontology: Ontology) -> bool:
    """Is this phrase one more item of a denied list, as in "no wax, pus or blood"?"""
    concepts = [span.sense.concept for span in rest[0].spans if span.sense and span.sense.concept]
    if NORMAL in concepts or any(span.sense and span.sense.denied for span in rest[0].spans):
        return False
    if rest[0].after == "conjunction":
        return not any(ontology.kind[concept] == "anatomy" for concept in concepts)
    for phrase in rest:
        if phrase.after != COMMA or any(role_of(span) == "negation" for span in phrase.spans):
            return phrase.after == "alternative"
    return False


def phrases(spans: Sequence[LexiconMatch], ontology: Ontology) -> list[Clause]:
    """A negation reaches to the end of its phrase or list. With nothing after it, it reaches back."""
    found = _cut(spans)
    running = False
    for number, phrase in enumerate(found):
        running = running and _continues(found[number:], ontology)
        for position, span in enumerate(phrase.spans):
            role = role_of(span)
            if role == "negation" and position < len(phrase.spans) - 1:
                running = True
            elif role in ("negation", "negation_after"):
                phrase.denied.update(range(position))
            elif running:
                phrase.denied.add(position)
    return found
