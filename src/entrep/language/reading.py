"""Write resolved clauses out as statements, as terms, and as one canonical English wording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

from entrep.language.certainty import PLANNED
from entrep.language.clauses import OR, Clause, Observation
from entrep.language.implications import affirmed_concepts, is_shown
from entrep.language.mentions import OBSERVED, Mention
from entrep.language.ontology import KINDS, Ontology
from entrep.language.queries import normalise
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.statements import PHRASE, Certainty, ParsedText, Statement, Term
from entrep.language.tokens import COMMA


@dataclass
class _Said:
    """A statement, the words that made it, and the number of its group of alternatives."""

    statement: Statement
    words: Sequence[Mention]
    group: int


def _grades(mentions: Sequence[Mention], ontology: Ontology) -> tuple[str, ...]:
    names = {mention.meaning for mention in mentions}
    return tuple(sorted(names - {above for name in names for above in ontology.broader(name)}))


def _statement(observation: Observation, ontology: Ontology) -> Statement:
    concept = observation.concept
    certainty = "absent" if observation.is_absent else cast(Certainty, observation.certainty)
    if (
        certainty == "absent"
        and ontology.kind.get(concept) == "states"
        and len(ontology.opposites(concept)) == 1
    ):
        [concept], certainty = ontology.opposites(concept), "present"
    grades = _grades(observation.grades, ontology)
    if not observation.is_phrase:
        grades = tuple(grade for grade in grades if grade not in ontology.implied([concept]))
    return Statement(concept, observation.site, observation.side, grades, certainty)


def _groups(clauses: Sequence[Clause]) -> list[int]:
    """Number the clauses, so that those of "a, b or c" share a number. "No a or b" denies each."""
    numbers = list(range(len(clauses)))
    listing = False
    for n in range(len(clauses) - 1, 0, -1):
        clause, before = clauses[n], clauses[n - 1]
        is_item = clause.joint == COMMA and len(clause.mentions) == len(before.mentions) == 1
        listing = clause.joint == OR or (listing and is_item)
        denied = any(o.is_absent for o in (*before.observations[-1:], *clause.observations[:1]))
        if listing and not denied:
            numbers[n - 1] = numbers[n]
    return numbers


def _bare(clause: Clause, said: Sequence[Statement], ontology: Ontology) -> Statement | None:
    """Return a clause's place, or else its grade, unless a statement has taken it up."""
    grades, side, site = _grades(clause.of_kind("modifiers"), ontology), clause.side, clause.site
    if clause.has("negation") and not side:
        concept = site or next(iter(grades), None)
        is_spent = bool(grades and said)
        return Statement(concept, site, certainty="absent") if concept and not is_spent else None
    if clause.has("negation"):
        side = OPPOSITE.get(side or "") if not said else None
    for other in said:
        placed = not site or (other.site is not None and ontology.within(other.site, site))
        if (
            placed
            and (not side or other.side in (side, BOTH))
            and (not site or set(grades) <= set(other.grades))
        ):
            return None
    concept = site or side or next(iter(grades), None)
    return Statement(concept, site, side, tuple(g for g in grades if g != concept)) if concept else None


def _collect(clauses: Sequence[Clause], ontology: Ontology) -> list[_Said]:
    groups, found = _groups(clauses), list[_Said]()
    alternatives = {group for group, following in pairwise(groups) if group == following}
    for number, (clause, group) in enumerate(zip(clauses, groups, strict=True)):
        said = [o for o in clause.observations if o.certainty != PLANNED]
        is_last = number + 1 == len(groups) or groups[number + 1] != group
        choices = clause.named or said
        choice = choices[0 if is_last else -1] if choices and group in alternatives else None
        for observation in said:
            own = group if observation is choice else -1 - len(found)
            found.append(_Said(_statement(observation, ontology), observation.words, own))
    statements = list(dict.fromkeys(said.statement for said in found))
    for clause, group in zip(clauses, groups, strict=True):
        if not clause.observations and (bare := _bare(clause, statements, ontology)):
            words = [m for m in clause.mentions if m.meaning == bare.concept]
            found.append(_Said(bare, words, group))
    return found


def _merged(found: Sequence[_Said], ontology: Ontology) -> list[list[_Said]]:
    """Group the alternatives. What is said alike of the left and of the right is said of both."""
    groups: dict[int, list[_Said]] = {}
    for said in found:
        groups.setdefault(said.group, []).append(said)
    single: dict[Statement, _Said] = {}
    merged = []
    for group in groups.values():
        if len(group) == 1:
            said, statement = group[0], group[0].statement
            twin = single.get(replace(statement, side=OPPOSITE.get(statement.side or "", "")))
            if statement in single or (statement.side and replace(statement, side=BOTH) in single):
                continue
            if twin:
                twin.statement = replace(statement, side=BOTH)
                single[twin.statement] = twin
                continue
            single[statement] = said
        merged.append(group)
    # "Nose" adds nothing to "left septum".
    places = [s for s in single if ontology.kind.get(s.concept) == "anatomy" and s.certainty == "present"]
    above = {
        Statement(c, c, side) for s in places for c in ontology.broader(s.concept) for side in (None, s.side)
    }
    # Nor does "polyp" to "large left polyp".
    for s in single:
        vaguer = {
            replace(s, side=side, grades=grades) for side in (None, s.side) for grades in ((), s.grades)
        }
        above |= vaguer - {s} if s.certainty != "absent" else set()
    return [group for group in merged if len(group) > 1 or group[0].statement not in above]


def _terms(groups: Sequence[Sequence[_Said]], clauses: Sequence[Clause], ontology: Ontology) -> list[Term]:
    """One term for each finding, then the sides, sites and grades, without any that another implies."""
    typed: dict[str, Mention] = {}
    for clause in clauses:
        for mention in clause.mentions:
            typed.setdefault(mention.meaning, mention)
    heads: list[Term] = []
    context: dict[tuple[str, bool], Term] = {}

    def add(concept: str, number: int, negated: bool = False) -> None:
        mention = typed.get(concept, Mention("", ""))
        # A numbered grade is shown as the severity that it is a kind of.
        concept = (
            next(ontology.broader(concept), concept) if ontology.kind[concept] == "modifiers" else concept
        )
        term = Term(concept, ontology.name(concept), negated, mention.typed, mention.corrected, clause=number)
        context.setdefault((concept, negated), term)

    for number, group in enumerate(groups):
        for said in group:
            s, absent = said.statement, said.statement.certainty == "absent"
            if ontology.kind.get(s.concept) in OBSERVED:
                words = " ".join(dict.fromkeys(mention.typed for mention in said.words))
                corrected = any(mention.corrected for mention in said.words)
                fields = s.site, s.side, s.grades, s.certainty, number
                heads.append(Term(s.concept, ontology.name(s.concept), absent, words, corrected, *fields))
            elif not s.concept.startswith(PHRASE):
                add(s.concept, number, absent)
                key = s.concept, absent
                if key in context:
                    context[key] = replace(
                        context[key], site=s.site, side=s.side, grades=s.grades, certainty=s.certainty
                    )
                if absent:
                    continue
            named = s.site and next((c for c in (s.site, *ontology.broader(s.site)) if c in typed), None)
            for concept in filter(None, (s.side, named, *(() if absent else s.grades))):
                add(concept, number)
    for clause in clauses:
        for observation in clause.observations:
            for grade in observation.denied_grades:
                add(grade.meaning, len(groups), negated=True)
    affirmed = [term.concept for term in (*heads, *context.values()) if not term.negated]
    if not any(ontology.kind[concept] == "anatomy" for concept in ontology.implied(affirmed)):
        for term in heads:
            if organ := term.site and ontology.organ(term.site):
                context.setdefault((organ, False), Term(organ, ontology.name(organ), clause=term.clause))
    above = {broader for concept in affirmed for broader in ontology.broader(concept)}
    terms = heads + [term for term in context.values() if term.negated or term.concept not in above]
    return sorted(terms, key=lambda t: (t.negated, KINDS.index(ontology.kind[t.concept]), t.concept))


def _wording(terms: Sequence[Term], ontology: Ontology) -> Iterator[str]:
    """Where findings differ in side or grade, each keeps its own beside it."""
    shown = [
        t for t in terms if not t.negated and (t.certainty != "past" or ontology.is_operation(t.concept))
    ]
    findings = [term for term in shown if ontology.kind[term.concept] == "findings"]
    apart = len({(term.side, term.grades) for term in findings}) > 1
    shared = {term.side for term in findings} if len({term.side for term in findings}) == 1 else set()
    for term in shown:
        kind = ontology.kind[term.concept]
        if apart and kind in OBSERVED:
            yield from map(ontology.name, filter(None, (None if shared else term.side, *term.grades)))
        if site := kind == "states" and ontology.concepts[term.concept].site:
            yield ontology.name(site)
        if not apart or kind not in ("sides", "modifiers") or term.concept in shared:
            yield term.name


def write_reading(text: str, clauses: Sequence[Clause], ontology: Ontology) -> ParsedText:
    groups = _merged(_collect(clauses, ontology), ontology)
    statements = tuple(tuple(dict.fromkeys(said.statement for said in group)) for group in groups)
    terms = _terms(groups, clauses, ontology)
    unknown = [said for group in groups for said in group if said.statement.concept.startswith(PHRASE)]
    words: dict[bool, list[str]] = {True: [], False: []}
    for said in unknown:
        words[said.statement.certainty == "absent"] += [normalise(mention.typed) for mention in said.words]
    phrases = (s.statement.concept.removeprefix(PHRASE) for s in unknown if is_shown(s.statement, ontology))
    return ParsedText(
        tuple(terms),
        affirmed_concepts([statement for group in statements for statement in group], ontology),
        tuple(words[False]),
        tuple(words[True]),
        " ".join([*_wording(terms, ontology), *words[False]]),
        text,
        statements,
        tuple(dict.fromkeys(phrases)),
    )
